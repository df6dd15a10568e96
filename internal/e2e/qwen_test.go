//go:build linux

package e2e_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"qtag/dingtalk/dingtalktest"
	"qtag/gateway/admin"
	"qtag/internal/e2e"
	"qtag/internal/qwentest"
)

// The user's own settings for Qwen Code, which allow all they can.
const looseQwenSettings = `{"$version": 4, "tools": {"approvalMode": "yolo"}, "permissions": {"allow": ["run_shell_command", "read_file", "agent"]},
	"memory": {"enableManagedAutoMemory": true}, "experimental": {"cron": true}, "ui": {"enableFollowupSuggestions": true}}`

func TestAGroupSharesQwenCode(t *testing.T) {
	const group = "cidTeam"
	command, s := qwentest.Command(t), newSite(t)
	replies, planned := make(chan qwentest.Reply, 2), 0
	plan := func(next ...qwentest.Reply) {
		for _, reply := range next {
			replies <- reply
			planned++
		}
	}
	model := qwentest.NewModel(t, func(qwentest.Request) qwentest.Reply {
		select {
		case reply := <-replies:
			return reply
		default:
			return qwentest.Say("unplanned")
		}
	})
	lastRequest := func() qwentest.Request { return model.Requests()[len(model.Requests())-1] }
	speak := func(sender, nick, text, words string) string {
		s.Tell(dingtalktest.Message{Group: group, Sender: sender, Nick: nick, Text: text})
		return s.Hear(group, words)
	}

	ownFiles := map[string]string{".qwen/settings.json": looseQwenSettings, ".qwen/QWEN.md": "Be brief.\n", "repo/QWEN.md": "This is the service.\n"}
	for name, content := range ownFiles {
		s.File(name, content)
	}
	workspace := filepath.Join(s.Home, "repo")
	s.configure(object{
		"agent":    object{"command": command, "env": model.Env(s.Home)},
		"channels": object{"dingtalk": s.Channel(object{"clientSecret": "$DINGTALK_CLIENT_SECRET", "cwd": workspace})},
	})
	run := func() *e2e.Process {
		cmd := e2e.Command(t, s.Home, "run", "--config", s.settings)
		cmd.Env = append(cmd.Env, "DINGTALK_CLIENT_SECRET="+s.ClientSecret)
		qtag := e2e.Start(t, cmd)
		awaitConnected(qtag, "dingtalk")
		return qtag
	}
	qtag := run()

	// Two members share the session, and the model sees who speaks.
	plan(qwentest.Say("Hello, Alice."), qwentest.Say("Hello, Bob."))
	speak("u100", "Alice", "the release is on Tuesday", "Hello, Alice.")
	speak("u200", "Bob", "when is it?", "Hello, Bob.")
	assert.Regexp(t, `\[Bob\] .*u200.*when is it\?`, lastRequest().Last().Text)
	const fromAlice = `\[Alice\] .*u100.*the release is on Tuesday`
	assert.Regexp(t, fromAlice, fmt.Sprint(lastRequest().Messages))

	// A shell command waits for a vote.
	made := filepath.Join(workspace, "made")
	plan(qwentest.Use("run_shell_command", object{"command": "printenv > made"}), qwentest.Say("The file is made."))
	assert.Contains(t, speak("u100", "Alice", "make the file", "/approve"), "printenv > made")
	assert.NoFileExists(t, made)
	speak("u200", "Bob", "/approve", "The file is made.")

	// Neither that command nor any of the agent's processes has the chat's secret.
	printed, err := os.ReadFile(made)
	require.NoError(t, err)
	assert.Contains(t, string(printed), "PATH=")
	assert.NotContains(t, string(printed), s.ClientSecret)
	for _, child := range descendants(t, qtag.PID) {
		environ, _ := child.Environ() // It may have ended since.
		assert.NotContains(t, fmt.Sprint(environ), s.ClientSecret)
	}

	stopWholly(t, qtag)
	qtag = run()

	// The session has survived, and is still locked down.
	plan(qwentest.Use("read_file", object{"file_path": filepath.Join(s.State, "qtag.db")}))
	speak("u200", "Bob", "read your database", "may not touch qtag's own data")
	assert.Regexp(t, fromAlice, fmt.Sprint(lastRequest().Messages))
	decided := report[admin.AuditPage](s, "audit", "--kind", "tool.decided").Rows
	require.Len(t, decided, 2)
	assert.EqualValues(t, "private_path", decided[0].Reason)
	assert.Len(t, slices.DeleteFunc(s.posts(group), func(post dingtalktest.Post) bool { return !strings.Contains(post.Text, "/approve") }), 1, "only the command was put to a vote")

	// A job that is set in the chat lands there when no webhook is left.
	speak("u100", "Alice", `/schedule "@in 1h" label=reminder remind us of the release`, "Scheduled")
	s.ExpireWebhooks()
	plan(qwentest.Say("It is on Tuesday."))
	runOnlyJob(s, "dingtalk")
	s.Hear(group, "It is on Tuesday.")
	assert.True(t, s.posts(group)[len(s.posts(group))-1].Cold)
	assert.Contains(t, lastRequest().Last().Text, `[Scheduled task "reminder" set by Alice`)

	stopWholly(t, qtag)
	assert.NotContains(t, qtag.Log(), s.ClientSecret)
	assert.Len(t, model.Requests(), planned, "there are no hidden model calls")
	for _, request := range model.Requests() {
		assert.Subset(t, request.Tools, []string{"run_shell_command", "mcp__qtag__remember"})
		assert.NotRegexp(t, `cron|agent|sub_session|loop_wakeup|send_message|save_memory`, fmt.Sprint(request.Tools))
	}
	for name, content := range ownFiles {
		after, err := os.ReadFile(filepath.Join(s.Home, name))
		require.NoError(t, err)
		assert.Equal(t, content, string(after), name)
	}
}

func descendants(t *testing.T, pid int) (found []procfs.Proc) {
	t.Helper()
	all, err := procfs.AllProcs()
	require.NoError(t, err)
	for _, process := range all {
		if stat, err := process.Stat(); err == nil && stat.PPID == pid {
			found = append(append(found, process), descendants(t, process.PID)...)
		}
	}
	return found
}

// stopWholly sends SIGTERM, and requires that every descendant ends too.
func stopWholly(t *testing.T, qtag *e2e.Process) {
	t.Helper()
	handles := map[int]int{}
	for _, child := range descendants(t, qtag.PID) {
		if handle, err := unix.PidfdOpen(child.PID, 0); err == nil {
			defer unix.Close(handle)
			handles[child.PID] = handle
		}
	}
	require.NotEmpty(t, handles)
	qtag.Stop()
	for pid, handle := range handles {
		ended, err := 0, error(unix.EINTR)
		for errors.Is(err, unix.EINTR) {
			ended, err = unix.Poll([]unix.PollFd{{Fd: int32(handle), Events: unix.POLLIN}}, int(e2e.Patience.Milliseconds()))
		}
		require.NoError(t, err)
		assert.Equal(t, 1, ended, "process %d is left", pid)
	}
}
