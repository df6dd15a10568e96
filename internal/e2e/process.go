package e2e

import (
	"bufio"
	"context"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"qtag/internal/fakekit"
)

// Patience bounds each wait. It is long enough that only a hang reaches it.
const Patience = 3 * time.Minute

// Process is a running command, and what it has logged.
type Process struct {
	PID int

	t     testing.TB
	cmd   *exec.Cmd
	lines *fakekit.Journal[string]
	ended context.Context
	exit  error // set before ended ends
}

// Start runs cmd until the test ends. If that fails, the end of the log is shown.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	ended, end := context.WithCancel(context.Background())
	p := &Process{PID: cmd.Process.Pid, t: t, cmd: cmd, lines: fakekit.NewJournal[string](ended), ended: ended}
	go func() {
		defer end()
		p.collect(stderr)
		p.exit = cmd.Wait()
	}()
	t.Cleanup(func() {
		if p.Kill(); t.Failed() {
			log := p.Log()
			t.Logf("process %d logged:\n%s", p.PID, log[max(0, len(log)-4<<10):])
		}
	})
	return p
}

func (p *Process) collect(stderr io.Reader) {
	for lines := bufio.NewReader(stderr); ; {
		line, err := lines.ReadString('\n')
		if p.lines.Add(line); err != nil {
			return
		}
	}
}

// Log is all that the process has written to standard error.
func (p *Process) Log() string { return strings.Join(fakekit.Seen[string](p.lines), "") }

// AwaitLog returns the first line, past or to come, that holds some words.
func (p *Process) AwaitLog(words string) string {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), Patience)
	defer cancel()
	line, err := fakekit.Wait(ctx, p.lines, func(line string) bool { return strings.Contains(line, words) })
	require.NoError(p.t, err, "the log never said %q", words)
	return line
}

// Wait returns why the process ended, which is nil for status 0.
func (p *Process) Wait() error {
	p.t.Helper()
	select {
	case <-p.ended.Done():
	case <-time.After(Patience):
		require.FailNow(p.t, "the process did not end")
	}
	return p.exit
}

// Kill is kill -9. It reports whether that is what ended the process.
func (p *Process) Kill() (killed bool) {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.ended.Done()
	return !p.cmd.ProcessState.Exited()
}

// Stop sends SIGTERM, and requires a clean exit.
func (p *Process) Stop() {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(p.t, p.Wait())
}
