package governor

import (
	"context"
	"errors"

	"qtag/channelbase"
	"qtag/store"
)

// Waiting lists the open requests of every room, oldest first.
func (a *Approvals) Waiting(ctx context.Context) ([]ApprovalRequest, error) {
	rows, err := store.All(a.db.Read(ctx), scanApproval, `SELECT id, closed_at, reason, body, detail FROM qtag_approvals WHERE closed_at = 0 ORDER BY id`)
	waiting := []ApprovalRequest{}
	for _, r := range rows {
		if r.outcome(a.clock.Now()) == "" {
			waiting = append(waiting, r.ApprovalRequest)
		}
	}
	return waiting, err
}

// Approve lets a request run, under any policy and whatever its quorum: it is
// for whoever runs the gateway, who could change the policy anyway. by goes on
// record. A request that is unknown or over gives a [*channelbase.Refusal], with
// [ReasonNoSuchRequest] or [ReasonRequestClosed].
func (a *Approvals) Approve(ctx context.Context, id ApprovalID, by channelbase.Member) error {
	return a.voteLocally(ctx, id, ApprovalVote{By: by, Choice: ReasonApproved})
}

// Deny is the opposite of [Approvals.Approve]. It also declines a question.
func (a *Approvals) Deny(ctx context.Context, id ApprovalID, by channelbase.Member) error {
	return a.voteLocally(ctx, id, ApprovalVote{By: by, Choice: ReasonDenied})
}

// Answer is [Approvals.Approve] for a question, which it answers as /answer would.
func (a *Approvals) Answer(ctx context.Context, id ApprovalID, by channelbase.Member, answer string) error {
	return a.voteLocally(ctx, id, ApprovalVote{By: by, Choice: ReasonAnswered, Answer: answer})
}

func (a *Approvals) voteLocally(ctx context.Context, id ApprovalID, vote ApprovalVote) error {
	if vote.By == (channelbase.Member{}) {
		return errors.New("a vote needs the id or the name of who cast it")
	}
	vote.Local = true
	return a.db.Insist(ctx, func(tx *store.Tx) error {
		r, err := loadApproval(tx, id)
		if err != nil {
			return err
		}
		return a.count(tx, a.relay.channel(r.Room.Channel), r, vote)
	})
}
