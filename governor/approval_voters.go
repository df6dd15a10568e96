package governor

import (
	"context"
	"slices"

	"qtag/channelbase"
)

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
