package channelbase

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"qtag/internal/guard"
	"qtag/internal/lanes"
	"qtag/internal/secret"
	"qtag/router"
	"qtag/store"
)

// env is what a channel's parts have in common. But for its terms, it is fixed
// once New returns.
type env struct {
	name    string
	config  Config
	caps    Capabilities
	adapter extras
	db      *store.DB
	records *Records
	router  router.SessionRouter
	current atomic.Pointer[terms]
	masker  *secret.Masker
	log     *slog.Logger
	clock   clockwork.Clock
	owner   *ownership

	hooks     []Hooks
	recorders []func(*store.Tx, Event) error
	feed      chan Event // nil if nothing observes
	missed    atomic.Int64
}

func newEnv(ctx context.Context, config Config) (e *env, err error) {
	e = &env{name: config.Name, config: config, caps: config.Adapter.Capabilities(), db: config.Store, router: config.Router, clock: config.Clock}
	e.adapter = extrasOf(config.Adapter)
	e.masker = secret.NewMasker(slices.Concat(config.Secrets, e.caps.Secrets)...)
	e.log = e.masker.Logger(config.Logger).With("channel", config.Name)
	first, err := e.newTerms(config)
	if err != nil {
		return nil, err
	}
	e.current.Store(first)
	if e.records, err = OpenRecords(ctx, config.Store, config.Clock); err != nil {
		return nil, err
	}
	if e.router == nil {
		if e.router, err = router.New(ctx, config.Store, config.Scope); err != nil {
			return nil, err
		}
	}
	return e, nil
}

func (e *env) attach(hooks Hooks) {
	e.hooks = append(e.hooks, hooks)
	if hooks.Record != nil {
		e.recorders = append(e.recorders, hooks.Record)
	}
	if hooks.Observe != nil && e.feed == nil {
		e.feed = make(chan Event, feedSize)
	}
}

func (e *env) now() int64 { return store.Millis(e.clock.Now()) }

// read is for the short queries of every turn, where watching a context would
// cost more than the query.
func (e *env) read() store.Reader { return e.db.Read(context.Background()) }

func (e *env) room(chat Chat) Room { return Room{Channel: e.name, Chat: chat} }

func (e *env) route(chat ChatID, thread ThreadID, sender UserID) router.Key {
	return e.router.Route(router.Address{Channel: e.name, Chat: string(chat), Thread: string(thread), Sender: string(sender)})
}

// settings are the policy's, with the defaults that depend on the channel.
func (e *env) settings(chat Chat) RoomSettings {
	settings := e.terms().Policy.Settings(chat)
	settings.Progress = cmp.Or(settings.Progress, e.caps.Progress, ProgressOff)
	if e.router.Scope().Shared(chat.IsGroup()) {
		settings.DispatchMode = cmp.Or(settings.DispatchMode, DispatchFollowup)
	}
	settings.DispatchMode = cmp.Or(settings.DispatchMode, DispatchSteer)
	return settings
}

// home is the room whose workspace and instructions a session gets. The one
// session of [router.ScopeSingle] belongs to no room, and gets the channel's.
func (e *env) home(room Room) Room {
	if e.router.Scope() == router.ScopeSingle {
		return Room{Channel: e.name}
	}
	return room
}

func (e *env) access(ctx context.Context, chat Chat, member UserID) (access Access, err error) {
	err = guard.Call(func() error {
		access, err = e.terms().Policy.Access(ctx, Visit{Chat: chat, Member: member, Standing: standing{e.db, e.name}})
		return err
	})
	if access.Refused() != "" || member == "" {
		access.Role = RoleMember
	}
	return access, err
}

// persist stores something that has already happened, waiting out a store that
// is full or away. It tries once even if ctx has ended.
func (e *env) persist(ctx context.Context, change func(*store.Tx) error) error {
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		err := e.db.Write(context.WithoutCancel(ctx), change)
		if err == nil || errors.Is(err, store.ErrClosed) || errors.Is(err, store.ErrLeaseLost) || errors.Is(err, errOvertaken) {
			return err
		}
		e.log.Error("cannot write to the store; trying again", "error", err)
		if lanes.Sleep(ctx, e.clock, pause) != nil {
			return err
		}
	}
}
