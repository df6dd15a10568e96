package governor_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/acp"
	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/governor"
	"qtag/internal/qwentest"
)

func TestApprovalsWithQwenCode(t *testing.T) {
	command := qwentest.Command(t)
	// The model calls the tool that is planned, and then repeats its result.
	planned := make(chan qwentest.Reply, 1)
	model := qwentest.NewModel(t, func(request qwentest.Request) qwentest.Reply {
		select {
		case reply := <-planned:
			return reply
		default:
			return qwentest.Say("result: " + request.Last().Text)
		}
	})
	bridge, err := acp.New(acp.Config{Command: command, Env: model.Env(t.TempDir()), Dir: t.TempDir()})
	require.NoError(t, err)
	workspace := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(workspace, "notes.txt"), nil, 0o600))
	h := channeltest.Start(t, func(_ *channeltest.Harness, config *channelbase.Config) {
		approvals, err := governor.NewApprovals(context.Background(), governor.ApprovalsConfig{Store: config.Store})
		require.NoError(t, err)
		rules := config.Policy.(channelbase.Rules)
		rules.Defaults.Cwd = workspace
		config.Bridge, config.Policy, config.Features = bridge, rules, []channelbase.Feature{approvals}
	})
	h.Go(bridge.Run)
	h.Patience = 3 * time.Minute
	use := func(tool string, arguments map[string]any) string {
		planned <- qwentest.Use(tool, arguments)
		return h.Ask(approvalOps, "alice", "go on")
	}
	vote := func(text string) string { return h.Ask(approvalOps, "bob", text) + "\n" + h.Next(approvalOps) }

	assert.Regexp(t, `(?s)^result: .*notes\.txt`, use("run_shell_command", map[string]any{"command": "ls -l", "description": "List", "is_background": false}))

	made := filepath.Join(workspace, "made")
	assert.Contains(t, use("run_shell_command", map[string]any{"command": "touch made", "directory": workspace}), "```\ntouch made\n```")
	assert.NoFileExists(t, made)
	assert.Contains(t, vote("/approve"), "result: ")
	assert.FileExists(t, made)

	written := filepath.Join(workspace, "written")
	assert.Contains(t, use("write_file", map[string]any{"file_path": written, "content": "one\ntwo\n"}), "```\none\ntwo\n```")
	assert.Contains(t, vote("/deny A2"), "I stopped")
	assert.NoFileExists(t, written)

	assert.Contains(t, use("ask_user_question", map[string]any{"questions": []any{map[string]any{
		"question": "Which colour?", "header": "Colour", "multiSelect": false,
		"options": []any{map[string]any{"label": "Red", "description": "warm"}, map[string]any{"label": "Blue", "description": "cool"}},
	}}}), "1. Red: warm\n2. Blue: cool")
	assert.Regexp(t, `(?s)result: .*Blue`, vote("/answer A3 2"))
}
