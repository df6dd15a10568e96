package governor_test

import (
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/acp"
	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/governor"
	"qtag/internal/qwentest"
)

func TestQwenCodesOwnUsageExhaustsABudget(t *testing.T) {
	command := qwentest.Command(t)
	model := qwentest.NewModel(t, func(qwentest.Request) qwentest.Reply { return qwentest.Say("done") })
	bridge, err := acp.New(acp.Config{Command: command, Env: model.Env(t.TempDir()), Dir: t.TempDir()})
	require.NoError(t, err)
	clock := clockwork.NewFakeClockAt(auditEpoch)
	h := channeltest.Start(t, func(h *channeltest.Harness, config *channelbase.Config) {
		config.Bridge, config.Clock, h.Patience = bridge, clock, 3*time.Minute
		ledgerFeatures(t, config, governor.BudgetConfig{
			Process: &governor.Budget{Unit: governor.UnitUSD, Limit: 0.001}, Timezone: time.UTC, Clock: clock,
			Prices: governor.Prices{qwentest.ModelName: {Input: 1, Output: 10, Cached: new(0.1)}},
		})
	})
	h.Go(bridge.Run)

	assert.Contains(t, h.Ask(ledgerOps, "alice", "first"), "$0.00111 of $0.001")
	assert.Equal(t, "done", h.Next(ledgerOps))
	assert.Contains(t, h.Ask(ledgerOps, "alice", "second"), "used up")
	assert.Len(t, model.Requests(), 1)

	clock.Advance(24 * time.Hour)
	assert.Contains(t, h.Ask(ledgerOps, "alice", "third"), "resets 2027-01-03")
	assert.Equal(t, "done", h.Next(ledgerOps))
}
