package governor_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/governor"
	"qtag/store"
	"qtag/store/postgres"
	"qtag/store/storetest"
)

// governed is one process's governor on a shared PostgreSQL.
type governed struct {
	db        *store.DB
	approvals *governor.Approvals
	pauses    *governor.Pauses
}

func govern(t *testing.T, url string) (g governed) {
	t.Helper()
	var err error
	g.db, err = postgres.Open(t.Context(), postgres.Config{URL: url})
	require.NoError(t, err)
	t.Cleanup(func() { g.db.Close() })
	g.approvals, err = governor.NewApprovals(t.Context(), governor.ApprovalsConfig{Store: g.db})
	require.NoError(t, err)
	g.pauses, err = governor.NewPauses(t.Context(), governor.PauseConfig{Store: g.db})
	require.NoError(t, err)
	return g
}

func (g governed) serve(t *testing.T) *channeltest.Harness {
	t.Helper()
	h := channeltest.Start(t, func(_ *channeltest.Harness, config *channelbase.Config) {
		config.Store, config.Features = g.db, []channelbase.Feature{g.pauses, g.approvals}
	})
	h.Agent.Play(new(approvalRig).script)
	return h
}

func (g governed) waiting(t *testing.T) []governor.ApprovalRequest {
	t.Helper()
	waiting, err := g.approvals.Waiting(t.Context())
	require.NoError(t, err)
	return waiting
}

func TestAVoteInAnotherProcessWakesTheTurn(t *testing.T) {
	url := storetest.PostgresURL(t)
	h := govern(t, url).serve(t)
	assert.Contains(t, h.Ask(approvalOps, "alice", "$ make"), "Request A1")

	other := govern(t, url)
	require.Len(t, other.waiting(t), 1, "another's start voids nothing")
	require.NoError(t, other.approvals.Approve(t.Context(), 1, approvalRoot))
	assert.Equal(t, "done", h.Next(approvalOps))
}

func TestTheRequestOfADeadReplicaIsVoid(t *testing.T) {
	for name, startsLater := range map[string]bool{"at a start": true, "on taking over": false} {
		t.Run(name, func(t *testing.T) {
			url := storetest.PostgresURL(t)
			dead, heir := govern(t, url).serve(t), govern(t, url)
			dead.Ask(approvalOps, "alice", "$ make")
			dead.Crash()
			_, err := heir.db.Exec(t.Context(), `DELETE FROM qtag_replicas`) // as when its lease runs out
			require.NoError(t, err)
			if startsLater {
				assert.Empty(t, govern(t, url).waiting(t))
			}

			assert.Contains(t, heir.serve(t).Next(approvalOps), "Request A2")
			assert.Len(t, heir.waiting(t), 1)
			assert.ErrorContains(t, heir.approvals.Approve(t.Context(), 1, approvalRoot), "A1")
		})
	}
}

func TestAPauseInAnotherProcessCancelsTheRunningTurn(t *testing.T) {
	url, started := storetest.PostgresURL(t), make(chan struct{})
	h := govern(t, url).serve(t)
	h.Agent.Play(func(ctx context.Context, _ *channeltest.Turn) error {
		close(started)
		<-ctx.Done()
		return nil
	})
	message := h.Say(approvalOps, "alice", "work")
	<-started
	_, err := govern(t, url).pauses.Pause(t.Context(), governor.PauseTarget{}, approvalRoot, "")
	require.NoError(t, err)
	h.Next(approvalOps)
	assert.Equal(t, governor.ReasonPaused, h.Record(message).Reason)
}
