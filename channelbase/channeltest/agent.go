package channeltest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"qtag/channelbase"
	"qtag/router"
)

// Script plays the agent for one turn. ctx ends if the turn is cancelled.
type Script func(ctx context.Context, turn *Turn) error

// Echo answers with the prompt.
func Echo(_ context.Context, turn *Turn) error {
	turn.Text(turn.Prompt.Text)
	return nil
}

// Turn is one prompt, as a [Script] sees it.
type Turn struct {
	channelbase.TurnEvents
	Session router.SessionID
	Spec    channelbase.SessionSpec
	Prompt  channelbase.Prompt
	// Stop may be set by the script. It starts as [channelbase.StopEndTurn].
	Stop channelbase.StopReason

	calls int
}

// Call asks permission for a tool and, if it is allowed, reports that it ran.
func (t *Turn) Call(ctx context.Context, call channelbase.ToolCall) (allowed bool) {
	t.calls++
	call.ID, call.Status = fmt.Sprintf("call-%d-%d", len(t.Prompt.Text), t.calls), channelbase.ToolPending
	t.Tool(call)
	allowed = t.Permit(ctx, channelbase.PermissionRequest{Call: call}).Verdict == channelbase.Allow
	if call.Status = channelbase.ToolFailed; allowed {
		call.Status = channelbase.ToolCompleted
	}
	t.Tool(call)
	return allowed
}

// Shell is [Turn.Call] for a command.
func (t *Turn) Shell(ctx context.Context, command string) (allowed bool) {
	input, _ := json.Marshal(map[string]string{"command": command}) // strings always encode
	return t.Call(ctx, channelbase.ToolCall{Name: "run_shell_command", Title: command, Kind: channelbase.ToolExecute, Command: command, Input: input})
}

// Work takes a while, and reports false if the turn is cancelled meanwhile.
func (t *Turn) Work(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Agent is an agent in memory: a [channelbase.Bridge] that plays a [Script]. Like
// a real one, it refuses a prompt to a session that is closed or busy.
type Agent struct {
	mu       sync.Mutex
	script   Script
	fault    func(channelbase.SessionSpec) error
	serial   int
	sessions map[router.SessionID]*session
	turns    []*Turn
}

type session struct {
	spec channelbase.SessionSpec
	open bool
	kill context.CancelCauseFunc // set during a turn
}

// NewAgent returns an agent that plays script.
func NewAgent(script Script) *Agent {
	return &Agent{script: script, sessions: map[router.SessionID]*session{}}
}

// Play replaces the script, from the next prompt on.
func (a *Agent) Play(script Script) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.script = script
}

// FailOpens makes every Open first call fault, and fail with its error if it
// returns one. Nil ends that.
func (a *Agent) FailOpens(fault func(channelbase.SessionSpec) error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.fault = fault
}

// Open implements [channelbase.Bridge].
func (a *Agent) Open(_ context.Context, spec channelbase.SessionSpec) (router.SessionID, error) {
	a.mu.Lock()
	fault := a.fault
	a.mu.Unlock()
	if fault != nil {
		if err := fault(spec); err != nil {
			return "", err
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	id := spec.Resume
	if id == "" {
		a.serial++
		id = router.SessionID(fmt.Sprint("session-", a.serial))
		a.sessions[id] = &session{spec: spec}
	}
	s := a.sessions[id]
	if s == nil || s.spec.Cwd != spec.Cwd {
		return "", channelbase.ErrSessionGone
	}
	s.spec, s.open = spec, true
	return id, nil
}

// Prompt implements [channelbase.Bridge].
func (a *Agent) Prompt(ctx context.Context, id router.SessionID, prompt channelbase.Prompt, events channelbase.TurnEvents) (channelbase.Result, error) {
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	a.mu.Lock()
	s, script := a.sessions[id], a.script
	if s == nil || !s.open || s.kill != nil {
		defer a.mu.Unlock()
		if s != nil && !s.open {
			return channelbase.Result{}, channelbase.ErrAgentDied
		}
		return channelbase.Result{}, fmt.Errorf("session %s is unknown or busy", id)
	}
	turn := &Turn{TurnEvents: events, Session: id, Spec: s.spec, Prompt: prompt, Stop: channelbase.StopEndTurn}
	s.kill, a.turns = kill, append(a.turns, turn)
	a.mu.Unlock()

	err := script(ctx, turn)
	a.mu.Lock()
	defer a.mu.Unlock()
	s.kill = nil
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, channelbase.ErrAgentDied):
		return channelbase.Result{}, cause
	case cause != nil:
		return channelbase.Result{Stop: channelbase.StopCancelled}, nil
	}
	return channelbase.Result{Stop: turn.Stop}, err
}

// Close implements [channelbase.Bridge].
func (a *Agent) Close(_ context.Context, id router.SessionID) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.sessions[id]; s != nil {
		s.open = false
	}
	return nil
}

// Die ends every running turn as the agent's death would. Sessions stay resumable.
func (a *Agent) Die() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, s := range a.sessions {
		if s.open = false; s.kill != nil {
			s.kill(channelbase.ErrAgentDied)
		}
	}
}

// Forget loses every session.
func (a *Agent) Forget() {
	a.mu.Lock()
	defer a.mu.Unlock()
	clear(a.sessions)
}

// OpenSessions counts the sessions that are open.
func (a *Agent) OpenSessions() (open int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, s := range a.sessions {
		if s.open {
			open++
		}
	}
	return open
}

// Turns lists the prompts so far, oldest first.
func (a *Agent) Turns() []*Turn {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.turns)
}
