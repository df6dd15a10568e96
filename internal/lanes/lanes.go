// Package lanes drains stored queues, one goroutine for each queue that has
// work and none for those that are idle.
package lanes

import (
	"context"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"qtag/internal/guard"
)

// Step does one piece of a queue's work and reports whether more is waiting. A
// step that waits for a while may watch woken, and then reports more. ctx ends
// when the set is stopping.
type Step[K comparable] func(ctx context.Context, key K, woken <-chan struct{}) (more bool, err error)

func (step Step[K]) call(ctx context.Context, key K, woken <-chan struct{}) (more bool, err error) {
	err = guard.Call(func() (err error) {
		more, err = step(ctx, key, woken)
		return err
	})
	return more, err
}

// Set runs a [Step] for each woken key until it has no more work. Steps for
// one key never overlap. A step that fails or panics is tried again after a
// growing pause.
type Set[K comparable] struct {
	step   Step[K]
	failed func(K, error)
	clock  clockwork.Clock

	mu      sync.Mutex
	ctx     context.Context // nil while the set is not running
	lanes   map[K]*lane
	workers sync.WaitGroup
}

type lane struct{ woken, idle chan struct{} }

// New returns a set that is not yet running. failed hears of each error.
func New[K comparable](clock clockwork.Clock, step Step[K], failed func(K, error)) *Set[K] {
	return &Set[K]{step: step, failed: failed, clock: clock, lanes: map[K]*lane{}}
}

// Start lets Wake take effect. The caller then wakes the keys that have work.
func (s *Set[K]) Start(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ctx = ctx
}

// Wake says that a key has work. It never blocks.
func (s *Set[K]) Wake(key K) { s.Offer(key, s.step) }

// Offer is Wake for a caller that has the work in hand. If the key was idle,
// first takes the place of its first step, and need not read the queue.
func (s *Set[K]) Offer(key K, first Step[K]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if running := s.lanes[key]; running != nil {
		select {
		case running.woken <- struct{}{}:
		default:
		}
		return
	}
	if ctx := s.ctx; ctx != nil {
		fresh := &lane{woken: make(chan struct{}, 1), idle: make(chan struct{})}
		s.lanes[key] = fresh
		s.workers.Go(func() { s.drain(ctx, key, fresh, first) })
	}
}

// Busy returns a channel that is closed when a key next runs out of work, or
// nil if it has none now.
func (s *Set[K]) Busy(key K) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if running := s.lanes[key]; running != nil {
		return running.idle
	}
	return nil
}

// Stop starts no more lanes and waits for those that run. Steps that should
// leave their work for later report none once their context has ended.
func (s *Set[K]) Stop() {
	s.mu.Lock()
	s.ctx = nil
	s.mu.Unlock()
	s.workers.Wait()
}

func (s *Set[K]) drain(ctx context.Context, key K, l *lane, step Step[K]) {
	const firstPause, longestPause = time.Second, 30 * time.Second
	for pause := firstPause; ; step = s.step {
		more, err := step.call(ctx, key, l.woken)
		switch {
		case err == nil:
			pause = firstPause
		case ctx.Err() != nil:
			more = false
		default:
			s.failed(key, err)
			more = Sleep(ctx, s.clock, pause) == nil
			pause = min(2*pause, longestPause)
		}
		if !more && s.retire(key, l) {
			return
		}
		select {
		case <-l.woken: // the next step will see whatever that announced
		default:
		}
	}
}

func (s *Set[K]) retire(key K, l *lane) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(l.woken) > 0 {
		return false
	}
	delete(s.lanes, key)
	close(l.idle)
	return true
}

// Sleep waits for a duration, or returns the cause of ctx's end.
func Sleep(ctx context.Context, clock clockwork.Clock, d time.Duration) error {
	timer := clock.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.Chan():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Every runs a chore now, and again after each rest, until ctx ends. It reports
// the failures that the end of ctx did not cause.
func Every(ctx context.Context, clock clockwork.Clock, rest time.Duration, chore func(context.Context) error, failed func(error)) {
	for {
		if err := chore(ctx); err != nil && ctx.Err() == nil {
			failed(err)
		}
		if Sleep(ctx, clock, rest) != nil {
			return
		}
	}
}
