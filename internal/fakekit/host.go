// Package fakekit is the scaffolding of a fake platform: servers and timers that
// end together, and a journal of what happened. It knows no platform's protocol.
package fakekit

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
)

// Host owns a fake's goroutines.
type Host struct {
	// Open ends at Close.
	Open  context.Context
	Clock clockwork.Clock

	mu      sync.Mutex
	close   context.CancelFunc
	running sync.WaitGroup
}

// NewHost uses the real clock if clock is nil.
func NewHost(clock clockwork.Clock) *Host {
	if clock == nil {
		clock = clockwork.NewRealClock()
	}
	h := &Host{Clock: clock}
	h.Open, h.close = context.WithCancel(context.Background())
	return h
}

// Go runs do, unless the host has closed. Close waits for it.
func (h *Host) Go(do func()) (started bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if started = h.Open.Err() == nil; started {
		h.running.Go(do)
	}
	return started
}

// After runs do later, unless the host closes first.
func (h *Host) After(delay time.Duration, do func()) {
	timer := h.Clock.NewTimer(delay)
	h.Go(func() {
		defer timer.Stop()
		select {
		case <-timer.Chan():
			do()
		case <-h.Open.Done():
		}
	})
}

// Serve answers on listener until Close.
func (h *Host) Serve(listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	h.Go(func() {
		defer context.AfterFunc(h.Open, func() { _ = server.Close() })()
		_ = server.Serve(listener)
		_ = server.Close() // It waits for one that is under way.
	})
}

// Close stops the servers, and waits for the goroutines.
func (h *Host) Close() {
	h.mu.Lock()
	h.close()
	h.mu.Unlock()
	h.running.Wait()
}
