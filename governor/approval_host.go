package governor

import (
	"context"
	"slices"

	"qtag/channelbase"
)

// UnderRules holds a feature that is listed ahead of [Approvals] to the rules: its
// Permit hook can deny anything, but allow nothing that a rule denies or asks about.
func (a *Approvals) UnderRules(feature channelbase.Feature) channelbase.Feature {
	return ruledFeature{a, feature}
}

type ruledFeature struct {
	approvals *Approvals
	feature   channelbase.Feature
}

func (f ruledFeature) Attach(channel *channelbase.ChannelBase) channelbase.Hooks {
	hooks := f.feature.Attach(channel)
	permit := hooks.Permit
	if permit == nil {
		return hooks
	}
	hooks.Permit = func(ctx context.Context, turn *channelbase.RunningTurn, request channelbase.PermissionRequest) (channelbase.Decision, error) {
		decision, err := permit(ctx, turn, request)
		if decision.Verdict == channelbase.Allow && slices.ContainsFunc(f.approvals.settings(turn.Room).Rules, newRuleCase(turn, request.Call).stoppedBy) {
			return channelbase.Decision{}, err
		}
		return decision, err
	}
	return hooks
}
