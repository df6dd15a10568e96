package scheduler_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/scheduler"
	"qtag/store"
)

func TestJobsAreManagedOnTheStoreAlone(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		var audited []channelbase.EventKind
		jobs, err := scheduler.New(t.Context(), scheduler.Config{Store: w.Config.Store, Clock: w.clock, Record: func(_ *store.Tx, event channelbase.Event) error {
			audited = append(audited, event.Kind)
			return nil
		}})
		require.NoError(t, err)
		spec := scheduler.Spec{Room: room(ops), When: "0 9 * * *", Zone: "UTC", Prompt: "report", Disabled: true, Key: "imported-1"}
		job, err := jobs.Add(t.Context(), spec)
		require.NoError(t, err)
		again, err := jobs.Add(t.Context(), spec)
		require.NoError(t, err)
		assert.Equal(t, job.ID, again.ID)
		w.pass(2*time.Hour + time.Second)
		assert.Empty(t, w.ranAt(), "it is disabled")

		_, err = jobs.RunNow(t.Context(), job.ID[:4], alice)
		require.NoError(t, err)
		w.pass(time.Hour)
		job, err = jobs.Enable(t.Context(), job.ID, alice)
		require.NoError(t, err)
		assert.WithinDuration(t, moment("2027-01-05T09:00:00Z"), job.NextAt, 0)
		w.pass(day)
		assert.Equal(t, []string{"Jan 4 10:00", "Jan 5 09:00"}, w.ranAt())
		assert.Equal(t, w.Channel.Workspace(ops), w.job(job.ID).Cwd)
		assert.Equal(t, []channelbase.EventKind{scheduler.EventAdded, scheduler.EventRunAsked, scheduler.EventEnabled}, audited)
	})
}

func TestAJobAddedByChatIDAloneGetsItsGroupsSettings(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.ask("alice", "/schedule list")
		detached, err := scheduler.New(t.Context(), scheduler.Config{Store: w.Config.Store, Clock: w.clock})
		require.NoError(t, err)
		for _, chat := range []channelbase.ChatID{ops.ID, "mistyped"} {
			job, err := detached.Add(t.Context(), scheduler.Spec{Room: room(channelbase.Chat{ID: chat}), When: "0 9 * * *", Zone: "UTC", Prompt: "report"})
			require.NoError(t, err)
			_, err = w.jobs.Enable(t.Context(), job.ID, alice)
			require.NoError(t, err)
		}
		w.pass(time.Hour)
		assert.Equal(t, scheduler.StatusOK, w.all()[0].LastStatus)
		assert.Equal(t, w.Channel.Workspace(ops), w.all()[0].Cwd)
		assert.Contains(t, w.all()[1].LastError, "no message has come from that chat")
	}, func(w *world) {
		w.rules.Groups = map[channelbase.ChatID]channelbase.RoomSettings{ops.ID: {Cwd: w.t.TempDir()}}
	})
}

func TestListFiltersAndPages(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		elsewhere := channelbase.Room{Channel: "second", Chat: ops}
		for i, in := range []channelbase.Room{room(ops), room(other), elsewhere, room(ops)} {
			_, err := w.jobs.Add(t.Context(), scheduler.Spec{Room: in, When: "@daily", Prompt: "abcd"[i : i+1]})
			require.NoError(t, err)
		}
		for filter, want := range map[scheduler.Filter]string{
			{}: "abcd", {Channel: "test"}: "abd", {Chat: ops.ID}: "acd", {Channel: "test", Chat: ops.ID}: "ad", {Offset: 1, Limit: 2}: "bc",
		} {
			jobs, err := w.jobs.List(t.Context(), filter)
			require.NoError(t, err)
			var got strings.Builder
			for _, job := range jobs {
				got.WriteString(job.Prompt)
			}
			assert.Equal(t, want, got.String(), filter)
		}
		_, err := w.jobs.Add(t.Context(), scheduler.Spec{Room: room(channelbase.Chat{ID: "mistyped"}), When: "@daily", Prompt: "report"})
		assert.ErrorIs(t, err, channelbase.ErrUnknownRoom)
	})
}

