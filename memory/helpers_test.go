package memory_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/memory"
	"qtag/store"
	"qtag/store/storetest"
)

var (
	ops     = channeltest.Group("cidOps+/==")
	sales   = channeltest.Group("cidops+/==")
	opsRoom = channelbase.Room{Channel: "test", Chat: ops}
	alice   = channelbase.Member{ID: "alice", Name: "Alice"}
)

const appSecret = "plainwordsonlysecret"

// fixture is a channel with a memory. Alice is its only operator, and its agent answers "ok".
type fixture struct {
	*channeltest.Harness
	tb     testing.TB
	memory *memory.Memory

	mu     sync.Mutex
	events []channelbase.Event
	veto   error // what the audit trail says to a change
}

type option func(*memory.Config, *channelbase.Config)

func start(tb testing.TB, options ...option) *fixture {
	f := &fixture{tb: tb}
	f.Harness = channeltest.Start(tb, func(_ *channeltest.Harness, config *channelbase.Config) {
		rules := config.Policy.(channelbase.Rules)
		rules.Defaults.Admins = []channelbase.UserID{"alice"}
		config.Policy, config.Secrets = rules, []string{appSecret}
		own := memory.Config{Store: config.Store, StateDir: config.StateDir, Record: f.record}
		for _, apply := range options {
			apply(&own, config)
		}
		var err error
		f.memory, err = memory.New(context.Background(), own)
		require.NoError(tb, err)
		config.Features = append(config.Features, f.memory, channelbase.Hooks{Record: f.record})
	})
	f.Agent.Play(answer("ok"))
	return f
}

func inBubble(t *testing.T, test func(*testing.T, *fixture), options ...option) {
	synctest.Test(t, func(t *testing.T) { test(t, start(t, options...)) })
}

func distillEvery(turns int) option {
	return func(own *memory.Config, _ *channelbase.Config) {
		own.DistillEvery = func(channelbase.Room) int { return turns }
	}
}

func answer(text string) channeltest.Script {
	return func(_ context.Context, turn *channeltest.Turn) error {
		turn.Text(text)
		return nil
	}
}

func (f *fixture) record(tx *store.Tx, event channelbase.Event) error {
	if event.Kind != memory.EventChanged {
		return nil
	}
	tx.AfterCommit(func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.events = append(f.events, event)
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.veto
}

// changes lists each memory_changed as "member action".
func (f *fixture) changes() (changes []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, event := range f.events {
		changes = append(changes, strings.TrimSpace(string(event.Member.ID)+" "+string(event.Reason)))
	}
	return changes
}

// prompt sends a message, and returns what the agent was told.
func (f *fixture) prompt(chat channelbase.Chat, text string) string {
	f.tb.Helper()
	require.Equal(f.tb, "ok", f.Ask(chat, "bob", text))
	return f.lastPrompt()
}

func (f *fixture) lastPrompt() string {
	turns := f.Agent.Turns()
	return turns[len(turns)-1].Prompt.Text
}

// use calls a tool as the agent would, and returns what the model would read.
func (f *fixture) use(ctx context.Context, turn *channeltest.Turn, tool, field, value string) string {
	input, _ := json.Marshal(map[string]string{field: value})
	output, err := f.Channel.CallTool(ctx, turn.Spec.Route, tool, input)
	if err != nil {
		return "error: " + err.Error()
	}
	return output
}

// using makes the agent call a tool and answer with its result.
func (f *fixture) using(tool, field, value string) {
	f.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
		turn.Text(f.use(ctx, turn, tool, field, value))
		return nil
	})
}

func (f *fixture) file() file {
	return file{f.tb, memory.Files{StateDir: f.Config.StateDir}.Path(opsRoom)}
}

// file is a room's memory as a person with an editor sees it.
type file struct {
	tb   testing.TB
	path string
}

func (f file) sibling(name string) file { return file{f.tb, filepath.Join(filepath.Dir(f.path), name)} }

func (f file) write(text string) {
	require.NoError(f.tb, os.MkdirAll(filepath.Dir(f.path), 0o700))
	require.NoError(f.tb, os.WriteFile(f.path, []byte(text), 0o600))
}

func (f file) read() string {
	data, err := os.ReadFile(f.path)
	require.NoError(f.tb, err)
	return string(data)
}

func (f file) facts() []string { return texts(memory.Snapshot{Text: f.read()}.Entries()) }

func texts(entries []memory.Entry) (texts []string) {
	for _, entry := range entries {
		texts = append(texts, entry.Text)
	}
	return texts
}

// offline is a memory with no channel, as the command line has it.
func offline(tb testing.TB, config memory.Config) (*memory.Memory, file) {
	config.Store = storetest.Open(tb)
	if config.StateDir == "" {
		config.StateDir = tb.TempDir()
	}
	m, err := memory.New(tb.Context(), config)
	require.NoError(tb, err)
	return m, file{tb, memory.Files{StateDir: config.StateDir}.Path(opsRoom)}
}

// filler is n entries by Carol that mention nothing that a test asks about.
func filler(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, `- Routine note %d concerning shelf %d <!-- qtag {"by":"Carol","id":"carol","at":"2026-01-02T03:04:05Z"} -->`+"\n", i, i%97)
	}
	return text.String()
}

func requireRefusal(tb testing.TB, reason channelbase.Reason, err error) {
	tb.Helper()
	var refusal *channelbase.Refusal
	require.ErrorAs(tb, err, &refusal)
	require.Equal(tb, reason, refusal.Reason)
}

func sorted(texts []string) []string { return slices.Sorted(slices.Values(texts)) }
