package memory

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/jonboulle/clockwork"

	"qtag/channelbase"
	"qtag/internal/secret"
	"qtag/store"
)

const (
	// MaxWriteBytes is the most that one write may add.
	MaxWriteBytes = 1 << 20
	// MaxBytes is the size at which a room's memory is full.
	MaxBytes = 16 << 20
	// DefaultDistillEvery is the default of [Config.DistillEvery].
	DefaultDistillEvery = 30
)

// EventChanged is raised for each write that changes a room's memory. Member is
// who made it, Reason is "append", "replace", "forget", "clear" or "compact",
// and Detail says in a line what changed.
const EventChanged channelbase.EventKind = "memory_changed"

// The reasons of this package's [channelbase.Refusal]s, beside
// [channelbase.ReasonEmpty], [channelbase.ReasonTooLarge] and
// [channelbase.ReasonNotOperator].
const (
	ReasonFull       channelbase.Reason = "memory_full"
	ReasonCredential channelbase.Reason = "credential"
	ReasonNotUTF8    channelbase.Reason = "not_utf8"
	// ReasonConflict is a replacement of a revision that is no longer the latest.
	ReasonConflict    channelbase.Reason = "memory_conflict"
	ReasonNoSuchEntry channelbase.Reason = "no_such_entry"
	// ReasonNoMemory is a channel whose chats all share one session.
	ReasonNoMemory channelbase.Reason = "no_memory"
	// ReasonUnattended is a change asked for by a turn that no member started.
	ReasonUnattended channelbase.Reason = "unattended"
)

// Config describes the memory of every channel on one store.
type Config struct {
	// Store keeps what each session has been told. It is required.
	Store *store.DB
	// StateDir is the channels' own. It is required, unless Storage is set.
	StateDir string
	// Storage replaces the [Files] under StateDir.
	Storage Storage
	// DistillEvery returns after how many answered turns of members a session is
	// asked what is worth remembering. Zero is never. It must be quick.
	DistillEvery func(channelbase.Room) int
	// CacheBytes bounds the memories that are kept indexed. It defaults to 64 MiB.
	CacheBytes int

	// Record and Secrets stand in for a channel that is not in this process:
	// the first hears of changes, and the second are refused as credentials.
	Record  func(tx *store.Tx, event channelbase.Event) error
	Secrets []string
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Clock defaults to the real one.
	Clock clockwork.Clock
}

// Memory is a [channelbase.Feature]. One serves any number of channels, and is
// safe for concurrent use. Its methods need only a room's Channel and ID.
type Memory struct {
	config  Config
	db      *store.DB
	storage Storage
	masker  *secret.Masker
	cache   cache
	locks   roomLocks

	mu       sync.Mutex
	channels map[string]*channelbase.ChannelBase
}

// New checks a config and brings the store's tables up to date.
func New(ctx context.Context, config Config) (*Memory, error) {
	switch {
	case config.Store == nil:
		return nil, errors.New("memory: Store is required")
	case config.StateDir == "" && config.Storage == nil:
		return nil, errors.New("memory: StateDir is required, unless Storage is set")
	case config.CacheBytes < 0:
		return nil, errors.New("memory: CacheBytes is negative")
	}
	config.Clock, config.Logger = cmp.Or(config.Clock, clockwork.NewRealClock()), cmp.Or(config.Logger, slog.Default())
	if config.Storage == nil {
		config.Storage = Files{config.StateDir, config.Clock}
	}
	if config.DistillEvery == nil {
		config.DistillEvery = func(channelbase.Room) int { return DefaultDistillEvery }
	}
	if err := config.Store.Migrate(ctx, schema); err != nil {
		return nil, fmt.Errorf("memory: %w", err)
	}
	return &Memory{
		config: config, db: config.Store, storage: config.Storage, masker: secret.NewMasker(config.Secrets...),
		cache:    cache{limit: cmp.Or(config.CacheBytes, 64<<20), clock: config.Clock, rooms: map[roomKey]*list.Element{}},
		channels: map[string]*channelbase.ChannelBase{},
	}, nil
}

// Snapshot is a room's memory at one moment.
type Snapshot struct {
	// Text is the whole Markdown.
	Text string `json:"text"`
	// Revision names this text, for [Memory.Replace]. It is never empty.
	Revision string `json:"revision"`
}

// Entries lists what the text holds, oldest first.
func (s Snapshot) Entries() []Entry {
	items := parse(s.Text)
	entries := make([]Entry, len(items))
	for i, it := range items {
		entries[i] = it.entry()
	}
	return entries
}

// Read returns a room's memory, which may be empty.
func (m *Memory) Read(ctx context.Context, room channelbase.Room) (Snapshot, error) {
	if err := checkRoom(room); err != nil {
		return Snapshot{}, err
	}
	text, err := m.storage.Read(ctx, room)
	return Snapshot{text, revisionOf(text)}, err
}

// Search returns at most limit entries, the most relevant first.
func (m *Memory) Search(ctx context.Context, room channelbase.Room, query string, limit int) (entries []Entry, err error) {
	if err := checkRoom(room); err != nil {
		return nil, err
	}
	v, err := m.view(ctx, room)
	if err != nil {
		return nil, err
	}
	for _, i := range v.search(query, max(0, min(limit, len(v.items)))) {
		entries = append(entries, v.items[i].entry())
	}
	return entries, nil
}

// Append adds a fact, unless it is there already. What cannot be stored is a
// [*channelbase.Refusal].
func (m *Memory) Append(ctx context.Context, room channelbase.Room, by channelbase.Member, fact string) (changed bool, err error) {
	added, err := m.Import(ctx, room, by, []Entry{{Text: fact, By: by}})
	return added > 0, err
}

// Import is [Memory.Append] for entries that keep their own authors and times.
// If one is refused, none is added.
func (m *Memory) Import(ctx context.Context, room channelbase.Room, by channelbase.Member, entries []Entry) (added int, err error) {
	w := m.writerFor(room, by)
	done, err := w.write(ctx, w.add(entries))
	return len(done.added), err
}

// Replace stores a whole new text, and keeps the previous one. If the memory is
// no longer at revision, it refuses with [ReasonConflict]. An empty revision
// replaces whatever is there.
func (m *Memory) Replace(ctx context.Context, room channelbase.Room, by channelbase.Member, text, revision string) (changed bool, err error) {
	w := m.writerFor(room, by)
	done, err := w.write(ctx, w.replace(text, revision))
	return done.changed, err
}

func checkRoom(room channelbase.Room) error {
	if room.ID == "" {
		return errors.New("a room needs a chat id")
	}
	return channelbase.CheckName(room.Channel)
}
