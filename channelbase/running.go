package channelbase

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"
)

// RunningTurn is a turn that the agent is working on, as hooks and tools see it.
type RunningTurn struct {
	*Turn
	env     *env
	channel *ChannelBase

	ctx       context.Context // what the turn does lives no longer than this
	cancel    context.CancelCauseFunc
	clock     turnClock
	mode      ApprovalMode
	express   bool // claimed in the write that stored it
	isolated  bool
	streamed  bool // into a card
	workspace string
	fresh     bool
	briefing  briefing
	prompted  atomic.Bool

	checkpoint *checkpoint // nil unless the bridge is a Rejoiner
	rejoined   bool

	mu          sync.Mutex
	sideEffects bool // stored
	denials     []denial
}

func (r *runner) newRunningTurn(turn *Turn, release func()) *RunningTurn {
	t := &RunningTurn{Turn: turn, env: r.env, channel: r.channel, mode: ModeAsk, workspace: r.channel.Workspace(turn.Room.Chat)}
	if turn.Attended() {
		t.streamed = r.usesCards(turn.Room.Chat)
		turn.carded = turn.carded || t.streamed
		t.mode = r.terms().ApprovalMode
	}
	t.ctx, t.cancel = context.WithCancelCause(r.working)
	t.clock.release, t.clock.due = release, r.clock.Now().Add(r.terms().TurnTimeout)
	t.clock.timer = r.clock.AfterFunc(r.terms().TurnTimeout, func() { t.cancel(errTimedOut) })
	return t
}

// Channel returns the turn's channel.
func (t *RunningTurn) Channel() *ChannelBase { return t.channel }

// Workspace returns the folder that the agent works in.
func (t *RunningTurn) Workspace() string { return t.workspace }

// Fresh reports whether this is the first prompt of its session.
func (t *RunningTurn) Fresh() bool { return t.fresh }

// Role returns the rights that everyone who asked for the turn shares.
func (t *RunningTurn) Role(ctx context.Context) (Role, error) {
	least := RoleAdmin
	for _, sender := range t.Senders() {
		access, err := t.env.access(ctx, t.Room.Chat, sender.ID)
		if err != nil {
			return RoleMember, err
		}
		least = min(least, access.Role)
	}
	return least, nil
}

// Done is closed when the turn has ended, or has been told to.
func (t *RunningTurn) Done() <-chan struct{} { return t.ctx.Done() }

// Cancel ends the turn. The refusal's text, if it has any, is posted.
func (t *RunningTurn) Cancel(why *Refusal) { t.cancel(why) }

// Suspend stops the turn's deadline and frees its place among the running
// turns, while it waits for a person. resume waits for a place again.
func (t *RunningTurn) Suspend() (resume func()) {
	t.clock.pause(t.env.clock.Now())
	return sync.OnceFunc(func() {
		release, _ := t.channel.runner.slots.acquire(t.ctx, t.Turn, true) // fails only if the turn is over
		t.clock.proceed(t.env.clock.Now(), release)
	})
}

// end frees what the turn holds, and ends whatever still acts for it.
func (t *RunningTurn) end() {
	t.cancel(context.Canceled)
	t.clock.pause(t.env.clock.Now())
}

// turnClock is a turn's deadline and its place, both given up while it is paused.
type turnClock struct {
	mu      sync.Mutex
	timer   clockwork.Timer
	due     time.Time
	left    time.Duration
	pauses  int
	release func()
}

func (c *turnClock) pause(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses++; c.pauses == 1 {
		c.timer.Stop()
		c.left = c.due.Sub(now)
		c.release()
	}
}

func (c *turnClock) proceed(now time.Time, release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pauses--; c.pauses > 0 {
		release()
		return
	}
	c.release, c.due = release, now.Add(c.left)
	c.timer.Reset(c.left)
}

func (c *turnClock) suspended() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pauses > 0
}
