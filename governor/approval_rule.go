package governor

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
	"qtag/governor/internal/saferead"
	"qtag/governor/internal/shell"
	"qtag/internal/markdown"
	"qtag/internal/paths"
)

// CheckCommandPattern says what is wrong with the pattern of a rule or of
// [channelbase.ProactiveTurn.Allow]. A pattern is one command, quoted as in a
// shell. A last lone * stands for any further words, and any other * for part of
// one word.
func CheckCommandPattern(pattern string) error {
	_, err := shell.ParsePattern(pattern)
	return err
}

func (r ApprovalRule) check() error {
	switch {
	case r.Tool == "" && r.Kind == "" && r.Command == "":
		return errors.New(`tool: a rule needs a tool, a kind or a command; "*" is every tool`)
	case r.Action == "" && r.Policy == "":
		return errors.New("action: a rule needs an action or a policy")
	case r.Policy != "" && r.action() != ActionAsk:
		return fmt.Errorf("policy: it applies only if the action is %q", ActionAsk)
	case r.Command != "" && r.Kind != "" && r.Kind != channelbase.ToolExecute:
		return fmt.Errorf("kind: a call of kind %q has no command", r.Kind)
	}
	if r.Command != "" {
		if err := CheckCommandPattern(r.Command); err != nil {
			return fmt.Errorf("command: %w", err)
		}
	}
	return cmp.Or(
		approvalChoice("action", r.Action, ActionAllow, ActionAsk, ActionDeny),
		approvalChoice("policy", r.Policy, approvalPolicies...),
		approvalChoice("kind", r.Kind, channelbase.ToolRead, channelbase.ToolSearch, channelbase.ToolThink, channelbase.ToolEdit,
			channelbase.ToolDelete, channelbase.ToolMove, channelbase.ToolExecute, channelbase.ToolFetch, channelbase.ToolOther))
}

func (r ApprovalRule) action() ApprovalAction { return cmp.Or(r.Action, ActionAsk) }

// names reports whether the rule's tool and kind are those of a call.
func (r ApprovalRule) names(call channelbase.ToolCall) bool {
	return (r.Kind == "" || r.Kind == call.Kind) &&
		(r.Tool == "" || shell.Glob(strings.ToLower(strings.TrimSpace(r.Tool)), strings.ToLower(call.Name)))
}

// ruleOn decides a call without a vote, or else returns the policy to ask under.
func ruleOn(turn *channelbase.RunningTurn, request channelbase.PermissionRequest, settings ApprovalSettings) (channelbase.Decision, ApprovalPolicy) {
	c := newRuleCase(turn, request.Call)
	var (
		policy      ApprovalPolicy
		asks, doubt bool
		routine     = request.Routine
	)
	for _, rule := range settings.Rules {
		found := c.find(rule)
		switch {
		case found == shell.Absent || rule.action() == ActionAllow:
			continue
		case found == shell.Present && rule.action() == ActionDeny:
			return approvalDenial(ReasonRuleDenies, approvalSay.ruleDenies.With(markdown.Code(cmp.Or(rule.Command, rule.Tool, string(rule.Kind))))), ""
		}
		picked := cmp.Or(rule.Policy, settings.policy())
		// To loosen the room's policy is to allow something, so it takes as close a match.
		if picked.strictness() < settings.policy().strictness() && rule.Command != "" && !c.admittedBy([]string{rule.Command}) {
			picked = settings.policy()
		}
		if picked.strictness() > policy.strictness() {
			policy = picked
		}
		asks, doubt = asks || found == shell.Present, true
		// A broad rule is not meant for every read, but one that names a tool is meant for it.
		routine = routine && (rule.Tool == "" || strings.Contains(rule.Tool, "*"))
	}
	if routine {
		return channelbase.Decision{}, ""
	}
	if !asks && len(request.Questions) == 0 {
		if reason := c.allowedBy(settings, doubt); reason != "" {
			return channelbase.Decision{Verdict: channelbase.Allow, Reason: reason}, ""
		}
	}
	return channelbase.Decision{}, cmp.Or(policy, settings.policy())
}

// ruleCase is a call that is being judged.
type ruleCase struct {
	turn *channelbase.RunningTurn
	call channelbase.ToolCall
	line shell.Line
}

func newRuleCase(turn *channelbase.RunningTurn, call channelbase.ToolCall) ruleCase {
	c := ruleCase{turn: turn, call: call}
	if call.Kind == channelbase.ToolExecute {
		c.line = shell.Parse(call.Command)
	}
	return c
}

// stoppedBy reports whether a rule would deny the call, or ask about it.
func (c ruleCase) stoppedBy(rule ApprovalRule) bool {
	return rule.action() != ActionAllow && c.find(rule) != shell.Absent
}

