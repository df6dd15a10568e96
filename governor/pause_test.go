package governor_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/governor"
)

func TestAPauseStopsARoomUntilItIsResumed(t *testing.T) {
	ledgerTest(t, governor.BudgetConfig{}, func(t *testing.T, b *ledgerBed) {
		running, waiting, elsewhere := b.Say(ledgerOps, "bob", "wait"), b.Say(ledgerOps, "alice", "next"), b.Say(ledgerDev, "bob", "wait")
		assert.NotContains(t, b.ask(ledgerOps, "bob", "/pause"), "Paused")
		assert.Equal(t, channelbase.StateRunning, b.Record(running).State)

		posts := b.ask(ledgerOps, "alice", "/pause leaked "+ledgerSecret)
		for _, want := range []string{"Paused.", "This task was cancelled. This room is paused", "This was not run. This room is paused"} {
			assert.Equal(t, 1, strings.Count(posts, want), posts)
		}
		assert.Equal(t, channelbase.StateCancelled, b.Record(running).State)
		assert.Equal(t, governor.ReasonPaused, b.Record(waiting).Reason)
		time.Sleep(time.Minute)
		assert.Equal(t, channelbase.StateAnswered, b.Record(elsewhere).State)

		b.Crash()
		b.Start()
		assert.Contains(t, b.ask(ledgerOps, "bob", "hello"), "is paused")
		assert.Contains(t, b.ask(ledgerOps, "alice", "/pause"), "already")
		assert.NotContains(t, b.ask(ledgerOps, "bob", "/resume"), "Resumed")
		assert.Contains(t, b.ask(ledgerOps, "alice", "/resume"), "Resumed")
		assert.Contains(t, b.ask(ledgerOps, "alice", "/resume"), "not paused")
		assert.Equal(t, "done", b.ask(ledgerOps, "bob", "hello"))
		assert.Len(t, b.Agent.Turns(), 3)

		rows := b.rows(governor.AuditFilter{Kind: "pause", Member: "alice"})
		require.Len(t, rows, 2)
		assert.Equal(t, "leaked [redacted]", rows[1].Detail)
	})
}

func TestARoomCannotLiftAWiderPause(t *testing.T) {
	for says, target := range map[string]governor.PauseTarget{"The whole channel is paused": {Channel: "test"}, "All channels are paused": {}} {
		ledgerTest(t, governor.BudgetConfig{}, func(t *testing.T, b *ledgerBed) {
			b.ask(ledgerDev, "bob", "wait")
			assert.Contains(t, b.posts(ledgerDev, func() {
				changed, err := b.pauses.Pause(t.Context(), target, ledgerOperator, "incident")
				require.NoError(t, err)
				assert.True(t, changed)
			}), "cancelled. "+says)
			b.ask(ledgerOps, "alice", "/pause")
			assert.Contains(t, b.ask(ledgerOps, "alice", "/resume"), "cannot lift a wider one. "+says)
			assert.Contains(t, b.ask(ledgerOps, "alice", "hello"), says)

			changed, err := b.pauses.Resume(t.Context(), target, ledgerOperator)
			require.NoError(t, err)
			assert.True(t, changed)
			assert.Equal(t, "done", b.ask(ledgerOps, "alice", "hello"))
			assert.Len(t, b.rows(governor.AuditFilter{Member: ledgerOperator.ID}), 2)
		})
	}
}

func TestProactiveTurnsObeyAPauseAndAreAudited(t *testing.T) {
	ledgerTest(t, governor.BudgetConfig{}, func(t *testing.T, b *ledgerBed) {
		b.ask(ledgerOps, "alice", "/pause")
		err := b.Channel.CheckProactive(context.Background(), channelbase.ProactiveTurn{Chat: ledgerOps, Prompt: "report"})
		assert.ErrorContains(t, err, "paused: ")
		for _, origin := range []channelbase.Origin{channelbase.OriginJob, channelbase.OriginWebhook, channelbase.OriginUpkeep} {
			assert.Empty(t, b.posts(ledgerOps, func() {
				outcome := b.dispatch(origin, "source", "report")
				assert.Equal(t, channelbase.StateDeclined, outcome.State)
				assert.Equal(t, governor.ReasonPaused, b.rows(governor.AuditFilter{Turn: outcome.Turn})[0].Reason)
			}))
		}
		assert.Empty(t, b.Agent.Turns())
	})
}

func TestAPauseFromAnotherProcessStopsTheNextTool(t *testing.T) {
	ledgerTest(t, governor.BudgetConfig{}, func(t *testing.T, b *ledgerBed) {
		_, _, detached := ledgerFeatures(t, &channelbase.Config{Store: b.Config.Store}, governor.BudgetConfig{})
		_, err := detached.Pause(t.Context(), governor.PauseTarget{Chat: ledgerOps.ID}, ledgerOperator, "")
		assert.ErrorContains(t, err, "needs its channel")
		_, err = detached.Pause(t.Context(), governor.PauseTarget{Channel: "other"}, ledgerOperator, "")
		require.NoError(t, err)

		b.ask(ledgerOps, "bob", "wait run deploy wait")
		target := governor.PauseTarget{Channel: "test", Chat: ledgerOps.ID}
		_, err = detached.Pause(t.Context(), target, ledgerOperator, "incident")
		require.NoError(t, err)
		assert.Contains(t, b.posts(ledgerOps, func() { time.Sleep(time.Minute) }), "cancelled. This room is paused")
		assert.Empty(t, b.rows(governor.AuditFilter{Kind: channelbase.EventToolCalled}))
		assert.Len(t, b.rows(governor.AuditFilter{Kind: governor.EventPaused}), 2)

		covering, err := b.pauses.Covering(t.Context(), target)
		require.NoError(t, err)
		require.Len(t, covering, 1)
		assert.Equal(t, "incident", covering[0].Note)
		all, err := b.pauses.List(t.Context())
		require.NoError(t, err)
		assert.Len(t, all, 2)
	}, ledgerAllowTools)
}
