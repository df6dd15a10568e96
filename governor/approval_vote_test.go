package governor_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/governor"
	"qtag/router"
)

var voteTrio = []channelbase.UserID{"alice", "bob", "carol"}

func TestVotesAreReadAsPeopleTypeThem(t *testing.T) {
	for want, votes := range map[channelbase.Reason][]string{
		governor.ReasonApproved: {" /APPROVE ", "／ａｐｐｒｏｖｅ　Ａ１", "/approve.", "/approve 1", "/approve #a1", "/approve [A1] looks fine", "/批准", "/同意 A1，没问题"},
		governor.ReasonDenied:   {"/deny", "/deny A1", "/deny too risky", "/reject", "/拒绝。", "/不同意：太危险"},
		"":                      {"/approve always", "/approve A2", "/approve -1", "/approve 99999999999999999999", "/answer yes"},
	} {
		for _, vote := range votes {
			approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
				r.tell(approvalOps, "alice", "$ make")
				assert.NotEmpty(t, r.tell(approvalOps, "bob", vote), vote)
				assert.Equal(t, want, append(r.reasons(), "")[0], vote)
			})
		}
	}
}

func TestVotePolicies(t *testing.T) {
	type vote struct {
		by          channelbase.UserID
		text, reply string
	}
	for name, test := range map[string]struct {
		settings governor.ApprovalSettings
		votes    []vote
		want     channelbase.Reason
	}{
		"first responder": {governor.ApprovalSettings{}, []vote{
			{"bob", "/approve", "Only an operator"}, {"bob", "/deny", "Only an operator"}, {"", "/approve", "Only an operator"}, {"dave", "/approve", "approved by Dave"},
		}, governor.ReasonApproved},
		"designated": {governor.ApprovalSettings{Policy: governor.PolicyDesignated, Approvers: voteTrio}, []vote{
			{"dave", "/approve", "Only the listed approvers"}, {"carol", "/approve", "approved by Carol"},
		}, governor.ReasonApproved},
		"majority": {governor.ApprovalSettings{Policy: governor.PolicyConsensus, Approvers: voteTrio}, []vote{
			{"bob", "/approve", "1 of 2"}, {"bob", "/approve A1", "already"}, {"dave", "/approve", "Only the listed"}, {"alice", "/approve", "approved by Bob, Alice"},
		}, governor.ReasonApproved},
		"one denial": {governor.ApprovalSettings{Policy: governor.PolicyConsensus, Approvers: voteTrio, Quorum: 3}, []vote{
			{"bob", "/approve", "1 of 3"}, {"carol", "/approve", "2 of 3"}, {"bob", "/deny", "denied by Bob"}, {"alice", "/approve A1", "over already"},
		}, governor.ReasonDenied},
		"no self-approval": {governor.ApprovalSettings{Policy: governor.PolicyDesignated, Approvers: voteTrio, SelfApproval: new(false)}, []vote{
			{"alice", "/approve", "someone else"}, {"alice", "/deny", "denied by Alice"},
		}, governor.ReasonDenied},
		"local only": {governor.ApprovalSettings{Policy: governor.PolicyLocalOnly}, []vote{
			{"dave", "/approve", "`qtag approve A1`"}, {"dave", "/deny", "`qtag deny A1`"},
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			approvalTest(t, test.settings, func(t *testing.T, r *approvalRig) {
				r.tell(approvalOps, "alice", "$ make")
				for _, vote := range test.votes {
					assert.Contains(t, r.tell(approvalOps, vote.by, vote.text), vote.reply)
				}
				assert.Equal(t, test.want, append(r.reasons(), "")[0])
			}, approvalAdmins("dave"))
		})
	}
}

func TestVotersWhoseMessagesWereMergedHaveAllAsked(t *testing.T) {
	collect := func(config *channelbase.Config) {
		rules := config.Policy.(channelbase.Rules)
		rules.Defaults.DispatchMode = channelbase.DispatchCollect
		config.Policy = rules
	}
	approvalTest(t, governor.ApprovalSettings{SelfApproval: new(false)}, func(t *testing.T, r *approvalRig) {
		r.tell(approvalOps, "carol", "$ first")
		r.tell(approvalOps, "alice", "$ make")
		r.tell(approvalOps, "bob", "yes, do")
		assert.Contains(t, r.tell(approvalOps, "bob", "/approve"), "from Alice (`alice`), Bob (`bob`)")
		assert.Contains(t, r.tell(approvalOps, "bob", "/approve A2"), "someone else")
		assert.ErrorContains(t, r.approvals.Approve(t.Context(), 2, channelbase.Member{ID: "alice"}), "someone else")
		r.tell(approvalOps, "carol", "/approve A2")
		assert.Equal(t, []string{"first", "make"}, r.commands())
	}, collect)
}