// find is the loose match, of rules that deny or ask.
func (c ruleCase) find(rule ApprovalRule) shell.Finding {
	switch {
	case !rule.names(c.call):
		return shell.Absent
	case rule.Command == "":
		return shell.Present
	}
	pattern, err := shell.ParsePattern(rule.Command)
	if err != nil {
		return shell.Possible
	}
	return pattern.Find(c.line)
}

// allowedBy says what allows the call, if anything does. With doubt, the line may
// hide a command that some rule would stop, so no rule for a whole tool will do.
func (c ruleCase) allowedBy(settings ApprovalSettings, doubt bool) channelbase.Reason {
	var patterns []string
	for _, rule := range settings.Rules {
		switch {
		case rule.action() != ActionAllow || !rule.names(c.call):
		case rule.Command != "":
			patterns = append(patterns, rule.Command)
		case !doubt && c.changesOnlyTheWork():
			return ReasonRuleAllows
		}
	}
	switch {
	case c.admittedBy(patterns):
		return ReasonRuleAllows
	case !c.turn.Attended() && c.admittedBy(slices.Concat(patterns, c.turn.Allow)):
		return ReasonTurnAllows
	case (settings.SafeReads == nil || *settings.SafeReads) && c.everyCommand(saferead.Place.Allows):
		return ReasonSafeRead
	}
	return ""
}

// changesOnlyTheWork keeps a rule for edits from being one for commands too: it
// reaches neither outside the workspace nor the settings that git and agents obey.
func (c ruleCase) changesOnlyTheWork() bool {
	if kind := c.call.Kind; kind != channelbase.ToolEdit && kind != channelbase.ToolDelete && kind != channelbase.ToolMove {
		return true
	}
	workspace := paths.Resolve(c.turn.Workspace())
	return len(c.call.Paths) > 0 && !slices.ContainsFunc(c.call.Paths, func(path string) bool {
		absolute := c.place(workspace).Path(path)
		inner := strings.TrimPrefix(paths.Resolve(absolute), workspace) + "/" + strings.TrimPrefix(paths.Resolve(filepath.Clean(absolute)), workspace)
		return !c.inside(path) || slices.ContainsFunc(strings.Split(filepath.ToSlash(strings.ToLower(inner)), "/"), func(name string) bool {
			return slices.Contains([]string{".git", ".qwen", ".gemini", ".claude", ".codex", ".mcp.json"}, name)
		})
	})
}

// admittedBy reports whether each command of the line is one of the patterns, and
// names nothing of qtag's or another room's.
func (c ruleCase) admittedBy(texts []string) bool {
	var patterns []shell.Pattern
	for _, text := range texts {
		if pattern, err := shell.ParsePattern(text); err == nil { // a host's bad pattern allows nothing
			patterns = append(patterns, pattern)
		}
	}
	return c.everyCommand(func(place saferead.Place, command []string) bool {
		private := func(arg string) bool {
			_, value, _ := strings.Cut(arg, "=")
			return c.turn.Reach(place.Path(arg)) == channelbase.ReachPrivate || value != "" && c.turn.Reach(place.Path(value)) == channelbase.ReachPrivate
		}
		return slices.ContainsFunc(patterns, func(p shell.Pattern) bool { return p.Admits(command) }) && !slices.ContainsFunc(command, private)
	})
}

// shellArguments are those of agents' shell tools that do not change what a line
// means, as "env" or "shell" would.
var shellArguments = []string{
	"command", "cmd", "args", "description", "directory", "dir_path", "cwd", "workdir", "timeout", "timeout_ms", "is_background", "run_in_background",
}

// everyCommand reports whether the line is plain, runs inside the workspace, and
// passes a test with each command in each folder that the call names.
func (c ruleCase) everyCommand(passes func(saferead.Place, []string) bool) bool {
	for key := range gjson.ParseBytes(c.call.Input).ForEach {
		if !slices.Contains(shellArguments, key.Str) {
			return false
		}
	}
	home := c.place(c.turn.Workspace())
	folders := c.call.Paths
	if len(folders) == 0 {
		folders = []string{home.Dir}
	}
	for _, folder := range folders {
		fails := func(command []string) bool { return !passes(c.place(home.Path(folder)), command) }
		if slices.ContainsFunc(c.line.Plain(), fails) || !c.inside(folder) {
			return false
		}
	}
	return len(c.line.Plain()) > 0
}

func (c ruleCase) place(dir string) saferead.Place { return saferead.Place{Dir: dir, Inside: c.inside} }

func (c ruleCase) inside(path string) bool { return c.turn.Reach(path) == channelbase.ReachInside }
