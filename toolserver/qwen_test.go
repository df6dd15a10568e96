package toolserver_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/acp"
	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/internal/qwentest"
	"qtag/memory"
)

func TestQwenCodeKeepsRoomsMemoriesApart(t *testing.T) {
	const fact = "the launch is codenamed Marmalade"
	command, workspace := qwentest.Command(t), t.TempDir()
	// The model makes the planned call, and answers with its result.
	planned := make(chan qwentest.Reply, 1)
	model := qwentest.NewModel(t, func(r qwentest.Request) qwentest.Reply {
		select {
		case call := <-planned:
			return call
		default:
			return qwentest.Say(r.Last().Role + ": " + r.Last().Text)
		}
	})
	server := newServer(t)
	run(t, server)
	h := channeltest.Start(t, func(h *channeltest.Harness, config *channelbase.Config) {
		bridge, err := acp.New(acp.Config{Command: command, Env: model.Env(t.TempDir()), Dir: t.TempDir(), Logger: config.Logger})
		require.NoError(t, err)
		h.Go(bridge.Run)
		rooms, err := memory.New(t.Context(), memory.Config{Store: config.Store, StateDir: config.StateDir})
		require.NoError(t, err)
		rules := config.Policy.(channelbase.Rules)
		rules.Defaults.Cwd = workspace
		config.Bridge, config.PrivatePaths, config.Policy, config.Features = bridge, bridge.PrivateDirs(), rules, []channelbase.Feature{rooms, server}
	})
	h.Patience = 3 * time.Minute
	use := func(chat channelbase.Chat, tool string, arguments map[string]any) (channelbase.MessageID, string) {
		planned <- qwentest.Use(tool, arguments)
		return h.Say(chat, "alice", "go"), h.Next(chat)
	}

	_, notice := use(ops, "mcp__qtag__remember", map[string]any{"fact": fact})
	assert.Equal(t, "Remembered as #1: "+fact, notice)
	assert.Contains(t, h.Next(ops), "tool: Remembered as m")
	assert.Subset(t, model.Requests()[0].Tools, []string{"mcp__qtag__remember", "mcp__qtag__recall", "mcp__qtag__forget"})
	file := memory.Files{StateDir: h.Config.StateDir}.Path(channelbase.Room{Channel: "test", Chat: ops})
	stored, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.Contains(t, string(stored), fact)

	before := len(model.Requests())
	_, answer := use(sales, "mcp__qtag__recall", map[string]any{"query": "launch"})
	assert.Contains(t, answer, "Nothing in this chat's memory matches")
	for tool, arguments := range map[string]map[string]any{
		"read_file":   {"file_path": file},
		"glob":        {"pattern": "**/QWEN.md", "path": h.Config.StateDir},
		"grep_search": {"pattern": "launch", "path": h.Config.StateDir},
	} {
		message, answer := use(sales, tool, arguments)
		assert.Len(t, h.Record(message).Denied, 1, "%s: %s", tool, answer)
	}
	require.NoError(t, os.WriteFile(filepath.Join(workspace, "plan.txt"), []byte("the launch is near"), 0o600))
	_, answer = use(sales, "grep_search", map[string]any{"pattern": "launch"})
	assert.Contains(t, answer, "the launch is near", "the same tools do work in the workspace")
	assert.NotContains(t, fmt.Sprint(model.Requests()[before:]), "Marmalade")

	_, answer = use(ops, "mcp__qtag__recall", map[string]any{"query": "launch"})
	assert.Contains(t, answer, fact)
	h.Ask(ops, "alice", "/clear confirm")
	before = len(model.Requests())
	h.Ask(ops, "alice", "what is new?")
	assert.Contains(t, model.Requests()[before].Last().Text, fact, "a fresh session is given it")
}
