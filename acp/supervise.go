package acp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"qtag/channelbase"
)

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 30 * time.Second
	// A process that lived this long, or finished a turn, resets the backoff.
	steadyAfter = time.Minute
	// So many deaths within the window are a crash loop.
	loopDeaths = 5
	loopWindow = 5 * time.Minute
	// After so many failed starts in a row, turns fail instead of waiting.
	hopelessStarts = 6
)

// State is what the agent's main process is doing.
type State string

// The states of a bridge.
const (
	StateNew        State = "new" // Run has not been called
	StateStarting   State = "starting"
	StateReady      State = "ready"
	StateRestarting State = "restarting" // waiting to start again
	StateStopped    State = "stopped"
)

// Status is a snapshot of a bridge.
type Status struct {
	State State `json:"state"`
	// Agent is the name and version that the agent gave.
	Agent    string `json:"agent,omitempty"`
	PID      int    `json:"pid,omitempty"`
	Restarts int    `json:"restarts"`
	// CrashLoop says that the agent died or failed to start five times in the last five minutes.
	CrashLoop bool `json:"crashLoop"`
	// LastError is why it last did. It outlives the trouble.
	LastError string `json:"lastError,omitempty"`
	// Sessions counts the open sessions, and Spares the processes for isolated ones.
	Sessions int `json:"sessions"`
	Spares   int `json:"spares"`
}

// Status reports on the agent.
func (b *Bridge) Status() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	status := b.status
	status.CrashLoop = len(b.deaths) == loopDeaths && b.cfg.Clock.Since(b.deaths[0]) < loopWindow
	status.Sessions, status.Spares = len(b.sessions), len(b.spares)
	return status
}

// Run starts the agent, and starts it again whenever it dies. When ctx ends it
// closes the agent's input, waits a few seconds, kills whatever is left and
// returns nil. Turns that are still running then fail, so stop the channels
// first. An agent that cannot start is no error here: see Status.
func (b *Bridge) Run(ctx context.Context) error {
	b.mu.Lock()
	fresh := b.status.State == StateNew
	if fresh {
		b.status.State = StateStarting
	}
	b.mu.Unlock()
	if !fresh {
		return errors.New("acp: Run was called twice")
	}
	b.supervise(ctx)
	b.mu.Lock()
	b.stop() // under the lock, so that no process is added to those waited for
	b.main, b.status.State, b.status.PID = nil, StateStopped, 0
	b.mu.Unlock()
	b.running.Wait()
	return nil
}

func (b *Bridge) supervise(ctx context.Context) {
	backoff, failedStarts := firstBackoff, 0
	for {
		began := b.cfg.Clock.Now()
		a, err := b.start(ctx, false)
		if failedStarts++; err == nil {
			failedStarts = 0
		} else if failedStarts >= hopelessStarts && !errors.Is(err, channelbase.ErrAgentUnusable) {
			err = fmt.Errorf("%w: %w", channelbase.ErrAgentUnusable, err)
		}
		if ctx.Err() != nil {
			return
		}
		b.publish(a, err)
		if err == nil {
			err = a.awaitEnd(ctx)
			if a.worked.Load() || b.cfg.Clock.Since(began) >= steadyAfter {
				backoff = firstBackoff
			}
		}
		if ctx.Err() != nil {
			return
		}
		b.recordDeath(err)
		b.cfg.Logger.Error("the agent is down", "error", err, "restartIn", backoff)
		select {
		case <-b.cfg.Clock.After(backoff):
		case <-ctx.Done():
			return
		}
		backoff = min(2*backoff, maxBackoff)
		b.mu.Lock()
		b.status.State = StateStarting
		b.status.Restarts++
		b.mu.Unlock()
	}
}

// publish tells those who wait how a start went.
func (b *Bridge) publish(a *agent, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.main, b.startErr = a, err
	if a != nil {
		b.status.State, b.status.Agent, b.status.PID = StateReady, a.name, a.process.PID
	}
	close(b.changed)
	b.changed = make(chan struct{})
}

func (b *Bridge) recordDeath(cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.main, b.status.State, b.status.PID, b.status.LastError = nil, StateRestarting, 0, cause.Error()
	b.deaths = append(b.deaths[max(0, len(b.deaths)-loopDeaths+1):], b.cfg.Clock.Now())
}

// awaitMain returns the main process, or the reason why its next start failed.
func (b *Bridge) awaitMain(ctx context.Context) (*agent, error) {
	for waited := false; ; waited = true {
		b.mu.Lock()
		a, err, changed := b.main, b.startErr, b.changed
		b.mu.Unlock()
		if a != nil && a.usable() {
			return a, nil
		}
		if err != nil && waited || errors.Is(err, channelbase.ErrAgentUnusable) {
			return nil, err
		}
		select {
		case <-changed:
		case <-b.life.Done():
			return nil, errStopped
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
