package governor

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"qtag/channelbase"
	"qtag/internal/markdown"
	"qtag/store"
)

const (
	// voteSkew is how far the platform's clock may be from ours.
	voteSkew = 3 * time.Second
	// voteGlimpse is how long before the platform confirms a request it may have been seen.
	voteGlimpse = 250 * time.Millisecond
)

func (a *Approvals) commands() []channelbase.Command {
	return []channelbase.Command{
		{Name: "approve", Aliases: []string{"批准", "同意", "允许", "通过"}, Usage: "[id]", Help: approvalSay.helpApprove, Repeatable: true, Run: a.approveCommand},
		{Name: "deny", Aliases: []string{"reject", "拒绝", "驳回", "不同意"}, Usage: "[id]", Help: approvalSay.helpDeny, Repeatable: true, Run: a.denyCommand},
		{Name: "answer", Aliases: []string{"回答", "答复"}, Usage: "[id] <answer>", Help: approvalSay.helpAnswer, Repeatable: true, Run: a.answerCommand},
	}
}

// cutApprovalID splits an id from the remark after it. Chinese puts no space there.
func cutApprovalID(args string) (id ApprovalID, rest string) {
	end := strings.IndexFunc(args+" ", func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",:，：。", r) })
	if id, ok := ParseApprovalID(args[:end]); ok {
		return id, strings.TrimSpace(strings.TrimLeft(args[end:], ",:，：。"))
	}
	return 0, args
}

func (a *Approvals) approveCommand(ctx context.Context, call *channelbase.Invocation) error {
	id, rest := cutApprovalID(call.Args)
	if id == 0 && rest != "" { // "always", say, or a mistyped id
		return voteRefusal(ReasonVoteUnclear, approvalSay.notAnID.With(markdown.Code(markdown.Excerpt(rest, 40)), call.Channel().CommandName("approve")))
	}
	return a.voteInChat(ctx, call, "approve", id, ApprovalVote{Choice: ReasonApproved})
}

func (a *Approvals) denyCommand(ctx context.Context, call *channelbase.Invocation) error {
	id, _ := cutApprovalID(call.Args)
	return a.voteInChat(ctx, call, "deny", id, ApprovalVote{Choice: ReasonDenied})
}

// voteInChat counts a command's vote. With no id it goes to the room's one open request.
func (a *Approvals) voteInChat(ctx context.Context, call *channelbase.Invocation, command string, id ApprovalID, vote ApprovalVote) error {
	vote.By, vote.SentAt = call.Sender, call.SentAt
	if err := a.awaitShown(ctx, call, id); err != nil {
		return err
	}
	return call.Commit(ctx, func(tx *store.Tx) (channelbase.Text, error) {
		r, err := a.target(tx, call, command, id)
		if err == nil {
			err = r.checkVoter(call, a.settings(call.Room))
		}
		if err == nil {
			err = a.count(tx, call.Channel(), r, vote)
		}
		switch {
		case err != nil:
			return channelbase.Text{}, err
		case r.reason == "":
			return approvalSay.counted.With(r.ID, len(r.Votes), r.Needed), nil
		}
		return approvalSay.outcome.With(r.ID, r.describeOutcome(r.reason, approvalMarkdownName)), nil
	})
}

// awaitShown lets a delivery finish: people see a request a moment before the
// platform confirms that it has taken it.
func (a *Approvals) awaitShown(ctx context.Context, call *channelbase.Invocation, id ApprovalID) error {
	limit := a.clock.Now().Add(voteSkew)
	open, err := a.openIn(a.db.Read(ctx), call.Room)
	i := slices.IndexFunc(open, func(r *approvalRow) bool { return r.ID == id || id == 0 && len(open) == 1 })
	if i < 0 || !open[i].ShownAt.IsZero() {
		return err
	}
	return a.until(ctx, open[i].ID, func(r *approvalRow) time.Time {
		if r.ShownAt.IsZero() {
			return limit
		}
		return r.ShownAt
	})
}

func (a *Approvals) openIn(reader store.Reader, room channelbase.Room) ([]*approvalRow, error) {
	rows, err := store.All(reader, scanApproval, selectApprovals+`channel = $1 AND chat = $2 AND closed_at = 0 ORDER BY id`, room.Channel, room.ID)
	return slices.DeleteFunc(rows, func(r *approvalRow) bool { return r.outcome(a.clock.Now()) != "" }), err
}

