// Package acptest is an ACP agent that follows a Go function, for tests and demos.
//
// It is as strict as Qwen Code. A session starts in mode "auto", where tools run
// unasked, and is back in it after a resume. A second prompt in a busy session
// aborts the first. A denied tool ends the turn with no text. An unknown session
// is an error, as is resuming one that was never prompted or from another
// folder, and a load replays the history, usage included.
//
// To run it in the test's own process, which works under testing/synctest:
//
//	agent := &acptest.Agent{Script: func(t *acptest.Turn) { t.Say("Hello.") }}
//	bridge, err := acp.New(acp.Config{Serve: agent.Serve})
//
// To run it as a child, have a program (TestMain, say) call Serve with its
// standard input and output and then exit, and set Dir.
package acptest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"qtag/acp/internal/jsonrpc"
)

// ErrCrashed is what Serve returns after [Turn.Crash].
var ErrCrashed = errors.New("the script crashed the agent")

// Agent is a scripted agent. Set its fields before the first Serve. It can be
// served many times, at once too, like a program that is started again.
type Agent struct {
	// Script runs each prompt, in a goroutine of its own. The default repeats the prompt.
	Script func(t *Turn)
	// Dir keeps sessions on disk, for an agent that runs as a child. Otherwise
	// they are kept in the Agent.
	Dir string
	// Model is the name of the model that the agent says it uses.
	Model string
	// MaxSessions, if set, limits the sessions that one process holds open.
	MaxSessions int
	// NoResume, NoLoad and NoClose take those abilities away.
	NoResume, NoLoad, NoClose bool
	// NoHistory keeps only a session's latest turn, so that a long run takes no more memory than a short one.
	NoHistory bool
	// HTTPClient reaches MCP servers. The default is http.DefaultClient.
	HTTPClient *http.Client

	mu     sync.Mutex
	saved  map[string]transcript
	faults []string
}

// transcript is what outlives a process.
type transcript struct {
	Cwd     string
	Prompts []string
	Answers []string
}

// Serve is one life of the agent. It speaks ACP until stdin or ctx ends, or a
// script crashes. Scripts that are still running have their contexts ended.
func (a *Agent) Serve(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
	ctx, exit := context.WithCancelCause(ctx)
	p := &process{agent: a, conn: jsonrpc.NewConn(), life: ctx, exit: exit, sessions: map[string]*session{}}
	defer p.conn.Close()
	go func() {
		p.conn.Read(stdin, p)
		exit(io.EOF)
	}()
	go func() { exit(p.conn.Write(crashable{stdout})) }()
	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// crashable fails at an empty write, so that a crash comes after all that was said before it.
type crashable struct{ io.Writer }

func (c crashable) Write(line []byte) (int, error) {
	if len(line) == 0 {
		return 0, ErrCrashed
	}
	return c.Writer.Write(line)
}

// Faults lists what clients did that they never should: overlapping prompts,
// grants for more than once, and junk. A test expects none.
func (a *Agent) Faults() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.faults)
}

func (a *Agent) fault(text string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.faults = append(a.faults, text)
}

// Forget deletes a saved session, so that the next attempt to resume it fails.
func (a *Agent) Forget(session string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.saved, session)
	if a.Dir != "" {
		_ = os.Remove(a.path(session))
	}
}

func (a *Agent) path(session string) string {
	return filepath.Join(a.Dir, filepath.Base(session)+".json")
}

func (a *Agent) save(session string, t transcript) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.Dir != "" {
		data, _ := json.Marshal(t)
		draft := a.path(session) + ".new" // the process may be killed at any moment
		return errors.Join(os.MkdirAll(a.Dir, 0o700), os.WriteFile(draft, data, 0o600), os.Rename(draft, a.path(session)))
	}
	if a.saved == nil {
		a.saved = map[string]transcript{}
	}
	a.saved[session] = t
	return nil
}

func (a *Agent) load(session string) (t transcript, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.Dir != "" {
		data, err := os.ReadFile(a.path(session))
		ok = err == nil && json.Unmarshal(data, &t) == nil
		return t, ok
	}
	t, ok = a.saved[session]
	t.Prompts, t.Answers = slices.Clone(t.Prompts), slices.Clone(t.Answers)
	return t, ok
}
