package governor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"qtag/channelbase"
)

// ApprovalSettings say how a room decides on the agent's tools. They are the
// "approval" key of the settings file, and their zero value is the default.
type ApprovalSettings struct {
	// Policy defaults to [PolicyFirstResponder].
	Policy ApprovalPolicy `json:"policy,omitempty"`
	// Approvers vote under [PolicyDesignated] and [PolicyConsensus].
	Approvers []channelbase.UserID `json:"approvers,omitempty"`
	// Quorum is how many approvals a consensus takes. It defaults to a majority
	// of Approvers.
	Quorum int `json:"quorum,omitempty"`
	// SelfApproval, if false, keeps those who asked for a turn from approving its tools.
	SelfApproval *bool `json:"selfApproval,omitempty"`
	// Timeout counts from a request's delivery, and defaults to 5 minutes.
	Timeout ApprovalTimeout `json:"timeout,omitempty"`
	// Unattended is what becomes of a proactive turn's call that no rule allows:
	// [ActionDeny], the default, or [ActionAsk].
	Unattended ApprovalAction `json:"unattended,omitempty"`
	// SafeReads, if false, turns off the built-in rule for ls and git.
	SafeReads *bool `json:"safeReads,omitempty"`
	// Rules have no order: deny beats ask, and ask beats allow.
	Rules []ApprovalRule `json:"rules,omitempty"`
}

// ApprovalPolicy says who decides on a request.
type ApprovalPolicy string

// The policies, from the loosest.
const (
	// PolicyFirstResponder takes the first vote of any operator.
	PolicyFirstResponder ApprovalPolicy = "first-responder"
	// PolicyDesignated takes the first vote of a listed approver.
	PolicyDesignated ApprovalPolicy = "designated"
	// PolicyConsensus takes a quorum of the listed approvers, or one denial.
	PolicyConsensus ApprovalPolicy = "consensus"
	// PolicyLocalOnly takes no vote from chat, only [Approvals.Approve].
	PolicyLocalOnly ApprovalPolicy = "local-only"
)

var approvalPolicies = []ApprovalPolicy{PolicyFirstResponder, PolicyDesignated, PolicyConsensus, PolicyLocalOnly}

func (p ApprovalPolicy) strictness() int { return slices.Index(approvalPolicies, p) }

func (p ApprovalPolicy) listsApprovers() bool { return p == PolicyDesignated || p == PolicyConsensus }

// ApprovalAction is what is done about a call.
type ApprovalAction string

// The actions.
const (
	ActionAllow ApprovalAction = "allow"
	ActionAsk   ApprovalAction = "ask"
	ActionDeny  ApprovalAction = "deny"
)

// ApprovalRule applies to a call that matches all of Tool, Kind and Command
// that it sets.
type ApprovalRule struct {
	// Tool is the agent's name for a tool, in which * stands for anything.
	Tool string               `json:"tool,omitempty"`
	Kind channelbase.ToolKind `json:"kind,omitempty"`
	// Command is a pattern such as "gh pr list *"; see [CheckCommandPattern].
	Command string `json:"command,omitempty"`
	// Action may be left out if Policy is set, and is then [ActionAsk].
	Action ApprovalAction `json:"action,omitempty"`
	// Policy is the one to ask under. It defaults to the room's.
	Policy ApprovalPolicy `json:"policy,omitempty"`
}

// ApprovalTimeout is a duration that is written as in "5m".
type ApprovalTimeout time.Duration