// findApprovalIn looks a request up for a room, to which other rooms' do not exist.
func findApprovalIn(reader store.Reader, room channelbase.Room, id ApprovalID) (*approvalRow, bool, error) {
	return store.One(reader, scanApproval, selectApprovals+`id = $1 AND channel = $2 AND chat = $3`, int64(id), room.Channel, room.ID)
}

func (a *Approvals) target(tx *store.Tx, call *channelbase.Invocation, command string, id ApprovalID) (*approvalRow, error) {
	if id != 0 {
		r, found, err := findApprovalIn(tx, call.Room, id)
		if err == nil && !found {
			err = voteRefusal(ReasonNoSuchRequest, approvalSay.unknown.With(id))
		}
		return r, err
	}
	open, err := a.openIn(tx, call.Room)
	if err != nil {
		return nil, err
	}
	if len(open) == 0 {
		return nil, voteRefusal(ReasonNoSuchRequest, approvalSay.nothingOpen)
	}
	why := approvalSay.several
	if len(open) == 1 {
		if meant, err := meantByVote(tx, call, open[0]); meant || err != nil {
			return open[0], err
		}
		why = approvalSay.maybeAnother
	}
	const listed = 10
	lines := []channelbase.Text{why}
	for _, r := range open[:min(len(open), listed)] {
		lines = append(lines, approvalSay.choice.With(call.Channel().CommandName(command), r.ID, markdown.Code(r.Summary)))
	}
	return nil, voteRefusal(ReasonVoteUnclear, channelbase.Lines(lines...))
}

var quotedApprovalID = regexp.MustCompile(`^\W*(?:Request|Question|请求|问题) (A\d+)`)

// meantByVote reports whether a vote with no id can only be for r, its room's
// one open request, rather than for one that was there when it was typed.
func meantByVote(tx *store.Tx, call *channelbase.Invocation, r *approvalRow) (bool, error) {
	if r.ShownAt.IsZero() || call.SentAt.Before(r.ShownAt.Add(-voteSkew)) {
		return false, nil
	}
	if call.Quote != nil {
		if quoted := quotedApprovalID.FindStringSubmatch(call.Quote.Text); quoted != nil && quoted[1] != r.ID.String() {
			return false, nil
		}
	}
	// The allowance for skew must not pass a vote on from a request that has just ended.
	recent, err := store.All(tx, scanApproval, selectApprovals+`channel = $1 AND chat = $2 AND closed_at > $3`,
		r.Room.Channel, r.Room.ID, store.Millis(r.ShownAt.Add(-2*voteSkew)))
	return !slices.ContainsFunc(recent, func(ended *approvalRow) bool { return ended.claims(call.SentAt, r) }) && err == nil, err
}

// claims reports whether a vote, dated by the platform, was typed for this ended
// request rather than for the open one.
func (r *approvalRow) claims(sentAt time.Time, open *approvalRow) bool {
	if len(r.Votes) == 0 || r.lastVote().Local {
		return sentAt.Before(r.closedAt)
	}
	// The gap between two votes does not depend on any skew, so it gives the latest
	// that this one can have been typed, by our own clock.
	typedBy := r.lastVote().At.Add(sentAt.Sub(r.lastVote().SentAt))
	return typedBy.Before(open.ShownAt.Add(-voteGlimpse))
}

func (r *approvalRow) checkVoter(call *channelbase.Invocation, settings ApprovalSettings) error {
	may, why := settings.hasVote(r.Policy, call.Sender.ID, call.Role), approvalSay.notOperator
	switch {
	case r.Question != nil: // an answer grants nothing, and those who asked know it best
		may, why = may || r.askedBy(call.Sender.ID) || call.Role >= channelbase.RoleOperator, approvalSay.notYourQuestion
	case r.Policy == PolicyLocalOnly:
		why = approvalSay.howLocally
	case r.Policy.listsApprovers():
		why = approvalSay.notApprover
	}
	if !may {
		return voteRefusal(ReasonNotApprover, why.With(r.ID))
	}
	return nil
}
