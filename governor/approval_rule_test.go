//go:build unix

package governor_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/governor"
)

func ruleShell(command string, directory ...string) channelbase.ToolCall {
	return channelbase.ToolCall{Name: "run_shell_command", Kind: channelbase.ToolExecute, Command: command, Paths: directory}
}

func ruleFile(kind channelbase.ToolKind, paths ...string) channelbase.ToolCall {
	return channelbase.ToolCall{Name: string(kind) + "_file", Kind: kind, Paths: paths}
}

// judge gives the reason for which a call is decided at once, or the policy under which it waits.
func (r *approvalRig) judge(t *testing.T, call channelbase.ToolCall) string {
	t.Helper()
	r.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error { turn.Call(ctx, call); return nil })
	r.tell(approvalOps, "alice", "go")
	waiting, err := r.approvals.Waiting(t.Context())
	require.NoError(t, err)
	if len(waiting) > 0 {
		require.NoError(t, r.approvals.Deny(t.Context(), waiting[0].ID, approvalRoot))
		synctest.Wait()
		return string(waiting[0].Policy)
	}
	reasons := r.reasons()
	return string(reasons[len(reasons)-1])
}

func TestRules(t *testing.T) {
	withEnv := ruleShell("ls")
	withEnv.Input = json.RawMessage(`{"command":"ls","env":{"PATH":"."}}`)
	for name, test := range map[string]struct {
		settings string
		want     map[string][]channelbase.ToolCall
	}{
		"defaults": {`{}`, map[string][]channelbase.ToolCall{
			"safe_read":    {ruleShell("ls -la"), ruleShell("git status && git log -3"), ruleShell("ls ..", "sub")},
			"routine":      {ruleFile(channelbase.ToolRead, "a")},
			"private_path": {ruleShell("ls", "..")},
			"first-responder": {
				ruleShell("ls .."), ruleShell("ls ~"), ruleShell("ls out"), ruleShell("ls", "out"), ruleShell("ls > a"), ruleShell("ls; cat a"), ruleShell(""), withEnv,
				ruleFile(channelbase.ToolEdit, "a"), ruleFile(channelbase.ToolRead, "out/a"), {Name: "mcp__x__y", Kind: channelbase.ToolOther, Command: "ls"},
			},
		}},
		"no safe reads": {`{"safeReads": false}`, map[string][]channelbase.ToolCall{"first-responder": {ruleShell("ls")}}},
		"patterns": {`{"rules": [{"command": "gh pr *", "action": "allow"}, {"command": "cat *", "action": "allow"}, {"command": "sh ci.sh", "action": "allow"},
			{"command": "gh pr merge *", "action": "deny"}, {"command": "git log *", "action": "deny"}, {"command": "gh pr close *", "action": "ask"}]}`,
			map[string][]channelbase.ToolCall{
				"rule_allows": {ruleShell("gh pr list"), ruleShell("gh pr list | cat -n", "sub"), ruleShell("sh ci.sh")},
				"rule_denies": {ruleShell("gh pr merge 1"), ruleShell("echo $(sudo gh pr merge 1)"), ruleShell("git log")},
				"first-responder": {
					ruleShell("gh pr close 1"), ruleShell("gh pr list; make"), ruleShell("gh pr list", "out"), ruleShell("cat ../../../../qtag.db"),
					ruleShell("gh pr comment --body-file=../../../../qtag.db"),
				},
			}},
		"tools and kinds": {`{"rules": [{"kind": "edit", "action": "allow"}, {"tool": "mcp__jira__*", "action": "allow"}, {"kind": "execute", "action": "allow"},
			{"tool": "*_delete", "action": "deny"}, {"tool": "read_file", "action": "deny"}, {"kind": "search", "action": "ask"}, {"command": "rm *", "action": "deny"}]}`,
			map[string][]channelbase.ToolCall{
				"rule_allows": {ruleFile(channelbase.ToolEdit, "sub/a"), {Name: "mcp__jira__get", Kind: channelbase.ToolOther}, ruleShell("make > a")},
				"rule_denies": {{Name: "mcp__jira__delete", Kind: channelbase.ToolOther}, ruleFile(channelbase.ToolRead, "a"), ruleShell("make && rm a")},
				"routine":     {ruleFile(channelbase.ToolSearch, ".")},
				"first-responder": {
					ruleFile(channelbase.ToolEdit, "out/a"), ruleFile(channelbase.ToolEdit), ruleFile(channelbase.ToolEdit, "sub/../.git/config"),
					ruleFile(channelbase.ToolEdit, ".qwen/settings.json"), ruleShell("$(echo rm) a"), ruleShell(""),
				},
			}},
		"policies": {`{"policy": "designated", "approvers": ["alice", "bob"], "rules": [{"command": "git *", "action": "allow"},
			{"command": "git push *", "policy": "consensus"}, {"command": "deploy *", "policy": "local-only"}, {"command": "make test", "policy": "first-responder"}]}`,
			map[string][]channelbase.ToolCall{
				"rule_allows":     {ruleShell("git fetch")},
				"first-responder": {ruleShell("make test")},
				"designated":      {ruleShell("make"), ruleShell("make test; rm -rf build"), ruleShell("make test install")},
				"consensus":       {ruleShell("git push"), ruleShell("make test && git -C sub push"), ruleShell("git $A")},
				"local-only":      {ruleShell("git push && deploy"), ruleShell("$A")},
			}},
	} {
		t.Run(name, func(t *testing.T) {
			var settings governor.ApprovalSettings
			require.NoError(t, json.Unmarshal([]byte(test.settings), &settings))
			approvalTest(t, settings, func(t *testing.T, r *approvalRig) {
				workspace := r.Channel.Workspace(approvalOps)
				require.NoError(t, os.MkdirAll(filepath.Join(workspace, "sub"), 0o700))
				require.NoError(t, os.Symlink(t.TempDir(), filepath.Join(workspace, "out")))
				for want, calls := range test.want {
					for _, call := range calls {
						assert.Equal(t, want, r.judge(t, call), "%s %q %v", call.Name, call.Command, call.Paths)
					}
				}
			})
		})
	}
}

