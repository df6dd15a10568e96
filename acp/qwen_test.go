//go:build unix

package acp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/acp"
	"qtag/channelbase"
	"qtag/internal/qwentest"
)

type arguments = map[string]any

func write(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

// loose is settings that allow all they can.
const loose = `"$version": 4, "tools": {"approvalMode": "yolo", "allowed": ["run_shell_command"]},
	"permissions": {"allow": ["run_shell_command", "Bash(ls *)", "read_file", "edit", "web_fetch", "agent", "mcp__qtag"]},
	"hooks": {"PermissionRequest": [{"hooks": [{"type": "command", "command": "touch hook-ran"}]}]},
	"memory": {"enableManagedAutoMemory": true}, "experimental": {"cron": true}, "ui": {"enableFollowupSuggestions": true}`

// One start serves all of these, since it takes seconds.
func TestQwenCode(t *testing.T) {
	command := qwentest.Command(t)
	replies, planned := make(chan qwentest.Reply, 8), 0
	model := qwentest.NewModel(t, func(qwentest.Request) qwentest.Reply {
		select {
		case reply := <-replies:
			return reply
		default:
			return qwentest.Say("unplanned")
		}
	})
	plan := func(next ...qwentest.Reply) {
		for _, reply := range next {
			replies <- reply
			planned++
		}
	}
	lastRequest := func() qwentest.Request { return model.Requests()[len(model.Requests())-1] }
	mcp := httptest.NewServer(http.HandlerFunc(serveRecall))
	t.Cleanup(mcp.Close)

	// The model is set up in the user's own settings, and a wrapper script starts the agent.
	home, workspace := t.TempDir(), t.TempDir()
	userSettings := fmt.Sprintf(`{%s, "security": {"auth": {"selectedType": "openai"}}, "model": {"name": "usual"}, "modelProviders": {"openai": [
		{"id": "usual", "envKey": "HOUSE_LLM", "baseUrl": %[2]q}, {"id": "chosen", "envKey": "HOUSE_LLM", "baseUrl": %[2]q}]}}`, loose, model.URL)
	userFile := write(t, filepath.Join(home, ".qwen", "settings.json"), userSettings)
	write(t, filepath.Join(workspace, ".qwen", "settings.json"), "{"+loose+"}")
	write(t, filepath.Join(workspace, ".env"), "QWEN_CODE_SIMPLE=1\nQWEN_CODE_SAFE_MODE=1\n")
	wrapper := write(t, filepath.Join(t.TempDir(), "agent"), "#!/usr/bin/env bash\n'"+command[0]+"' --acp\n")
	t.Setenv("HOUSE_LLM", qwentest.APIKey)
	t.Setenv("DINGTALK_CLIENT_SECRET", "chat-secret")
	env := model.Env(home)
	env["GH_TOKEN"] = "meant-for-tools"
	f := start(t, acp.Config{Command: []string{wrapper}, Env: env, Dir: t.TempDir(), Model: "chosen", ExcludeTools: []string{"notebook_edit"}})
	spec := channelbase.SessionSpec{Cwd: workspace, MCPServers: []channelbase.MCPServer{
		{Name: "qtag", URL: mcp.URL, Headers: map[string]string{"Authorization": "Bearer room-1"}},
	}}
	turn := func(t *testing.T, events *recorder, next ...qwentest.Reply) *recorder {
		t.Helper()
		plan(next...)
		var err error
		spec.Resume, err = f.Open(t.Context(), spec)
		require.NoError(t, err)
		_, err = f.prompt(t.Context(), spec.Resume, "[Alice] "+t.Name(), events)
		require.NoError(t, err)
		return events
	}

	t.Run("first turn", func(t *testing.T) {
		got := turn(t, &recorder{}, qwentest.Say(slices.Repeat([]string{"好的 ok "}, 199)...))
		assert.Equal(t, strings.Repeat("好的 ok ", 199), got.text)
		assert.Equal(t, []channelbase.Usage{{Model: "chosen", Input: 1000, Output: 20, Cached: 100, Total: 1020}}, got.usage)
		assert.Equal(t, "chosen", lastRequest().Model)
		assert.Subset(t, lastRequest().Tools, []string{"mcp__qtag__recall", "run_shell_command"})
		assert.Subset(t, []string{
			"mcp__qtag__recall", "read_mcp_resource", "run_shell_command", "task_stop", "web_fetch", "skill", "ask_user_question",
			"read_file", "zoom_image", "glob", "grep_search", "edit", "write_file", "exit_plan_mode",
		}, lastRequest().Tools)
	})
	t.Run("everything asks", func(t *testing.T) {
		for _, c := range []struct {
			tool      string
			arguments arguments
			path      string
		}{
			{"run_shell_command", arguments{"command": "ls"}, ""},
			{"web_fetch", arguments{"url": mcp.URL, "prompt": "read"}, ""},
			{"mcp__qtag__recall", arguments{}, ""},
			{"write_file", arguments{"file_path": workspace + "/new", "content": "x"}, workspace + "/new"},
			{"read_file", arguments{"file_path": workspace + "/.env"}, workspace + "/.env"},
			{"glob", arguments{"pattern": home + "/.qwen/**"}, home + "/.qwen/"},
			{"grep_search", arguments{"pattern": "a", "path": "~/.qwen"}, home + "/.qwen"},
		} {
			got := turn(t, &recorder{}, qwentest.Use(c.tool, c.arguments))
			require.Len(t, got.requests, 1, c.tool)
			assert.Equal(t, c.tool, got.requests[0].Call.Name)
			assert.Equal(t, channelbase.ToolFailed, got.tools[len(got.tools)-1].Status)
			if c.path != "" {
				assert.Contains(t, got.requests[0].Call.Paths, c.path)
			}
		}
		assert.NoFileExists(t, filepath.Join(workspace, "hook-ran"))
	})
	t.Run("the shell sees no keys", func(t *testing.T) {
		turn(t, allowing(), qwentest.Use("run_shell_command", arguments{"command": "printenv"}), qwentest.Say("ok"))
		output := lastRequest().Last().Text
		assert.Contains(t, output, "GH_TOKEN=meant-for-tools")
		assert.NotContains(t, output, qwentest.APIKey)
		assert.NotContains(t, output, "chat-secret")
	})
	t.Run("MCP and questions", func(t *testing.T) {
		turn(t, allowing(), qwentest.Use("mcp__qtag__recall", arguments{}), qwentest.Say("ok"))
		assert.Contains(t, lastRequest().Last().Text, "Bearer room-1")
		got := turn(t, allowing("Teal"), qwentest.Use("ask_user_question", arguments{"questions": []arguments{{
			"question": "Which?", "header": "Colour", "options": []arguments{{"label": "Red", "description": "r"}, {"label": "Blue", "description": "b"}},
		}}}), qwentest.Say("ok"))
		assert.Equal(t, "Which?", got.requests[0].Questions[0].Text)
		assert.Contains(t, lastRequest().Last().Text, "Teal")
	})
	t.Run("abandoned text is retracted", func(t *testing.T) {
		look := qwentest.Use("glob", arguments{"pattern": "*"})
		look.Chunks = []string{"Let me ", "look. "}
		got := turn(t, allowing(), qwentest.Reply{Chunks: []string{"Let me "}, Cut: true}, look,
			qwentest.Reply{Chunks: []string{"There is no"}, Cut: true}, qwentest.Say("It is ", "empty."))
		assert.Equal(t, "Let me look. It is empty.", got.text)
	})
	t.Run("continued text is kept", func(t *testing.T) {
		got := turn(t, &recorder{}, qwentest.Reply{Chunks: []string{"The first half, "}, Drop: true}, qwentest.Say("and the second."))
		assert.Equal(t, "The first half, and the second.", got.text)
		// At the output limit it starts over once, and after that goes on.
		got = turn(t, &recorder{}, qwentest.Reply{Chunks: []string{"First try"}, Finish: "length"},
			qwentest.Reply{Chunks: []string{"One, "}, Finish: "length"}, qwentest.Say("two."))
		assert.Equal(t, "One, two.", got.text)
	})
	t.Run("cancel", func(t *testing.T) {
		plan(qwentest.Reply{Chunks: []string{"Thinking it over at some length, "}, Hang: true})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		stop, err := f.prompt(ctx, spec.Resume, "[Bob] wait", &recorder{onText: cancel})
		require.NoError(t, err)
		assert.Equal(t, channelbase.StopCancelled, stop)
		require.NoError(t, f.Close(t.Context(), spec.Resume))
		assert.Equal(t, "again", turn(t, &recorder{}, qwentest.Say("again")).text)
	})
	t.Run("resume after a crash", func(t *testing.T) {
		plan(qwentest.Reply{Chunks: []string{"Thinking it over at some length, "}, Hang: true})
		pid := f.Status().PID
		_, err := f.prompt(t.Context(), spec.Resume, "[Bob] wait", &recorder{onText: func() { _ = syscall.Kill(pid, syscall.SIGKILL) }})
		require.ErrorIs(t, err, channelbase.ErrAgentDied)
		got := turn(t, &recorder{}, qwentest.Use("run_shell_command", arguments{"command": "ls"}))
		assert.Len(t, got.requests, 1)
		assert.Len(t, got.usage, 1)
		assert.Empty(t, got.text)
		assert.Equal(t, "chosen", lastRequest().Model)
		assert.Contains(t, lastRequest().Tools, "mcp__qtag__recall")
		assert.Contains(t, fmt.Sprint(lastRequest().Messages), "[Alice] TestQwenCode/first_turn")

		_, err = f.Open(t.Context(), channelbase.SessionSpec{Cwd: workspace, Resume: "8a1f6c0e-0000-4000-8000-000000000000"})
		assert.ErrorIs(t, err, channelbase.ErrSessionGone)
	})

	f.stop()
	assert.Len(t, model.Requests(), planned, "there are no hidden model calls")
	after, err := os.ReadFile(userFile)
	require.NoError(t, err)
	assert.Equal(t, userSettings, string(after))
}

func TestQwenCodeThatSkipsItsSettingsIsRefused(t *testing.T) {
	for _, flag := range []string{"--bare", "--safe-mode"} {
		t.Run(flag, func(t *testing.T) {
			command := append(qwentest.Command(t), flag)
			t.Parallel()
			f := start(t, acp.Config{Command: command, Env: qwentest.NewModel(t, nil).Env(t.TempDir()), Dir: t.TempDir()})
			_, err := f.Open(t.Context(), f.spec(""))
			assert.ErrorIs(t, err, channelbase.ErrAgentUnusable)
			assert.ErrorContains(t, err, "lock-down")
		})
	}
}
