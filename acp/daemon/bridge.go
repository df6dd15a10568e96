// Package daemon connects channels to a running "qwen serve", over its REST
// routes and event streams. It is used like package acp: [New] makes a [Bridge],
// and [Bridge.Run] watches the daemon until its context ends.
//
// The daemon outlives qtag. A dropped stream is resumed, a gap in one is filled
// from the transcript, and a turn that goes on while qtag is down is rejoined
// at the next start. A session that was reaped, or lost in a restart, is resumed
// when it is next needed.
//
// qtag cannot lock down a process that it does not start. [Config.Settings] and
// [Config.Environment] give what the daemon must be started with, and every
// session is checked against them before its first prompt.
//
// All of the daemon's sessions reach qtag's tools at one address, so a call does
// not say which room it is from. [Bridge.Claim] tells.
//
// Package daemontest has a fake daemon for tests.
package daemon

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"qtag/acp"
	"qtag/acp/internal/launch"
	"qtag/channelbase"
	"qtag/router"
)

// grace is how long the daemon gets to obey a cancel, and then a close.
const grace = 5 * time.Second

// Bridge is a [channelbase.Bridge] and a [channelbase.Rejoiner] to one daemon.
type Bridge struct {
	cfg      Config
	api      *api
	plan     *launch.Plan
	lockdown lockdown
	grants   grants

	mu       sync.Mutex
	status   acp.Status
	sessions map[router.SessionID]*session
	resting  map[*session]*stream
	full     map[string]time.Time // by workspace: when the daemon said to ask for a session again
}

var _ interface {
	channelbase.Bridge
	channelbase.Rejoiner
} = (*Bridge)(nil)

// New checks cfg. It does not call the daemon.
func New(cfg Config) (*Bridge, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, fmt.Errorf("daemon: %w", err)
	}
	b := &Bridge{
		cfg: cfg, grants: grants{clock: cfg.Clock, issued: map[string]*grant{}},
		status: acp.Status{State: acp.StateNew}, sessions: map[router.SessionID]*session{},
		resting: map[*session]*stream{}, full: map[string]time.Time{},
	}
	if b.lockdown, err = newLockdown(cfg); err == nil {
		b.plan, err = launch.New(launch.Options{Host: cfg.HostEnv})
	}
	if err != nil {
		return nil, fmt.Errorf("daemon: %w", err)
	}
	b.api = newAPI(cfg, b.Secrets())
	return b, nil
}

// PrivateDirs returns the paths that hold the daemon's login, settings and
// transcripts. No room may read them. They need not exist.
func (b *Bridge) PrivateDirs() []string {
	return present(append([]string{b.cfg.SettingsFile}, b.plan.PrivateDirs...))
}

// Secrets returns the tokens, and the credentials that the daemon is likely to hold, for masking.
func (b *Bridge) Secrets() []string {
	return present(append([]string{b.cfg.Token, b.cfg.Tools.Token}, b.plan.Secrets...))
}

func present(values []string) []string {
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}

// withGrace returns a context that outlives ctx, but only briefly.
func (b *Bridge) withGrace(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	timer := b.cfg.Clock.AfterFunc(grace, func() { cancel(context.DeadlineExceeded) })
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}