func TestRulesForTurnsThatNobodyAttends(t *testing.T) {
	settings := governor.ApprovalSettings{Rules: []governor.ApprovalRule{{Command: "gh pr merge *", Action: governor.ActionDeny}}}
	approvalTest(t, settings, func(t *testing.T, r *approvalRig) {
		run := func(origin channelbase.Origin, prompt string, allow ...string) string {
			return r.postsAfter(approvalOps, func() {
				_, err := r.Channel.QueueProactive(t.Context(), channelbase.ProactiveTurn{
					Chat: approvalOps, Origin: origin, Prompt: prompt, Allow: allow, Label: "PR list", Creator: channelbase.Member{ID: "alice", Name: "Alice"},
				})
				require.NoError(t, err)
			})
		}
		assert.Contains(t, run(channelbase.OriginJob, "$ git log\n$ gh pr list\n$ make", "gh pr *", "make; '"), "nobody attends")
		run(channelbase.OriginJob, "$ gh pr merge 1", "gh pr *")
		run(channelbase.OriginJob, "$ gh pr list")
		assert.Equal(t, []channelbase.Reason{
			governor.ReasonSafeRead, governor.ReasonTurnAllows, governor.ReasonUnattended, governor.ReasonRuleDenies, governor.ReasonUnattended,
		}, r.reasons())

		r.locked(func() { r.settings.Unattended = governor.ActionAsk })
		assert.Empty(t, run(channelbase.OriginUpkeep, "$ make"))
		assert.Contains(t, run(channelbase.OriginJob, "$ make"), "from the automatic task `PR list`, set by Alice (`alice`) needs approval")
		r.tell(approvalOps, "bob", "/approve")
		assert.Equal(t, []string{"git log", "gh pr list", "make"}, r.commands())
	})
}

func TestRulesThatAreInvalidAllowNothing(t *testing.T) {
	approvalTest(t, governor.ApprovalSettings{Rules: []governor.ApprovalRule{{Command: "ls", Action: "forbid"}}}, func(t *testing.T, r *approvalRig) {
		assert.Contains(t, r.tell(approvalOps, "alice", "$ ls"), "went wrong")
		assert.Empty(t, r.commands())
	})
}

func TestRuleThatNamesAHarmlessToolAsks(t *testing.T) {
	note := channelbase.NewTool("note", "Take a note.", func(context.Context, *channelbase.RunningTurn, struct{}) (string, error) { return "noted", nil })
	note.Harmless = true
	for tool, want := range map[string]string{"note": "needs approval", "*": "noted"} {
		approvalTest(t, governor.ApprovalSettings{Rules: []governor.ApprovalRule{{Tool: tool, Action: governor.ActionAsk}}}, func(t *testing.T, r *approvalRig) {
			r.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
				output, err := r.Channel.CallTool(ctx, turn.Spec.Route, "note", nil)
				turn.Text(output)
				return err
			})
			assert.Contains(t, r.tell(approvalOps, "alice", "take a note"), want)
		}, func(config *channelbase.Config) {
			config.Features = append(config.Features, channelbase.Hooks{Tools: []channelbase.Tool{note}})
		})
	}
}
