package governor

import (
	"errors"

	"qtag/channelbase"
)

// CheckCommandPattern says what is wrong with a command pattern.
func CheckCommandPattern(string) error { return errors.New("command patterns are not supported") }

func (ApprovalRule) check() error { return errors.New("action: rules are not supported") }

// ruleOn decides a call without a vote, or else returns the policy to ask under.
func ruleOn(_ *channelbase.RunningTurn, request channelbase.PermissionRequest, settings ApprovalSettings) (channelbase.Decision, ApprovalPolicy) {
	if request.Routine && len(request.Questions) == 0 {
		return channelbase.Decision{}, ""
	}
	return channelbase.Decision{}, settings.policy()
}
