//go:build unix

package daemon_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/acp/daemon"
	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/governor"
	"qtag/internal/qwentest"
	"qtag/memory"
	"qtag/scheduler"
	"qtag/toolserver"
)

// One start serves all of these, since it takes seconds.
func TestQwenServe(t *testing.T) {
	replies, asked := make(chan qwentest.Reply, 8), make(chan struct{}, 64)
	model := qwentest.NewModel(t, func(qwentest.Request) qwentest.Reply {
		asked <- struct{}{}
		select {
		case reply := <-replies:
			return reply
		case <-t.Context().Done():
			return qwentest.Reply{}
		}
	})
	plan := func(next ...qwentest.Reply) {
		for _, reply := range next {
			replies <- reply
		}
	}
	address, workspace := qwentest.FreeAddress(t), t.TempDir()
	config := daemon.Config{Tools: daemon.Endpoint{URL: toolserver.URL(address), Token: "tools-token-0123"}}
	home := t.TempDir()
	config.Token, config.SettingsFile, config.HostEnv = token, filepath.Join(home, "system.json"), []string{"HOME=" + home}
	require.NoError(t, os.WriteFile(config.SettingsFile, settingsOf(t, config), 0o600))
	served := model.Serve(t, home, token, config.Environment())
	config.URL = served.URL

	ops, sales, thrifty := channeltest.Group("ops"), channeltest.Group("sales"), channeltest.Group("thrifty")
	var notes *memory.Memory
	var jobs *scheduler.Scheduler
	usage := make(chan channelbase.Event, 64)
	h := channeltest.Start(t, func(h *channeltest.Harness, c *channelbase.Config) {
		ctx := context.Background()
		bridge, err := daemon.New(config)
		require.NoError(t, err)
		tools, err := toolserver.New(toolserver.Config{Address: address, Shared: &toolserver.Shared{Token: config.Tools.Token, Claim: bridge.Claim}})
		require.NoError(t, err)
		approvals, err := governor.NewApprovals(ctx, governor.ApprovalsConfig{Store: c.Store})
		require.NoError(t, err)
		budgets, err := governor.NewBudgets(ctx, governor.BudgetConfig{Store: c.Store, Plan: func(room channelbase.Room) (plan governor.BudgetPlan) {
			if room.ID == thrifty.ID {
				plan.Room = &governor.Budget{Unit: governor.UnitTokens, Limit: qwentest.InputTokens, Window: governor.WindowDay}
			}
			return plan
		}})
		require.NoError(t, err)
		notes, err = memory.New(ctx, memory.Config{Store: c.Store, StateDir: c.StateDir})
		require.NoError(t, err)
		jobs, err = scheduler.New(ctx, scheduler.Config{Store: c.Store})
		require.NoError(t, err)
		c.Features = []channelbase.Feature{approvals, budgets, notes, jobs, tools, channelbase.Hooks{Observe: func(event channelbase.Event) {
			if event.Kind == channelbase.EventUsage {
				usage <- event
			}
		}}}
		c.Bridge, c.StopGrace, h.Patience = bridge, time.Millisecond, 90*time.Second
		c.Policy = channelbase.Rules{GroupPolicy: channelbase.AdmitOpen, SenderPolicy: channelbase.AdmitOpen,
			Defaults: channelbase.RoomSettings{Cwd: workspace, Admins: []channelbase.UserID{"bob"}}}
		ctx, stop := context.WithCancel(ctx)
		done := make(chan error, 1)
		go func() { done <- tools.Run(ctx) }()
		h.Go(func(running context.Context) error { // the tools go when the channel is about to
			<-running.Done()
			stop()
			return nil
		})
		t.Cleanup(func() { stop(); assert.NoError(t, <-done) })
	})
	until := func(chat channelbase.Chat, text string) {
		for post := ""; !strings.Contains(post, text); post = h.Next(chat) {
			t.Log(post)
		}
	}

	t.Log("a request is approved from chat")
	plan(qwentest.Use("run_shell_command", map[string]any{"command": "touch approved"}), qwentest.Say("Touched."))
	require.Contains(t, h.Ask(ops, "alice", "touch it"), "needs approval")
	assert.NoFileExists(t, filepath.Join(workspace, "approved"))
	h.Say(ops, "bob", "/approve")
	until(ops, "Touched.")
	assert.FileExists(t, filepath.Join(workspace, "approved"))

	t.Log("remember lands in the room that asked")
	plan(qwentest.Use("mcp__qtag__remember", map[string]any{"fact": "We ship on Fridays."}), qwentest.Say("Noted."))
	h.Say(sales, "bob", "note that")
	until(sales, "Noted.")
	for chat, want := range map[channelbase.Chat]int{sales: 1, ops: 0} {
		kept, err := notes.Read(t.Context(), channelbase.Room{Channel: "test", Chat: chat})
		require.NoError(t, err)
		assert.Equal(t, want, strings.Count(kept.Text, "We ship on Fridays."), chat.ID)
	}

	t.Log("real usage declines a turn")
	plan(qwentest.Say("Spent."))
	h.Say(thrifty, "alice", "spend")
	until(thrifty, "Spent.")
	outcome, err := h.Channel.DispatchProactive(t.Context(), channelbase.ProactiveTurn{Chat: thrifty, Prompt: "spend more"})
	require.NoError(t, err)
	assert.Equal(t, governor.ReasonBudget, outcome.Reason)

	t.Log("a job reaches a cold group")
	plan(qwentest.Say("Good morning."))
	cold := channeltest.Group("cold")
	h.Go(jobs.Run)
	job, err := jobs.Add(t.Context(), scheduler.Spec{Room: channelbase.Room{Channel: "test", Chat: cold}, When: "@in 30m", Prompt: "greet"})
	require.NoError(t, err)
	_, err = jobs.RunNow(t.Context(), job.ID, channelbase.Member{})
	require.NoError(t, err)
	until(cold, "Good morning.")

	t.Log("a turn that finishes while qtag is down is delivered once")
	before := len(model.Requests())
	plan(qwentest.Use("glob", map[string]any{"pattern": "*"}))
	message := h.Say(ops, "alice", "take your time")
	for range before + 2 {
		<-asked
	}
	h.Crash()
	plan(qwentest.Say("Finished ", "meanwhile."))
	served.AwaitEnd(workspace, "take your time")
	h.Start()
	until(ops, "Finished meanwhile.")
	assert.Equal(t, channelbase.StateAnswered, h.Record(message).State)
	h.Stop()
	assert.Equal(t, 1, strings.Count(fmt.Sprint(h.Platform.Posts(ops.ID)), "Finished meanwhile."))
	assert.Len(t, model.Requests(), before+2, "nothing ran again")
	assert.Len(t, usage, before+2, "each model call is reported once")

	t.Log("an unsafe daemon is refused")
	bridge, err := daemon.New(config)
	require.NoError(t, err)
	require.NoError(t, bridge.Check(t.Context()))
	settings := string(settingsOf(t, config))
	for fault, edited := range map[string]string{
		"without asking": `{"$version": 4}`,
		"its own memory": strings.Replace(settings, `"enableManagedAutoMemory": false`, `"enableManagedAutoMemory": true`, 1),
	} {
		require.NoError(t, os.WriteFile(config.SettingsFile, []byte(edited), 0o600))
		_, err = bridge.Open(t.Context(), channelbase.SessionSpec{Cwd: t.TempDir()})
		assert.ErrorIs(t, err, channelbase.ErrAgentUnusable)
		assert.ErrorContains(t, err, fault)
		assert.ErrorContains(t, err, config.SettingsFile)
	}
}
