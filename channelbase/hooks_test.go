package channelbase_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/store"
	"qtag/store/storetest"
)

func TestAPanicInAHookFailsOneTurn(t *testing.T) {
	trip := func(turn *channelbase.Turn) {
		if turn != nil && turn.Requester().ID == "alice" {
			panic("boom")
		}
	}
	recordAt := func(kind channelbase.EventKind) channelbase.Hooks {
		return channelbase.Hooks{Record: func(_ *store.Tx, event channelbase.Event) error {
			if event.Kind == kind {
				trip(event.Turn)
			}
			return nil
		}}
	}
	for name, hooks := range map[string]channelbase.Hooks{
		"Admit": {Admit: func(_ context.Context, turn *channelbase.Turn) error { trip(turn); return nil }},
		"Session": {Session: func(_ context.Context, turn *channelbase.Turn, _ *channelbase.SessionSpec) error {
			trip(turn)
			return nil
		}},
		"Context": {Context: func(_ context.Context, turn *channelbase.RunningTurn) ([]channelbase.Note, error) {
			trip(turn.Turn)
			return nil, nil
		}},
		"Permit": {Permit: func(_ context.Context, turn *channelbase.RunningTurn, _ channelbase.PermissionRequest) (channelbase.Decision, error) {
			trip(turn.Turn)
			return channelbase.Decision{}, nil
		}},
		"Record of a start":    recordAt(channelbase.EventStarted),
		"Record of a decision": recordAt(channelbase.EventDecided),
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, withHooks(hooks, allowAll), func(t *testing.T, h *harness) {
				assert.Contains(t, h.Ask(ops, "alice", "run ls say ran"), "Something went wrong")
				assert.Equal(t, "ran", h.Ask(ops, "bob", "run ls say ran"))
			})
		})
	}
}

func TestEventsAreRecordedOnceAndABrokenHookCostsNoAnswer(t *testing.T) {
	var observed []string
	hooks := []channelbase.Hooks{allowAll, {
		Record: func(tx *store.Tx, event channelbase.Event) error {
			return errors.Join(tx.Do(`CREATE TABLE IF NOT EXISTS seen (kind TEXT)`), tx.Do(`INSERT INTO seen VALUES ($1)`, event.Kind))
		},
		Observe: func(event channelbase.Event) { observed = append(observed, string(event.Kind)+" "+event.Member.Name) },
	}, {
		Record: func(_ *store.Tx, event channelbase.Event) error {
			if event.Kind == channelbase.EventFinished {
				return errors.New("broken")
			}
			return nil
		},
		Observe: func(channelbase.Event) { panic("boom") },
	}}
	scenario(t, withHooks(hooks...), func(t *testing.T, h *harness) {
		h.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
			turn.Usage(channelbase.Usage{Total: 5})
			return obey(ctx, turn)
		})
		assert.Equal(t, "ok", h.Ask(ops, "alice", "run ls say ok"))
		synctest.Wait()
		kinds, err := store.All(h.Config.Store.Read(t.Context()), store.Column[string], `SELECT kind FROM seen`)
		require.NoError(t, err)
		want := []string{"task.requested", "task.started", "usage.reported", "tool.decided", "tool.called", "task.finished", "delivery.done"}
		assert.ElementsMatch(t, want, kinds)
		assert.Equal(t, strings.Join(want, " Alice,")+" Alice", strings.Join(observed, ","))
	})
}

func TestAdmitIsAskedOnArrivalAndAgainAtTheStart(t *testing.T) {
	spent := false
	budget := channelbase.Hooks{Admit: func(context.Context, *channelbase.Turn) error {
		if spent {
			return &channelbase.Refusal{Reason: "budget", Text: channelbase.Verbatim("No budget.")}
		}
		return nil
	}}
	scenario(t, withHooks(budget), func(t *testing.T, h *harness) {
		h.Say(ops, "alice", "work 5s say a")
		waiting := h.Say(ops, "bob", "say b")
		synctest.Wait()
		spent = true
		assert.Equal(t, "No budget.", h.Ask(ops, "carol", "say c"))
		time.Sleep(5 * time.Second)
		assert.Equal(t, []string{"No budget.", "a", "No budget."}, posted(h, ops))
		assert.Equal(t, "declined budget", fate(h, waiting))
	})
}

