package admin

import "qtag/channelbase"

// meanings put reasons in words, with the remedy where an operator has one.
var meanings = map[channelbase.Reason]string{
	channelbase.ReasonGroupsDisabled:   `groupPolicy is "disabled", as it is by default`,
	channelbase.ReasonNotAllowlisted:   "the group's id is not a key of groups",
	channelbase.ReasonDMDisabled:       `dmPolicy is "disabled"`,
	channelbase.ReasonMentionRequired:  "the message did not mention the bot; see requireMention",
	channelbase.ReasonSenderNotAllowed: "the sender is not in allowedUsers; see senderPolicy",
	channelbase.ReasonStranger:         "the sender has not spoken in any admitted group, and is not in allowedUsers",
	channelbase.ReasonPairingRequired:  "a pairing code awaits approval; see qtag pairing list",
	channelbase.ReasonRemoved:          "the bot was removed from the chat",
	channelbase.ReasonNoChatID:         "the platform gave no chat id",
	channelbase.ReasonUnreadable:       "qtag cannot read this kind of message",
	channelbase.ReasonEmpty:            "the message was empty",
	channelbase.ReasonTooLarge:         "the message was over the size limit",
	channelbase.ReasonQueueFull:        "the room's queue was full",
	channelbase.ReasonNotOperator:      "the command needs an operator; see admins",
	channelbase.ReasonCancelled:        "somebody cancelled it",
	channelbase.ReasonSteered:          "the sender's next message replaced it; see dispatchMode",
	channelbase.ReasonTimedOut:         "it ran past turnTimeout",
	channelbase.ReasonSideEffects:      "it was interrupted after starting a tool with side effects; /retry runs it again",
	channelbase.ReasonTooManyRuns:      "it was interrupted three times",
	channelbase.ReasonNoReply:          "the agent had nothing to post",
	channelbase.ReasonNoText:           "the agent ended with no text",
	channelbase.ReasonToolDenied:       "the agent stopped when a tool was denied",
	channelbase.ReasonRefusal:          "the model refused",
	channelbase.ReasonAgentLimit:       "the agent reached a limit of its own",
	channelbase.ReasonAgentError:       "the agent reported an error",
	channelbase.ReasonError:            "a fault in qtag, its store or a hook; the log has more",
}
