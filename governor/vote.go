package governor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"qtag/channelbase"
	"qtag/store"
)

func voteRefusal(reason channelbase.Reason, text channelbase.Text) error {
	return &channelbase.Refusal{Reason: reason, Text: text}
}

// count adds a vote to a request, with its event, and closes the request if that
// decides it. The voter's right to vote has been checked.
func (a *Approvals) count(tx *store.Tx, channel *channelbase.ChannelBase, r *approvalRow, vote ApprovalVote) (err error) {
	vote.At = a.clock.Now()
	if err := r.checkVote(vote); err != nil {
		return err
	}
	if vote.Choice == ReasonAnswered {
		if vote.Answer, err = readAnswer(*r.Question, vote.Answer); err != nil {
			return err
		}
	}
	r.Votes = append(r.Votes, vote)
	if vote.Choice != ReasonApproved || vote.Local || len(r.Votes) >= r.Needed {
		r.reason = vote.Choice
	}
	if r.Unreported = channel == nil; !r.Unreported {
		if err := channel.Emit(tx, r.voteEvent()); err != nil {
			return err
		}
	}
	return a.save(tx, r)
}

func (r *approvalRow) checkVote(vote ApprovalVote) error {
	_, voted := r.voteOf(vote.By.ID)
	switch outcome := r.outcome(vote.At); {
	case outcome != "":
		return voteRefusal(ReasonRequestClosed, approvalSay.closed.With(r.ID, r.describeOutcome(outcome, approvalMarkdownName)))
	case vote.Choice == ReasonAnswered && r.Question == nil:
		return voteRefusal(ReasonVoteUnclear, approvalSay.notAQuestion.With(r.ID))
	case vote.Choice != ReasonApproved: // someone who approved may still think better of it
		return nil
	case r.Question != nil:
		return voteRefusal(ReasonVoteUnclear, approvalSay.needsAnswer.With(r.ID))
	case !r.SelfApproval && r.askedBy(vote.By.ID):
		return voteRefusal(ReasonSelfApproval, approvalSay.selfApproval.With(r.ID))
	case vote.Local:
		return nil
	case r.TooLong:
		return voteRefusal(ReasonVoteBlind, approvalSay.blind.With(r.ID))
	case r.ShownAt.IsZero():
		return voteRefusal(ReasonVoteBlind, approvalSay.notShown.With(r.ID))
	case voted:
		return voteRefusal(ReasonVotedAlready, approvalSay.votedAlready.With(r.ID, len(r.Votes), r.Needed))
	}
	return nil
}

func (r *approvalRow) voteEvent() channelbase.Event {
	vote, where := r.lastVote(), "in chat"
	if vote.Local {
		where = "locally"
	}
	return channelbase.Event{
		Kind: EventApprovalVoted, Room: r.Room, Member: vote.By, TurnID: r.Turn, Reason: vote.Choice,
		Detail: fmt.Sprintf("%s %s %s, for %q: %s", r.ID, vote.Choice, where, r.Askers[0].ID, r.Summary),
	}
}

// whyNoVoters explains why a room could never approve a request, if it could not.
func whyNoVoters(ctx context.Context, turn *channelbase.RunningTurn, policy ApprovalPolicy, settings ApprovalSettings) (channelbase.Text, error) {
	chat, candidates := turn.Room.Chat, settings.Approvers
	switch {
	case policy == PolicyLocalOnly:
		return channelbase.Text{}, nil
	case !chat.IsGroup() && chat.Peer != "":
		candidates = []channelbase.UserID{chat.Peer}
	case !chat.IsGroup():
		candidates = []channelbase.UserID{turn.Requester().ID}
	case policy == PolicyFirstResponder:
		room := turn.Channel().Settings(chat)
		if candidates = slices.Concat(room.Admins, room.AllowedUsers); len(candidates) == 0 {
			return channelbase.Text{}, nil // any member may, and a group's members cannot be listed
		}
	}
	needed, askers, why := settings.needed(policy), turn.Senders(), approvalSay.noOperator
	if policy.listsApprovers() {
		why = approvalSay.tooFewApprovers.With(needed)
	}
	for _, candidate := range candidates {
		switch may, err := hasVoteNow(ctx, turn.Channel(), chat, candidate, policy, settings); {
		case err != nil:
			return channelbase.Text{}, err
		case !may:
		case !settings.allowsSelf() && slices.ContainsFunc(askers, func(m channelbase.Member) bool { return m.ID == candidate }):
			why = approvalSay.onlyTheAsker
		case needed == 1:
			return channelbase.Text{}, nil
		default:
			needed--
		}
	}
	return why, nil
}

func hasVoteNow(ctx context.Context, channel *channelbase.ChannelBase, chat channelbase.Chat, member channelbase.UserID,
	policy ApprovalPolicy, settings ApprovalSettings,
) (bool, error) {
	access, err := channel.Access(ctx, chat, member)
	return err == nil && access.Refused() == "" && settings.hasVote(policy, member, access.Role), err
}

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
		return a.count(tx, a.channel(r.Room.Channel), r, vote)
	})
}
