// Package acp connects channels to a coding agent that speaks the Agent Client
// Protocol on its standard input and output.
//
// [New] makes a [Bridge], and [Bridge.Run] keeps the agent running until its
// context ends. One process serves every session. When it dies it is started
// again, and each session is resumed when it is next needed. A turn that may
// have been the cause is tried again in a spare process of its own.
//
// Every session is put in ask mode, and only ever granted a tool once. The agent
// gets a minimal environment. Qwen Code is also locked down: it asks before each
// command, read, write and fetch, and has no sub-agents, cron, hooks or memory
// of its own, whatever the user's or the workspace's settings say.
//
// Package acptest has a scripted agent for tests.
package acp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"qtag/acp/internal/launch"
	"qtag/channelbase"
	"qtag/internal/secret"
	"qtag/router"
)

const (
	maxSpares = 8
	// callTimeout bounds every request but a prompt. npx may download the agent first.
	callTimeout = 2 * time.Minute
	// grace is how long the agent gets to obey a cancel, a close or the end of its input.
	grace = 5 * time.Second
)

// Bridge is a [channelbase.Bridge] to one agent.
type Bridge struct {
	cfg    Config
	plan   *launch.Plan
	masker *secret.Masker
	spares chan struct{} // holds a token for each spare process
	warned sync.Map

	life    context.Context // ends when Run is told to stop
	stop    context.CancelFunc
	running sync.WaitGroup // the processes

	mu       sync.Mutex
	status   Status
	main     *agent        // nil unless it is ready
	startErr error         // why the latest start failed
	changed  chan struct{} // closed and replaced after each start
	deaths   []time.Time   // the latest few
	sessions map[router.SessionID]*session
}

var _ channelbase.Bridge = (*Bridge)(nil)

// New checks cfg and writes the bridge's files. It does not start the agent.
func New(cfg Config) (*Bridge, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, fmt.Errorf("acp: %w", err)
	}
	b := &Bridge{
		cfg: cfg, plan: &launch.Plan{}, spares: make(chan struct{}, maxSpares), changed: make(chan struct{}),
		status: Status{State: StateNew}, sessions: map[router.SessionID]*session{},
	}
	if cfg.Serve == nil {
		b.plan, err = launch.New(launch.Options{
			Host: cfg.HostEnv, Env: cfg.Env, Dir: cfg.Dir, Model: cfg.Model, ExcludeTools: cfg.ExcludeTools,
			CoreTools: cfg.CoreTools, AllowMCPServers: cfg.AllowMCPServers, VisibleTools: cfg.VisibleTools,
		})
		if err != nil {
			return nil, fmt.Errorf("acp: %w", err)
		}
		if err := b.plan.Write(); err != nil {
			return nil, fmt.Errorf("acp: Config.Dir: %w", err)
		}
	}
	b.masker = secret.NewMasker(b.plan.Secrets...)
	b.life, b.stop = context.WithCancel(context.Background())
	return b, nil
}

// PrivateDirs returns the folders that hold the agent's login, settings and
// transcripts, and the bridge's own. No room may read them. They need not exist.
func (b *Bridge) PrivateDirs() []string { return slices.Clone(b.plan.PrivateDirs) }

// Secrets returns the credentials in the agent's environment and settings, for masking.
func (b *Bridge) Secrets() []string { return slices.Clone(b.plan.Secrets) }

var errStopped = errors.New("the bridge has stopped")

// withTimeout is context.WithTimeoutCause on the bridge's clock.
func (b *Bridge) withTimeout(ctx context.Context, limit time.Duration, cause error) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := b.cfg.Clock.AfterFunc(limit, func() { cancel(cause) })
	return ctx, func() {
		timer.Stop()
		cancel(nil)
	}
}

func (b *Bridge) warnOnce(message string) {
	if _, repeated := b.warned.LoadOrStore(message, true); !repeated {
		b.cfg.Logger.Warn(message)
	}
}
