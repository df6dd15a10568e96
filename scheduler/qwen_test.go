//go:build unix

package scheduler_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/acp"
	"qtag/channelbase"
	"qtag/governor"
	"qtag/internal/qwentest"
	"qtag/scheduler"
	"qtag/store"
)

func TestAJobWithQwenCode(t *testing.T) {
	command, workspace := qwentest.Command(t), t.TempDir()
	git := exec.CommandContext(t.Context(), "sh", "-c",
		`git init -q && git -c user.name=Alice -c user.email=alice@example.com commit -q --allow-empty -m "First commit"`)
	git.Dir = workspace
	require.NoError(t, git.Run())

	// The model holds the member's turn until the job is queued, and the job's until the member speaks again.
	queued, started, interrupted := make(chan struct{}), make(chan struct{}), make(chan struct{})
	shell := func(line string) qwentest.Reply {
		return qwentest.Use("run_shell_command", map[string]any{"command": line})
	}
	wait := func(event chan struct{}) {
		select {
		case <-event:
		case <-t.Context().Done():
		}
	}
	start := sync.OnceFunc(func() { close(started) })
	model := qwentest.NewModel(t, func(request qwentest.Request) qwentest.Reply {
		switch last := request.Last(); {
		case strings.Contains(last.Text, "a long task"):
			wait(queued)
			return qwentest.Say("first answer")
		case strings.Contains(last.Text, "one more thing"):
			return qwentest.Say("second answer")
		case strings.Contains(last.Text, "[Scheduled task"):
			start()
			wait(interrupted)
			return shell("git log --oneline")
		case strings.Contains(last.Text, "First commit"):
			return shell("touch allowed")
		case strings.Contains(last.Text, "touch allowed"):
			return shell("touch denied")
		}
		return qwentest.Say("the report")
	})
	bridge, err := acp.New(acp.Config{Command: command, Env: model.Env(t.TempDir()), Dir: t.TempDir()})
	require.NoError(t, err)

	w := newWorld(t, func(w *world) {
		w.rules.Defaults.Cwd, w.rules.Defaults.DispatchMode = workspace, channelbase.DispatchSteer
		w.configure = func(config *scheduler.Config, channel *channelbase.Config) {
			approvals, err := governor.NewApprovals(t.Context(), governor.ApprovalsConfig{Store: channel.Store})
			require.NoError(t, err)
			config.CheckPattern, channel.Bridge = governor.CheckCommandPattern, bridge
			channel.Features = []channelbase.Feature{approvals, channelbase.Hooks{Record: func(tx *store.Tx, event channelbase.Event) error {
				if event.Kind == scheduler.EventFired {
					tx.AfterCommit(func() { close(queued) })
				}
				return nil
			}}}
		}
	})
	w.Go(bridge.Run)
	w.Patience = 3 * time.Minute

	id := w.schedule(`@yearly allow="touch allowed" report`)
	w.Say(ops, "alice", "a long task")
	_, err = w.jobs.RunNow(t.Context(), id, alice)
	require.NoError(t, err)
	require.Equal(t, "first answer", w.Next(ops))
	select {
	case <-started:
	case <-time.After(w.Patience):
		t.Fatal("the job did not reach the model")
	}
	w.Say(ops, "alice", "one more thing")
	close(interrupted)
	assert.Contains(t, w.Next(ops), "the report")
	assert.Equal(t, "second answer", w.Next(ops))

	assert.FileExists(t, filepath.Join(workspace, "allowed"))
	assert.NoFileExists(t, filepath.Join(workspace, "denied"))
	assert.Equal(t, scheduler.StatusOK, w.job(id).LastStatus)
	assert.Equal(t, []string{"touch denied"}, w.job(id).LastDenied)
}
