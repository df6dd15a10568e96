package governor

import (
	"context"
	"errors"
	"fmt"

	"github.com/jonboulle/clockwork"

	"qtag/channelbase"
	"qtag/store"
)

// The events of approvals. Each has the id of the turn that is waiting, and a
// Detail that starts with the request's id. The channel itself reports the
// outcome, as [channelbase.EventDecided].
const (
	// EventApprovalRequested is attributed to the turn's requester.
	EventApprovalRequested channelbase.EventKind = "approval.requested"
	// EventApprovalVoted is attributed to the voter. Its Reason is
	// [ReasonApproved], [ReasonDenied] or [ReasonAnswered].
	EventApprovalVoted channelbase.EventKind = "approval.voted"
	// EventApprovalVoided is a request that ended with its turn or its process.
	EventApprovalVoided channelbase.EventKind = "approval.voided"
)

// Why a tool ran or did not.
const (
	ReasonApproved    channelbase.Reason = "approved"
	ReasonDenied      channelbase.Reason = "denied"
	ReasonAnswered    channelbase.Reason = "answered"
	ReasonRuleAllows  channelbase.Reason = "rule_allows"
	ReasonRuleDenies  channelbase.Reason = "rule_denies"
	ReasonSafeRead    channelbase.Reason = "safe_read"
	ReasonTurnAllows  channelbase.Reason = "turn_allows"
	ReasonUnattended  channelbase.Reason = "unattended"
	ReasonVoteTimeout channelbase.Reason = "vote_timeout"
	// ReasonNeverShown is a request that could not be delivered.
	ReasonNeverShown channelbase.Reason = "never_shown"
	// ReasonVoid is a request whose turn ended, or whose process did.
	ReasonVoid channelbase.Reason = "void"
)

// Why a vote did not count.
const (
	ReasonNoSuchRequest channelbase.Reason = "no_such_request"
	ReasonRequestClosed channelbase.Reason = "request_closed"
	// ReasonVoteUnclear is a vote or an answer that could mean more than one thing.
	ReasonVoteUnclear channelbase.Reason = "vote_unclear"
	// ReasonVoteBlind is an approval of something that the room has not seen in full.
	ReasonVoteBlind    channelbase.Reason = "vote_blind"
	ReasonNotApprover  channelbase.Reason = "not_approver"
	ReasonSelfApproval channelbase.Reason = "self_approval"
	ReasonVotedAlready channelbase.Reason = "voted_already"
)

// ApprovalsConfig describes [Approvals]. Only Store is required.
type ApprovalsConfig struct {
	// Store is that of the channels.
	Store *store.DB
	// Settings returns a room's settings as they are now. It is called for every
	// tool call, also inside writes, so it must be quick. Settings that do not
	// pass [ApprovalSettings.Validate] fail the turn. Nil gives the defaults.
	Settings func(channelbase.Room) ApprovalSettings
	// Audit records the requests that are voided at a start, when no channel is attached.
	Audit *Audit
	// Clock defaults to the real one.
	Clock clockwork.Clock
}

// Approvals is the [channelbase.Feature] that decides on the agent's tools, by
// rule or by asking the room, and relays the agent's own questions. One serves
// every channel of a process, across reloads.
type Approvals struct {
	db       *store.DB
	settings func(channelbase.Room) ApprovalSettings
	clock    clockwork.Clock
	relay    auditRelay
}

// NewApprovals brings the store's tables up to date, and voids the requests
// that a process which is gone left open.
func NewApprovals(ctx context.Context, config ApprovalsConfig) (*Approvals, error) {
	if config.Store == nil {
		return nil, errors.New("approvals: Store is required")
	}
	a := &Approvals{db: config.Store, settings: config.Settings, clock: config.Clock, relay: auditRelay{audit: config.Audit}}
	if a.settings == nil {
		a.settings = func(channelbase.Room) ApprovalSettings { return ApprovalSettings{} }
	}
	if a.clock == nil {
		a.clock = clockwork.NewRealClock()
	}
	err := a.db.Migrate(ctx, approvalSchema)
	if err == nil {
		err = a.voidOrphans(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("approvals: %w", err)
	}
	return a, nil
}

// Attach implements [channelbase.Feature].
func (a *Approvals) Attach(channel *channelbase.ChannelBase) channelbase.Hooks {
	a.relay.attach(channel)
	hooks := channelbase.Hooks{Commands: a.commands(), Permit: a.permit}
	if a.db.Shared() {
		hooks.Record = a.voidTakenOver
	}
	return hooks
}

func (a *Approvals) permit(ctx context.Context, turn *channelbase.RunningTurn, request channelbase.PermissionRequest) (channelbase.Decision, error) {
	settings := a.settings(turn.Room)
	if err := settings.Validate(); err != nil {
		return channelbase.Decision{}, fmt.Errorf("approval settings: %w", err)
	}
	decision, policy := ruleOn(turn, request, settings)
	switch {
	case policy == "":
		return decision, nil
	// Nothing of upkeep is posted, so it has nobody to ask.
	case !turn.Attended() && (settings.Unattended != ActionAsk || turn.Origin == channelbase.OriginUpkeep):
		return approvalDenial(ReasonUnattended, approvalSay.unattended), nil
	case len(request.Questions) > 0:
		return a.askQuestions(ctx, turn, request, settings)
	}
	if why, err := whyNoVoters(ctx, turn, policy, settings); err != nil || !why.IsZero() {
		return approvalDenial(channelbase.ReasonNoApprover, why), err
	}
	r := newApprovalRow(turn, request.Call, policy, settings)
	r.Detail = describeCall(request.Call, turn.Channel().Mask)
	r.TooLong = !approvalFits(r.Detail, turn.Channel().Capabilities())
	return a.ask(ctx, turn, r, settings)
}

func approvalDenial(reason channelbase.Reason, why channelbase.Text) channelbase.Decision {
	return channelbase.Decision{Verdict: channelbase.Deny, Reason: reason, Why: why}
}

// MayApprove reports whether a member's word alone approves a request of their
// own in a room, which is what it takes to let a job run commands unasked. So it
// is false under a quorum of more than one, and without self-approval.
func (a *Approvals) MayApprove(ctx context.Context, room channelbase.Room, member channelbase.UserID) (bool, error) {
	channel := a.relay.channel(room.Channel)
	if channel == nil {
		return false, fmt.Errorf("approvals are not attached to channel %q", room.Channel)
	}
	settings := a.settings(room)
	if !settings.allowsSelf() || settings.needed(settings.policy()) > 1 {
		return false, nil
	}
	return hasVoteNow(ctx, channel, room.Chat, member, settings.policy(), settings)
}
