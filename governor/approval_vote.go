package governor

import (
	"fmt"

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
