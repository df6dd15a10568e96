package channelbase_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
)

func crash(h *harness) {
	synctest.Wait()
	h.Crash()
	h.Start()
}

func TestAfterACrashTurnsRunInOrderInTheSameSession(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		h.Say(ops, "alice", "work 5s say a")
		h.Say(ops, "bob", "say b")
		crash(h)
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"a", "b"}, posted(h, ops))
		for _, turn := range h.Agent.Turns() {
			assert.EqualValues(t, "session-1", turn.Session)
		}
	})
}

func TestATurnRunsThreeTimesAtMost(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		message := h.Say(ops, "alice", "work 1m say a")
		for range 5 {
			crash(h)
		}
		assert.Contains(t, h.Next(ops), "interrupted 3 times")
		assert.Equal(t, "interrupted too_many_runs", fate(h, message))
		assert.Len(t, prompts(h), 3)
	})
}

func TestWhetherAnInterruptedTurnRunsAgain(t *testing.T) {
	tool := func(kind channelbase.ToolKind, status channelbase.ToolStatus) func(context.Context, *channeltest.Turn) {
		return func(_ context.Context, turn *channeltest.Turn) {
			turn.Tool(channelbase.ToolCall{ID: "1", Kind: kind, Status: status})
		}
	}
	shell := func(ctx context.Context, turn *channeltest.Turn) { turn.Shell(ctx, "deploy") }
	permitted := func(ctx context.Context, turn *channeltest.Turn) {
		turn.Permit(ctx, channelbase.PermissionRequest{Call: channelbase.ToolCall{ID: "1", Kind: channelbase.ToolEdit}})
	}
	for name, c := range map[string]struct {
		change configure
		act    func(context.Context, *channeltest.Turn)
		runs   int
	}{
		"a read":                   {nil, tool(channelbase.ToolRead, channelbase.ToolCompleted), 2},
		"an edit only announced":   {nil, tool(channelbase.ToolEdit, channelbase.ToolPending), 2},
		"a denied command":         {nil, shell, 2},
		"an allowed command":       {withHooks(allowAll), shell, 1},
		"allowed, not yet begun":   {withHooks(allowAll), permitted, 1},
		"an edit that never asked": {nil, tool(channelbase.ToolEdit, channelbase.ToolRunning), 1},
		"a tool of unknown kind":   {nil, tool("novel", channelbase.ToolFailed), 1},
		"any turn in a loose mode": {func(c *channelbase.Config) { c.ApprovalMode = channelbase.ModeYolo }, tool(channelbase.ToolRead, channelbase.ToolCompleted), 1},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, c.change, func(t *testing.T, h *harness) {
				h.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
					c.act(ctx, turn)
					return obey(ctx, turn)
				})
				h.Say(ops, "alice", "work 5s say done")
				crash(h)
				said := h.Next(ops)
				assert.Len(t, prompts(h), c.runs)
				assert.Equal(t, c.runs == 1, strings.Contains(said, "“work 5s say done” (Alice) was interrupted"), said)
			})
		})
	}
}

func TestAPromptThatKillsTheAgentFailsAlone(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		h.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
			if !strings.Contains(turn.Prompt.Text, "poison") {
				return obey(ctx, turn)
			}
			if !turn.Spec.Isolated {
				h.Agent.Die()
			}
			return channelbase.ErrAgentDied
		})
		bystander := h.Say(dev, "bob", "work 5s say calm")
		synctest.Wait()
		assert.Contains(t, h.Ask(ops, "alice", "poison"), "interrupted 3 times")
		assert.Equal(t, "calm", h.Next(dev))
		assert.Equal(t, 2, h.Record(bystander).Runs)
		assert.Equal(t, "hi", h.Ask(ops, "alice", "say hi"))
		assert.False(t, h.Agent.Turns()[5].Spec.Isolated)
	})
}

func TestStoppingGivesTurnsTenSecondsAndKeepsTheRest(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		h.Say(ops, "alice", "work 9s say quick")
		waiting := h.Say(ops, "alice", "say waiting")
		h.Say(dev, "bob", "work 20s say slow")
		synctest.Wait()
		began := time.Now()
		h.Stop()
		assert.Equal(t, 10*time.Second, time.Since(began))
		assert.Equal(t, []string{"quick"}, posted(h, ops))
		assert.Empty(t, posted(h, dev))
		h.Start()
		assert.Equal(t, "slow", h.Next(dev))
		assert.Equal(t, "answered", fate(h, waiting))
	})
}