func TestVoteIsNotAskedForWhereNobodyMayGiveIt(t *testing.T) {
	direct := channeltest.Direct("bob")
	for name, test := range map[string]struct {
		settings governor.ApprovalSettings
		chat     channelbase.Chat
		sender   channelbase.UserID
		want     string
	}{
		"a member's direct chat": {governor.ApprovalSettings{}, direct, "bob", "nobody here is an operator"},
		"the only operator asks": {governor.ApprovalSettings{SelfApproval: new(false)}, approvalOps, "alice", "other than whoever asked"},
		"a quorum in a direct chat": {
			governor.ApprovalSettings{Policy: governor.PolicyConsensus, Approvers: voteTrio}, direct, "bob", "2 of the listed approvers",
		},
		"a quorum that needs the asker": {
			governor.ApprovalSettings{Policy: governor.PolicyConsensus, Approvers: voteTrio, Quorum: 3, SelfApproval: new(false)},
			approvalOps, "bob", "other than whoever asked",
		},
	} {
		t.Run(name, func(t *testing.T) {
			approvalTest(t, test.settings, func(t *testing.T, r *approvalRig) {
				r.tell(approvalOps, "bob", "hello")
				assert.Contains(t, r.tell(test.chat, test.sender, "$ make"), test.want)
				assert.Equal(t, []channelbase.Reason{channelbase.ReasonNoApprover}, r.reasons())
			}, approvalAdmins("alice"))
		})
	}
}

func TestVoteWithNoIDNeedsOneOpenRequest(t *testing.T) {
	private := func(config *channelbase.Config) { config.Scope = router.ScopeUser }
	approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
		r.tell(approvalOps, "alice", "$ make")
		r.tell(approvalOps, "bob", "$ rm -rf build")
		assert.Contains(t, r.tell(approvalOps, "carol", "/approve"), "Name one:\n- `/approve A1`: `make`\n- `/approve A2`: `rm -rf build`")
		r.tell(approvalOps, "dave", "/approve A1")
		assert.Contains(t, r.tell(approvalOps, "carol", "/approve"), "A2: approved by Carol")
		assert.Equal(t, []string{"make", "rm -rf build"}, r.commands())
	}, private)
}

func TestVoteWithNoIDMustBeMeantForTheOpenRequest(t *testing.T) {
	// Bob approves A1 at time zero, by a clock that is ahead by skew, and A2 is shown a second later.
	for name, test := range map[string]struct {
		by                channelbase.UserID
		wait, typed, skew time.Duration
		quote             string
		counts            bool
	}{
		"the same voter goes on":     {by: "bob", wait: 2 * time.Second, typed: 2 * time.Second, counts: true},
		"the same vote twice":        {by: "bob", wait: 2 * time.Second, typed: 300 * time.Millisecond},
		"twice, by a clock ahead":    {by: "bob", wait: 2 * time.Second, typed: 300 * time.Millisecond, skew: 2 * time.Second},
		"a colleague goes on":        {by: "carol", wait: 2 * time.Second, typed: 2 * time.Second, counts: true},
		"by a clock behind":          {by: "carol", wait: 2 * time.Second, typed: 2 * time.Second, skew: -2 * time.Second, counts: true},
		"a colleague's, for A1 too":  {by: "carol", wait: 2 * time.Second, typed: 300 * time.Millisecond},
		"one that was held up":       {by: "carol", wait: time.Minute, typed: -time.Second},
		"another voter, later":       {by: "carol", wait: time.Minute, typed: time.Minute, counts: true},
		"a reply to the earlier one": {by: "carol", wait: time.Minute, typed: time.Minute, quote: "**Request A1** from"},
		"a reply to this one":        {by: "carol", wait: time.Minute, typed: time.Minute, quote: "Request A2 from", counts: true},
	} {
		t.Run(name, func(t *testing.T) {
			approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
				r.tell(approvalOps, "alice", "$ make\n$ rm -rf build")
				time.Sleep(20 * time.Second)
				r.Platform.FailSends(func(channelbase.Outgoing) error { time.Sleep(500 * time.Millisecond); return nil })
				first, second := r.Message(approvalOps, "bob", "/approve"), r.Message(approvalOps, test.by, "/approve")
				first.SentAt, second.SentAt = time.Now().Add(test.skew), time.Now().Add(test.skew+test.typed)
				second.Quote = &channelbase.Quote{Text: test.quote}
				r.Deliver(first)
				time.Sleep(test.wait)
				r.Deliver(second)
				assert.Equal(t, test.counts, len(r.commands()) == 2)
			})
		})
	}
}

