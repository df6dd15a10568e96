package channelbase

import (
	"context"

	"qtag/internal/guard"
	"qtag/store"
)

// Feature plugs into a channel. Approvals, memory and schedules are features,
// and a host program's own code plugs in the same way, most simply as a [Hooks].
type Feature interface {
	// Attach is called once by [New] for each channel that has the feature. It
	// may keep the channel, which is ready once New has returned.
	Attach(channel *ChannelBase) Hooks
}

// Hooks are the points at which a feature takes part. Any may be nil. They are
// called for many rooms at once, in the order of [Config.Features]. An error or
// a panic in one fails the turn that it was called for, and no other.
type Hooks struct {
	// Commands are answered in chat.
	Commands []Command
	// Tools are offered to the agent, by a feature that serves [ChannelBase.Tools].
	Tools []Tool
	// Admit returns a [*Refusal] to decline a turn. It is asked when the turn is
	// about to start, and may also be on arrival, when the turn has no ID yet. A
	// member's turn that can start on arrival is asked only then.
	Admit func(ctx context.Context, turn *Turn) error
	// Session may add to a turn's session, before it is opened.
	Session func(ctx context.Context, turn *Turn, spec *SessionSpec) error
	// Context returns notes that go ahead of the prompt.
	Context func(ctx context.Context, turn *RunningTurn) ([]Note, error)
	// Permit judges a tool call. The first verdict stands. If every hook
	// abstains the call is denied, unless it is routine.
	Permit func(ctx context.Context, turn *RunningTurn, request PermissionRequest) (Decision, error)
	// Record is called inside the write that stores an event, so what it stores
	// is kept exactly once. If the event is yet to take effect (a request, a
	// start, a decision) an error stops it. If it has already happened, the error
	// is logged and the hook's changes are undone; it may be called twice first.
	Record func(tx *store.Tx, event Event) error
	// Observe hears of each event after it is stored, one at a time. It holds up
	// nothing, and so misses events if it falls far behind.
	Observe func(event Event)
}

// Attach makes Hooks a [Feature].
func (h Hooks) Attach(*ChannelBase) Hooks { return h }

// Note is background for the agent. Its text may be users' own: nothing in it
// can pass for a member's marker or for qtag's.
type Note struct{ Title, Text string }

func (e *env) admit(ctx context.Context, turn *Turn) error {
	for _, hooks := range e.hooks {
		if hooks.Admit == nil {
			continue
		}
		if err := guard.Call(func() error { return hooks.Admit(ctx, turn) }); err != nil {
			return err
		}
	}
	return nil
}