func TestWhatFileToolsMayReach(t *testing.T) {
	root := t.TempDir()
	private := filepath.Join(root, "agent-home")
	change := all(withSettings(settings{Cwd: filepath.Join(root, "rooms", "ws-{room}")}), func(c *channelbase.Config) { c.PrivatePaths = []string{private} })
	var asked []string
	voter := channelbase.Hooks{Permit: func(_ context.Context, _ *channelbase.RunningTurn, request channelbase.PermissionRequest) (channelbase.Decision, error) {
		if !request.Routine {
			asked = append(asked, request.Call.Paths...)
		}
		return channelbase.Decision{}, nil
	}}
	scenario(t, all(change, withHooks(voter)), func(t *testing.T, h *harness) {
		h.Ask(ops, "alice", "say hi")
		workspace, state := h.Channel.Workspace(ops), h.Config.StateDir
		require.NoError(t, os.Symlink(filepath.Join(state, "rooms"), filepath.Join(workspace, "link")))
		require.NoError(t, os.Symlink(filepath.Join(state, "new.db"), filepath.Join(workspace, "dangling")))
		files := func(chat channelbase.Chat) string {
			return filepath.Join(state, "rooms", "test", channelbase.Room{Chat: chat}.Slug(), "files", "a.txt")
		}
		elsewhere := filepath.Join(root, "rooms", "notes.txt")
		for path, want := range map[string]channelbase.Reason{
			"main.go": "routine", workspace: "routine", "a/../b": "routine", files(ops): "routine", elsewhere: "no_approver",
			filepath.Join(state, "qtag.db"): "private_path", files(dev): "private_path", h.Channel.Workspace(dev) + "/x": "private_path",
			private + "/chats/1.jsonl": "private_path", "link/x": "private_path", "link/../qtag.db": "private_path", "dangling": "private_path",
			"..": "private_path", "/": "private_path", "/proc/self/environ": "private_path", "/proc/self/cwd/x": "private_path",
		} {
			h.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
				call := channelbase.ToolCall{Kind: channelbase.ToolRead, Paths: []string{".", path}}
				assert.Equal(t, want, turn.Permit(ctx, channelbase.PermissionRequest{Call: call}).Reason, path)
				return nil
			})
			h.Ask(ops, "alice", "read")
		}
		assert.Equal(t, []string{".", elsewhere}, asked, "only that goes to a vote")
	})
}

func TestAToolActsForTheRunningTurn(t *testing.T) {
	type input struct {
		Service string `json:"service"`
	}
	describe := func(_ context.Context, turn *channelbase.RunningTurn, in input) (string, error) {
		return in.Service + " for " + turn.Requester().Name + " in " + string(turn.Room.ID) + " with hunter2-hunter2", nil
	}
	look := channelbase.NewTool("look", "Looks.", describe)
	look.Harmless = true
	tools := channelbase.Hooks{Tools: []channelbase.Tool{look, channelbase.NewTool("deploy", "Deploys.", describe)}}
	scenario(t, all(withHooks(tools), func(c *channelbase.Config) { c.Secrets = []string{"hunter2-hunter2"} }), func(t *testing.T, h *harness) {
		call := func(name, input string) (string, error) {
			return h.Channel.CallTool(t.Context(), "test:cidDev", name, json.RawMessage(input))
		}
		_, err := call("look", `{"service":"api"}`)
		require.ErrorIs(t, err, channelbase.ErrNoTurn)
		h.Say(dev, "alice", "work 5s say a")
		h.Say(dev, "bob", "say b")
		synctest.Wait()

		output, err := call("look", `{"service":"api"}`)
		require.NoError(t, err)
		assert.Equal(t, "api for Alice in cidDev with [redacted]", output)
		_, err = call("look", `{"service":7}`)
		assert.ErrorContains(t, err, "bad input")
		_, err = call("deploy", `{"service":"api"}`)
		assert.ErrorContains(t, err, "no_approver")
		crash(h)
		assert.Contains(t, h.Next(dev), "may have changed something")
	})
}