// MarshalText implements [encoding.TextMarshaler].
func (t ApprovalTimeout) MarshalText() ([]byte, error) { return []byte(time.Duration(t).String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *ApprovalTimeout) UnmarshalText(text []byte) error {
	d, err := time.ParseDuration(strings.TrimSpace(string(text)))
	if err != nil {
		return fmt.Errorf(`timeout: %q is not a duration such as "5m"`, text)
	}
	*t = ApprovalTimeout(d)
	return nil
}

// Over fills each setting that is unset from base, as a group's fall back on
// its channel's. An empty list is set.
func (s ApprovalSettings) Over(base ApprovalSettings) ApprovalSettings {
	s.Policy = cmp.Or(s.Policy, base.Policy)
	s.Quorum = cmp.Or(s.Quorum, base.Quorum)
	s.SelfApproval = cmp.Or(s.SelfApproval, base.SelfApproval)
	s.Timeout = cmp.Or(s.Timeout, base.Timeout)
	s.Unattended = cmp.Or(s.Unattended, base.Unattended)
	s.SafeReads = cmp.Or(s.SafeReads, base.SafeReads)
	if s.Approvers == nil {
		s.Approvers = base.Approvers
	}
	if s.Rules == nil {
		s.Rules = base.Rules
	}
	return s
}

// Validate says what is wrong with a room's settings, after any
// [ApprovalSettings.Over]. Each problem starts with its field's JSON name.
func (s ApprovalSettings) Validate() error {
	problems := []error{
		approvalChoice("policy", s.Policy, approvalPolicies...),
		approvalChoice("unattended", s.Unattended, ActionDeny, ActionAsk),
	}
	report := func(format string, args ...any) { problems = append(problems, fmt.Errorf(format, args...)) }
	for i, id := range s.Approvers {
		if strings.TrimSpace(string(id)) != string(id) || id == "" {
			report("approvers[%d]: %q is not a user id", i, id)
		} else if slices.Index(s.Approvers, id) < i {
			report("approvers[%d]: %q is listed twice", i, id)
		}
	}
	listed, consensus := s.Policy.listsApprovers(), s.Policy == PolicyConsensus
	for i, rule := range s.Rules {
		listed, consensus = listed || rule.Policy.listsApprovers(), consensus || rule.Policy == PolicyConsensus
		if err := rule.check(); err != nil {
			report("rules[%d].%w", i, err)
		}
	}
	switch {
	case listed && len(s.Approvers) == 0:
		report("approvers: the designated and consensus policies need at least one")
	case s.Quorum < 0:
		report("quorum: %d is negative", s.Quorum)
	case s.Quorum > len(s.Approvers):
		report("quorum: %d is more than the %d approvers", s.Quorum, len(s.Approvers))
	case s.Policy == "" && (!listed && len(s.Approvers) > 0 || !consensus && s.Quorum > 1):
		report(`policy: approvers and quorum mean nothing under the default, "first-responder"; choose "designated" or "consensus"`)
	}
	if s.Timeout < 0 {
		report("timeout: %s is negative", time.Duration(s.Timeout))
	}
	return errors.Join(problems...)
}

func (s ApprovalSettings) policy() ApprovalPolicy { return cmp.Or(s.Policy, PolicyFirstResponder) }

func (s ApprovalSettings) timeout() time.Duration {
	return cmp.Or(time.Duration(s.Timeout), 5*time.Minute)
}

func (s ApprovalSettings) allowsSelf() bool { return s.SelfApproval == nil || *s.SelfApproval }

// needed is how many approvals a request takes under a policy.
func (s ApprovalSettings) needed(policy ApprovalPolicy) int {
	if policy != PolicyConsensus {
		return 1
	}
	return cmp.Or(s.Quorum, len(s.Approvers)/2+1)
}

// hasVote reports whether an admitted member votes under a policy.
func (s ApprovalSettings) hasVote(policy ApprovalPolicy, member channelbase.UserID, role channelbase.Role) bool {
	if policy.listsApprovers() {
		return slices.Contains(s.Approvers, member)
	}
	return policy == PolicyFirstResponder && role >= channelbase.RoleOperator
}

// approvalChoice accepts the empty value, which stands for the default.
func approvalChoice[T ~string](field string, value T, allowed ...T) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s: %q is not one of %v", field, value, allowed)
}
