package channelbase

import "time"

// Reason is a stable code for why something was refused, dropped or failed.
// Features and hosts add their own.
type Reason string

// Why a message did not become a turn.
const (
	ReasonGroupsDisabled   Reason = "groups_disabled"
	ReasonNotAllowlisted   Reason = "not_allowlisted"
	ReasonDMDisabled       Reason = "dm_disabled"
	ReasonMentionRequired  Reason = "mention_required"
	ReasonSenderNotAllowed Reason = "sender_not_allowed"
	// ReasonStranger is a direct message from someone seen in no admitted group.
	ReasonStranger        Reason = "not_in_admitted_group"
	ReasonPairingRequired Reason = "pairing_required"
	// ReasonRemoved is a chat that the bot has been taken out of.
	ReasonRemoved     Reason = "bot_removed"
	ReasonNoChatID    Reason = "no_chat_id"
	ReasonUnreadable  Reason = "unreadable"
	ReasonEmpty       Reason = "empty"
	ReasonTooLarge    Reason = "too_large"
	ReasonQueueFull   Reason = "queue_full"
	ReasonNotOperator Reason = "not_operator"
)

// Why a turn ended without an answer.
const (
	ReasonCancelled Reason = "cancelled"
	// ReasonSteered is a turn that its sender's next message replaced.
	ReasonSteered  Reason = "steered"
	ReasonTimedOut Reason = "timed_out"
	// ReasonSideEffects is an interrupted turn that was not safe to run again.
	ReasonSideEffects Reason = "side_effects"
	ReasonTooManyRuns Reason = "too_many_runs"
	// ReasonNoReply is a proactive turn whose agent had nothing to post.
	ReasonNoReply    Reason = "no_reply"
	ReasonNoText     Reason = "no_text"
	ReasonToolDenied Reason = "tool_denied"
	ReasonRefusal    Reason = "agent_refused"
	ReasonAgentLimit Reason = "agent_limit"
	ReasonAgentError Reason = "agent_error"
	// ReasonAgentUnusable is an agent that is not installed, say, or has no login.
	ReasonAgentUnusable Reason = "agent_unusable"
	// ReasonError is a fault in qtag, the store or a hook.
	ReasonError Reason = "error"
)

// Why a tool ran or did not, where no hook decided.
const (
	ReasonRoutine     Reason = "routine"
	ReasonPrivatePath Reason = "private_path"
	ReasonNoApprover  Reason = "no_approver"
)

// Why a message was not delivered.
const (
	ReasonPlatformRefused Reason = "platform_refused"
	ReasonExpired         Reason = "expired"
)

// Refusal is an error that is a decision rather than a fault. Hooks, commands
// and tools return one to say no, in words that the room may see.
type Refusal struct {
	Reason Reason
	// Text is markdown. With none, the room is not told.
	Text Text
	// Until is when the refusal will lapse, if that is known.
	Until time.Time
}

func (r *Refusal) Error() string {
	if r.Text.IsZero() {
		return string(r.Reason)
	}
	return string(r.Reason) + ": " + r.Text.EN
}