func TestAReloadHandsJobsToTheChannelThatRuns(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		config, second := w.Config, channeltest.NewPlatform()
		config.Name, config.Features, config.Adapter = "second", []channelbase.Feature{w.jobs}, second
		build := func() *channelbase.ChannelBase {
			channel, err := channelbase.New(t.Context(), config)
			require.NoError(t, err)
			return channel
		}
		runFor := func(channel *channelbase.ChannelBase, d time.Duration) {
			ctx, stop := context.WithTimeout(t.Context(), d)
			defer stop()
			require.NoError(t, channel.Run(ctx))
		}
		first := build()
		_, err := w.jobs.Add(t.Context(), scheduler.Spec{Room: channelbase.Room{Channel: "second", Chat: ops}, When: "30 * * * *", Prompt: "report"})
		require.NoError(t, err)
		build() // a reload that failed
		runFor(first, time.Hour)
		w.pass(2 * time.Hour)
		runFor(build(), time.Hour)
		assert.Equal(t, []string{"Jan 4 08:30", "Jan 4 11:00", "Jan 4 11:30"}, w.ranAt())
		assert.Len(t, second.Posts(ops.ID), 3)
	})
}

// callTool has the agent's next turns call a tool, and answer with what it says.
func (w *world) callTool(name, input string) {
	w.play(func(ctx context.Context, turn *channeltest.Turn) error {
		output, err := w.Channel.CallTool(ctx, turn.Spec.Route, name, json.RawMessage(input))
		if err != nil {
			output = err.Error()
		}
		turn.Text("tool: " + output)
		return nil
	})
}

// useTool returns what a tool says in a member's turn.
func (w *world) useTool(chat channelbase.Chat, member channelbase.UserID, name, input string) string {
	w.callTool(name, input)
	w.Say(chat, member, "please")
	w.pass(time.Second)
	posts := w.Platform.Posts(chat.ID)
	return posts[len(posts)-1].Text
}

func TestTheAgentsToolsActForTheMemberAndAreAnnounced(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		assert.Contains(t, w.useTool(ops, "alice", "schedule_task", `{"cron": "0 9 * * *", "prompt": "report", "recurring": false}`), "once, on Mon 4 Jan 2027 09:00")
		assert.Regexp(t, confirmation, w.Next(ops))
		job := w.all()[0]
		assert.Equal(t, []any{alice, ops.ID, false}, []any{job.CreatedBy, job.Room.ID, job.Recurring})

		assert.Contains(t, w.useTool(ops, "carol", "schedule_task", `{"cron": "@in 1h", "prompt": "x", "allow": ["rm *"]}`), "bad input")
		assert.Contains(t, w.useTool(ops, "carol", "schedule_task", `{"cron": "@in 1h allow=\"rm *\"", "prompt": "x"}`), "bad_job")
		assert.Regexp(t, "It is now Mon 2027-01-04 08:00 \\+00:00 here.\n- `"+string(job.ID), w.useTool(ops, "bob", "list_tasks", `{}`))
		assert.NotContains(t, w.useTool(other, "carol", "list_tasks", `{}`), job.ID)

		cancel := `{"id": "` + string(job.ID) + `"}`
		assert.Contains(t, w.useTool(other, "carol", "cancel_task", cancel), "There is no job")
		assert.Contains(t, w.useTool(ops, "bob", "cancel_task", cancel), "Only they or an operator")
		w.useTool(ops, "alice", "cancel_task", cancel)
		assert.Equal(t, 2, w.posted("Cancelled"), "the announcement and the answer")
		assert.Empty(t, w.all())
	}, withAdmin)
}

func TestAProactiveTurnMayListJobs(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		id := w.schedule(`"@in 1d" report`)
		w.callTool("list_tasks", `{}`)
		outcome, err := w.Channel.DispatchProactive(t.Context(), channelbase.ProactiveTurn{Chat: ops, Prompt: "go", Origin: channelbase.OriginJob})
		require.NoError(t, err)
		assert.Contains(t, outcome.Answer, id)
	})
}

func TestNoProactiveTurnChangesJobs(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		id := w.schedule(`"@in 1d" report`)
		for name, input := range map[string]string{
			"schedule_task": `{"cron": "@in 1m", "prompt": "again"}`, "cancel_task": `{"id": "` + string(id) + `"}`,
		} {
			w.callTool(name, input)
			for _, origin := range []channelbase.Origin{channelbase.OriginJob, channelbase.OriginWebhook, channelbase.OriginHost, channelbase.OriginUpkeep} {
				outcome, err := w.Channel.DispatchProactive(t.Context(), channelbase.ProactiveTurn{Chat: ops, Prompt: "go", Origin: origin, Creator: alice})
				require.NoError(t, err)
				assert.Contains(t, outcome.Answer, scheduler.ReasonUnattended, "%s from %s", name, origin)
			}
		}
		assert.Len(t, w.all(), 1)
	})
}
