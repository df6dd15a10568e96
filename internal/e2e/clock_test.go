//go:build linux

package e2e_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jonboulle/clockwork"

	"qtag/gateway"
	"qtag/gateway/settings"
)

// skewedClock is a machine's clock that has been set wrong: the time of day is
// off, and timers run as ever.
type skewedClock struct {
	clockwork.Clock
	offset atomic.Int64
}

func newSkewedClock() *skewedClock { return &skewedClock{Clock: clockwork.NewRealClock()} }

func (c *skewedClock) Now() time.Time                  { return time.Now().Add(time.Duration(c.offset.Load())) }
func (c *skewedClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }
func (c *skewedClock) Until(t time.Time) time.Duration { return t.Sub(c.Now()) }

// serveSkewedGateway is "qtag run" on a clock whose offsets, in nanoseconds, come
// as lines of standard input. It starts after the first.
func serveSkewedGateway(path string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	clock := newSkewedClock()
	jump := func() bool {
		var offset int64
		_, err := fmt.Scanln(&offset)
		if err == nil {
			clock.offset.Store(offset)
		}
		return err == nil
	}
	jump()
	go func() {
		defer stop() // The test has gone.
		for jump() {
			slog.Info("the clock has jumped", "to", clock.Now())
		}
	}()
	file, err := settings.Load(path, os.Environ())
	if err != nil {
		return err
	}
	state, err := gateway.DefaultStateDir()
	if err != nil {
		return err
	}
	g, err := gateway.New(ctx, gateway.Config{Settings: file, StateDir: state, Clock: clock, Logger: slog.New(slog.NewTextHandler(os.Stderr, nil))})
	if err != nil {
		return err
	}
	return g.Run(ctx)
}