func TestABadConfigIsRefusedByField(t *testing.T) {
	state := storetest.New(t)
	db := state.Open()
	for want, change := range map[string]configure{
		"Name":                      func(c *channelbase.Config) { c.Name = "a/../b" },
		"Bridge is required":        func(c *channelbase.Config) { c.Bridge = nil },
		"ApprovalMode":              func(c *channelbase.Config) { c.ApprovalMode = "yes" },
		"MaxConcurrentTurns":        limit(-1),
		"scope":                     func(c *channelbase.Config) { c.Scope = "room" },
		"DisabledCommands":          func(c *channelbase.Config) { c.DisabledCommands = []string{"hlep"} },
		`two commands are named "N`: withHooks(channelbase.Hooks{Commands: []channelbase.Command{{Name: "NEW", Run: func(context.Context, *channelbase.Invocation) error { return nil }}}}),
		"GroupPolicy":               withRules(func(r *rules) { r.GroupPolicy = "all" }),
		`Groups["x"].DispatchMode`:  withRules(func(r *rules) { r.Groups = groups{"x": {DispatchMode: "queue"}} }),
		"not an absolute path":      withSettings(settings{Cwd: "repo"}),
		"no such file":              withSettings(settings{Cwd: filepath.Join(t.TempDir(), "missing")}),
		"must not read":             withSettings(settings{Cwd: filepath.Dir(state.Dir)}),
	} {
		config := channelbase.Config{Name: "x", Adapter: channeltest.NewPlatform(), Bridge: channeltest.NewAgent(obey), Store: db, StateDir: state.Dir, Policy: open}
		change(&config)
		_, err := channelbase.New(t.Context(), config)
		assert.ErrorContains(t, err, want)
	}
}

type discreet struct{ *channeltest.Agent }

func (discreet) PrivateDirs() []string { return []string{"/agent-home"} }
func (discreet) Secrets() []string     { return []string{"sk-12345678"} }

func TestWhatABridgeKeepsPrivateNeedsNoSetting(t *testing.T) {
	scenario(t, func(c *channelbase.Config) { c.Bridge = discreet{c.Bridge.(*channeltest.Agent)} }, func(t *testing.T, h *harness) {
		h.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
			read := channelbase.ToolCall{Kind: channelbase.ToolRead, Paths: []string{"/agent-home/login.json"}}
			turn.Text("sk-12345678 " + string(turn.Permit(ctx, channelbase.PermissionRequest{Call: read}).Reason))
			return nil
		})
		assert.Contains(t, h.Ask(ops, "alice", "hi"), "[redacted] private_path")
	})
}

// fragile is a policy with a bug.
type fragile struct {
	channelbase.Rules
	broken *atomic.Bool
}

func (f fragile) Settings(chat channelbase.Chat) channelbase.RoomSettings {
	if chat.ID == ops.ID && f.broken.Load() {
		panic("boom")
	}
	return f.Rules.Settings(chat)
}

func TestAPanicInThePolicyCostsOnlyTime(t *testing.T) {
	policy := fragile{open, new(atomic.Bool)}
	scenario(t, func(config *channelbase.Config) { config.Policy = policy }, func(t *testing.T, h *harness) {
		h.Say(ops, "alice", "work 1m say a")
		h.Say(ops, "alice", "say b")
		synctest.Wait()
		policy.broken.Store(true)
		assert.Error(t, h.Channel.HandleInbound(t.Context(), h.Message(ops, "alice", "say c")))
		h.Agent.Die()
		time.Sleep(10 * time.Second)
		assert.Equal(t, "d", h.Ask(dev, "bob", "say d"))
		policy.broken.Store(false)
		time.Sleep(5 * time.Minute)
		assert.Equal(t, []string{"a", "b"}, posted(h, ops))
	})
}

type panickingAdapter struct{ *channeltest.Platform }

func (panickingAdapter) Run(context.Context, channelbase.Inbox) error { panic("boom") }

func TestAPanicInTheAdapterEndsOnlyItsChannel(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		config := h.Config
		config.Name, config.Adapter = "other", panickingAdapter{channeltest.NewPlatform()}
		other, err := channelbase.New(t.Context(), config)
		require.NoError(t, err)
		assert.ErrorContains(t, other.Run(t.Context()), "boom")
	})
}