func TestVoteTypedBeforeTheRequestDoesNotCount(t *testing.T) {
	for early, counts := range map[time.Duration]bool{2 * time.Second: true, 5 * time.Second: false} {
		approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
			r.Ask(approvalOps, "alice", "$ make")
			vote := r.Message(approvalOps, "bob", "/approve") // perhaps before the delivery is stored
			vote.SentAt = time.Now().Add(-early)
			r.Deliver(vote)
			assert.Equal(t, counts, len(r.commands()) == 1)
		})
	}
}

func TestVoteThatRacesTheTimeoutDecidesOnce(t *testing.T) {
	for _, offset := range []time.Duration{-time.Nanosecond, 0, time.Nanosecond} {
		approvalTest(t, governor.ApprovalSettings{Timeout: governor.ApprovalTimeout(30 * time.Second)}, func(t *testing.T, r *approvalRig) {
			r.tell(approvalOps, "alice", "$ make")
			time.Sleep(30*time.Second + offset)
			errs := make(chan error)
			for range 8 {
				go func() { errs <- r.approvals.Approve(t.Context(), 1, approvalRoot) }()
			}
			counted := 0
			for range 8 {
				if <-errs == nil {
					counted++
				}
			}
			assert.Equal(t, offset < 0, counted == 1)
			assert.Len(t, r.commands(), counted)
			assert.Len(t, r.eventsOf(governor.EventApprovalVoted), counted)
			assert.Len(t, r.reasons(), 1)
		})
	}
}

func TestVoteThatCannotBeRecordedHasNoEffect(t *testing.T) {
	approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
		r.tell(approvalOps, "alice", "$ make")
		r.locked(func() { r.broken = governor.EventApprovalVoted })
		assert.Contains(t, r.tell(approvalOps, "bob", "/approve"), "failed")
		assert.ErrorContains(t, r.approvals.Approve(t.Context(), 1, approvalRoot), "cannot record")
		assert.Empty(t, r.commands())
		r.locked(func() { r.broken = "" })
		assert.Contains(t, r.tell(approvalOps, "bob", "/approve"), "approved by Bob")
	})
}

func TestVoteByTheOperator(t *testing.T) {
	approvalTest(t, governor.ApprovalSettings{Policy: governor.PolicyConsensus, Approvers: voteTrio}, func(t *testing.T, r *approvalRig) {
		r.tell(approvalOps, "alice", "$ make\n$ make install")
		assert.ErrorContains(t, r.approvals.Approve(t.Context(), 9, approvalRoot), string(governor.ReasonNoSuchRequest))
		assert.ErrorContains(t, r.approvals.Approve(t.Context(), 1, channelbase.Member{}), "who cast it")
		require.NoError(t, r.approvals.Approve(t.Context(), 1, approvalRoot))
		synctest.Wait()
		assert.Contains(t, r.postsAfter(approvalOps, func() { require.NoError(t, r.approvals.Deny(t.Context(), 2, approvalRoot)) }), "A2: denied by root.")
		assert.Equal(t, []string{"make"}, r.commands())
		assert.Equal(t, approvalRoot, r.eventsOf(governor.EventApprovalVoted)[1].Member)
		waiting, err := r.approvals.Waiting(t.Context())
		require.NoError(t, err)
		assert.Empty(t, waiting)
	})
}

func TestVoteTypedAsARequestTimedOutIsNotForTheNext(t *testing.T) {
	approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
		r.tell(approvalOps, "alice", "$ make")
		r.tell(approvalOps, "alice", "$ rm -rf build")
		time.Sleep(5*time.Minute - 2*time.Second)
		late := r.Message(approvalOps, "bob", "/approve")
		late.SentAt = time.Now()
		time.Sleep(2 * time.Second)
		assert.Contains(t, r.postsAfter(approvalOps, func() { r.Deliver(late) }), "earlier request")
		assert.Contains(t, r.tell(approvalOps, "bob", "/approve"), "A2: approved by Bob")
	})
}

func TestVoteThatIsRefusedIsOnRecord(t *testing.T) {
	approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
		r.tell(approvalOps, "alice", "$ make")
		r.tell(approvalOps, "bob", "/approve")
		refused := r.eventsOf(channelbase.EventCommand)
		require.Len(t, refused, 1)
		assert.Equal(t, []any{channelbase.UserID("bob"), governor.ReasonNotApprover, "approve"}, []any{refused[0].Member.ID, refused[0].Reason, refused[0].Detail})
	}, approvalAdmins("alice"))
}
