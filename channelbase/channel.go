package channelbase

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"qtag/internal/guard"
	"qtag/router"
)

// ChannelBase is one bot app with its rooms: the path from a platform's message
// to the agent, and from the agent's answer back. It is safe for concurrent use.
type ChannelBase struct {
	env      *env
	inbox    *inbox
	commands *commands
	runner   *runner
	outbox   *outbox
	tools    []Tool
	started  atomic.Bool
	serving  atomic.Bool
}

// New checks a config and brings the store's tables up to date. Nothing is
// received, run or sent until [ChannelBase.Run].
func New(ctx context.Context, config Config) (*ChannelBase, error) {
	c, err := assemble(ctx, config.withDefaults())
	if err != nil {
		return nil, fmt.Errorf("channel %q: %w", config.Name, err)
	}
	return c, nil
}

func assemble(ctx context.Context, config Config) (*ChannelBase, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	e, err := newEnv(ctx, config)
	if err != nil {
		return nil, err
	}
	c := &ChannelBase{env: e, outbox: newOutbox(e)}
	e.owner = &ownership{env: e, adopt: c.adopt}
	c.commands = newCommands(c)
	c.runner = newRunner(c)
	c.inbox = &inbox{env: e, commands: c.commands, runner: c.runner, outbox: c.outbox}
	offered := c.builtinCommands()
	if e.adapter.files != nil {
		c.tools = append(c.tools, sendFileTool())
	}
	for _, feature := range config.Features {
		hooks := feature.Attach(c)
		e.attach(hooks)
		offered = append(offered, hooks.Commands...)
		c.tools = append(c.tools, hooks.Tools...)
	}
	return c, errors.Join(c.commands.register(offered), checkTools(c.tools))
}

// Run picks up whatever an earlier run left, and serves until ctx ends or the
// adapter gives up. It then stops intake, gives running turns
// [Config.StopGrace], sends what can be sent at once, and returns when its
// goroutines have. The rest stays stored. A channel runs once.
func (c *ChannelBase) Run(ctx context.Context) error {
	if c.started.Swap(true) {
		return fmt.Errorf("channel %q: Run was called twice", c.env.name)
	}
	// Intake ends first, then the work on rooms, and last the helpers.
	defer runUntilReturn(ctx, c.env.observe)()
	defer runUntilReturn(ctx, c.tidy)()
	defer runUntilReturn(ctx, c.runner.sessions.makeRoom)()
	ready := make(chan error, 1)
	defer runUntilReturn(ctx, func(ctx context.Context) { c.serve(ctx, func(err error) { ready <- err }) })()

	var err error
	select {
	case <-ctx.Done():
	case err = <-ready:
	}
	if err == nil && ctx.Err() == nil {
		c.serving.Store(true)
		defer c.serving.Store(false)
		err = guard.Call(func() error { return c.env.config.Adapter.Run(ctx, c.inbox) })
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("channel %q: %w", c.env.name, err)
	}
	return nil
}

// runUntilReturn runs work past the end of ctx, until stop is called.
func runUntilReturn(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// HandleInbound is [Inbox.HandleInbound], for a host that receives messages itself.
func (c *ChannelBase) HandleInbound(ctx context.Context, message Inbound) error {
	return c.inbox.HandleInbound(ctx, message)
}

// Name returns the channel's name.
func (c *ChannelBase) Name() string { return c.env.name }

// Scope tells who shares a session.
func (c *ChannelBase) Scope() router.Scope { return c.env.router.Scope() }

// Capabilities returns the adapter's, with the config's overrides.
func (c *ChannelBase) Capabilities() Capabilities { return c.env.terms().override(c.env.caps) }

// Logger returns the channel's logger, which masks its secrets.
func (c *ChannelBase) Logger() *slog.Logger { return c.env.log }

// Mask hides the secrets that the channel knows.
func (c *ChannelBase) Mask(text string) string { return c.env.masker.Mask(text) }

// Settings returns a chat's settings, with defaults filled in.
func (c *ChannelBase) Settings(chat Chat) RoomSettings { return c.env.settings(chat) }

// Access asks the policy about a person in a chat, as things stand now.
func (c *ChannelBase) Access(ctx context.Context, chat Chat, member UserID) (Access, error) {
	return c.env.access(ctx, chat, member)
}

// Workspace returns the folder in which the agent works for a chat.
func (c *ChannelBase) Workspace(chat Chat) string {
	home := c.env.home(c.env.room(chat))
	return c.env.terms().folders.workspace(home, c.env.settings(home.Chat).Cwd)
}

// Records returns the records of the channel's store.
func (c *ChannelBase) Records() *Records { return c.env.records }
