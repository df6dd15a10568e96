// Package redial keeps a connection up. A connection that ends is replaced at
// once, since a platform may not keep messages for a bot that is away; only
// repeated failures are spaced out.
package redial

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/jonboulle/clockwork"
)

const (
	firstPause = 100 * time.Millisecond
	// MaxPause is the longest wait between two attempts.
	MaxPause = 15 * time.Second
	// steady is how long a connection must last to clear the count of failures.
	steady = 5 * time.Second
)

// Loop dials again and again. Every field is required.
type Loop struct {
	// Dial opens a connection. The wait that it returns blocks until ctx ends or
	// a replacement is needed, and gives the fault, or nil for a routine
	// handover, during which the old connection may still be open.
	Dial func(ctx context.Context) (wait func() error, err error)
	// Report is told nil when the link is up, and otherwise why it is not.
	Report func(problem error)
	Clock  clockwork.Clock
	Logger *slog.Logger
}

// Final marks an error of [Loop.Dial] as one that trying again cannot mend.
func Final(err error) error { return finalError{err} }

type finalError struct{ error }

// Run returns nil once ctx ends, or the error that was given to [Final].
func (l Loop) Run(ctx context.Context) error {
	for failures := 0; Pause(ctx, l.Clock, failures); {
		wait, err := l.Dial(ctx)
		if final, ok := errors.AsType[finalError](err); ok {
			l.Report(final.error)
			return final.error
		}
		failures++
		if err == nil {
			l.Report(nil)
			l.Logger.InfoContext(ctx, "connected")
			since := l.Clock.Now()
			if err = wait(); l.Clock.Since(since) >= steady {
				failures = 0
			}
		}
		if err != nil && ctx.Err() == nil {
			l.Report(err)
			l.Logger.WarnContext(ctx, "not connected; dialling again", "error", err, "failures", failures)
		}
	}
	return nil
}

// Pause waits as long as that many failures in a row call for: not at all for
// none or one, then doubling up to [MaxPause], with jitter. It reports false if
// ctx has ended.
func Pause(ctx context.Context, clock clockwork.Clock, failures int) bool {
	if failures > 1 {
		pause := min(firstPause<<min(failures-2, 16), MaxPause)
		timer := clock.NewTimer(pause - rand.N(pause/4))
		defer timer.Stop()
		select {
		case <-timer.Chan():
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
