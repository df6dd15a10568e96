// Package adapterkit holds what every platform's adapter needs and none should
// write again: the life of a Run, the count of calls, checks on a config, and
// JSON as platforms take it.
package adapterkit

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"qtag/internal/keyqueue"
)

// Runs lets an adapter run once at a time, and lets other goroutines reach the
// state of its latest Run.
type Runs[T any] struct {
	started chan struct{} // Closed by the first Begin.

	mu      sync.Mutex
	latest  *T
	running bool
}

// NewRuns returns the runs of an adapter that has had none.
func NewRuns[T any]() *Runs[T] { return &Runs[T]{started: make(chan struct{})} }

// Begin starts a run, unless one has begun and not ended.
func (r *Runs[T]) Begin(state *T) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running {
		return errors.New("the adapter is already running")
	}
	if r.latest == nil {
		close(r.started)
	}
	r.latest, r.running = state, true
	return nil
}

// End allows another run to begin.
func (r *Runs[T]) End() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = false
}

// Latest is nil before the first run.
func (r *Runs[T]) Latest() *T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.latest
}

// Await is Latest, once the first run has begun.
func (r *Runs[T]) Await(ctx context.Context) (*T, error) {
	select {
	case <-r.started:
		return r.Latest(), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

const (
	// maxUnstored bounds the memory of messages that wait for the store.
	maxUnstored = 64 << 20
	// stopGrace is how long those messages have once Run is told to stop.
	stopGrace = 3 * time.Second
)

// Backlog holds what one Run has received and not yet stored, in order by key.
type Backlog struct {
	*keyqueue.Queue
	// Running ends with Run's context, and Working outlasts it by a few seconds.
	Running, Working context.Context
	abandon          context.CancelFunc
	clock            clockwork.Clock
}

// NewBacklog takes the context of Run.
func NewBacklog(ctx context.Context, clock clockwork.Clock) Backlog {
	working, abandon := context.WithCancel(context.WithoutCancel(ctx))
	return Backlog{Queue: keyqueue.New(maxUnstored), Running: ctx, Working: working, abandon: abandon, clock: clock}
}

// Drain refuses new jobs, and returns when the rest are done or given up.
func (b Backlog) Drain() { b.DrainAfter(func() {}) }

// DrainAfter takes new jobs until hangUp returns, which it must once Working ends.
func (b Backlog) DrainAfter(hangUp func()) {
	defer b.clock.AfterFunc(stopGrace, b.abandon).Stop()
	hangUp()
	b.Close()
}