func TestOnlyASessionThatIsGoneIsReplaced(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		h.Ask(ops, "alice", "say a")
		failures := 3
		h.Agent.FailOpens(func(channelbase.SessionSpec) error {
			if failures--; failures >= 0 {
				return errors.New("busy")
			}
			return nil
		})
		assert.Equal(t, "b", h.Ask(ops, "alice", "say b"))
		failures = 100
		assert.Contains(t, h.Ask(ops, "alice", "say c"), "The agent failed")
		failures = 0
		h.Ask(ops, "alice", "say d")
		assert.EqualValues(t, "session-1", h.Agent.Turns()[2].Session)

		h.Agent.Forget()
		assert.Contains(t, h.Ask(ops, "alice", "say e"), "started a new session")
		assert.Equal(t, "e", h.Next(ops))
	})
}

func TestAChangedWorkspaceStartsANewSession(t *testing.T) {
	cwd := t.TempDir()
	scenario(t, withRules(func(r *rules) { r.Defaults.Cwd = cwd }), func(t *testing.T, h *harness) {
		h.Ask(ops, "alice", "say a")
		cwd += "/{room}"
		crash(h)
		assert.Contains(t, h.Ask(ops, "alice", "say b"), "workspace has changed")
		assert.Equal(t, "b", h.Next(ops))
		assert.DirExists(t, h.Agent.Turns()[1].Spec.Cwd)
		assert.NotEqual(t, h.Channel.Workspace(ops), h.Channel.Workspace(dev))
	})
}

func TestIdleSessionsAreClosedAndResumed(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		h.Ask(ops, "alice", "say a")
		time.Sleep(29 * time.Minute)
		assert.Equal(t, 1, h.Agent.OpenSessions())
		time.Sleep(2 * time.Minute)
		assert.Zero(t, h.Agent.OpenSessions())

		h.Agent.FailOpens(func(channelbase.SessionSpec) error {
			if h.Agent.OpenSessions() > 0 {
				return channelbase.ErrSessionLimit
			}
			return nil
		})
		assert.Equal(t, "b", h.Ask(dev, "alice", "say b"))
		assert.Equal(t, "c", h.Ask(ops, "alice", "say c"))
		assert.EqualValues(t, "session-1", h.Agent.Turns()[2].Session)
	})
}

func TestAnAgentThatIsNotSetUpFailsAtOnceAndSaysSo(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		h.Agent.FailOpens(func(channelbase.SessionSpec) error { return channelbase.ErrAgentUnusable })
		assert.Equal(t, "failed agent_unusable", fate(h, h.Say(ops, "alice", "say a")))
		assert.Contains(t, h.Next(ops), "not set up")
	})
}

func TestACallThatReusesAnIDIsAnotherCall(t *testing.T) {
	for _, id := range []string{"call_0", ""} {
		scenario(t, nil, func(t *testing.T, h *harness) {
			h.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
				for _, kind := range []channelbase.ToolKind{channelbase.ToolRead, channelbase.ToolEdit} {
					turn.Text("Next, " + string(kind))
					turn.Tool(channelbase.ToolCall{ID: id, Kind: kind, Status: channelbase.ToolRunning})
					turn.Tool(channelbase.ToolCall{ID: id, Kind: kind, Status: channelbase.ToolCompleted})
				}
				turn.Text("Done")
				turn.Tool(channelbase.ToolCall{ID: id, Kind: channelbase.ToolOther, Status: channelbase.ToolCompleted}) // told twice
				turn.Work(ctx, time.Second)
				turn.Text(".")
				return nil
			})
			assert.Equal(t, "Done.", h.Ask(ops, "alice", "go"))
			message := h.Say(ops, "alice", "go")
			crash(h)
			assert.Equal(t, "interrupted side_effects", fate(h, message))
		})
	}
}

func TestAFullAgentGivesUpAnotherChannelsIdleSession(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		h.Ask(ops, "alice", "say a")
		h.Agent.FailOpens(func(channelbase.SessionSpec) error {
			if h.Agent.OpenSessions() > 0 {
				return channelbase.ErrSessionLimit
			}
			return nil
		})
		config := h.Config
		config.Name, config.Adapter = "other", channeltest.NewPlatform()
		other, err := channelbase.New(t.Context(), config)
		require.NoError(t, err)
		h.Go(other.Run)
		began := time.Now()
		outcome, err := other.DispatchProactive(t.Context(), channelbase.ProactiveTurn{Chat: dev, Prompt: "say b"})
		require.NoError(t, err)
		assert.Equal(t, "b", outcome.Answer)
		assert.LessOrEqual(t, time.Since(began), time.Second)
	})
}
