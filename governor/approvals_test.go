package governor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/governor"
)

func TestApprovalWaitsForAVoteFromItsOwnRoom(t *testing.T) {
	approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
		assert.Equal(t, "**Request A1** from Alice (`alice`) needs approval:\n\n`run_shell_command`\n\n```\nrm -rf build\n```\n\n"+
			"Send `/approve A1` or `/deny A1`. It takes an operator.\nNo answer within 5 min is a denial.", r.tell(approvalOps, "alice", "$ rm -rf build"))
		assert.Contains(t, r.tell(approvalOther, "bob", "/approve"), "Nothing is waiting")
		assert.Equal(t, "There is no request A1 here.", r.tell(approvalOther, "bob", "/approve A1"))
		assert.Empty(t, r.commands())

		assert.Equal(t, "A1: approved by Bob.\ndone", r.tell(approvalOps, "bob", "/approve"))
		assert.Equal(t, []string{"rm -rf build"}, r.commands())
		votes, decided := r.eventsOf(governor.EventApprovalVoted), r.eventsOf(channelbase.EventDecided)
		require.Len(t, votes, 1)
		require.Len(t, decided, 1)
		assert.EqualValues(t, "bob", votes[0].Member.ID)
		assert.Equal(t, decided[0].TurnID, votes[0].TurnID)
		assert.EqualValues(t, "alice", decided[0].Member.ID)
		assert.EqualValues(t, "bob", decided[0].Decision.By.ID)
	})
}
