package channelbase

import (
	"context"
	"errors"
	"time"

	"qtag/router"
	"qtag/store"
)

// Command is something that members type and that qtag answers itself, at once,
// even while a turn runs. A room's commands run one at a time, in order.
type Command struct {
	// Name is what follows the slash. It and Aliases match in any case or width.
	Name    string
	Aliases []string
	// Phrases also invoke it, with no slash, when a message starts with one and
	// a colon, as "记住：..." does.
	Phrases []string
	// Usage shows its arguments in /help, and Help says what it does.
	Usage string
	Help  Text
	// Repeatable says that it may run again if a crash came before its reply,
	// which holds if all that it changes is changed in [Invocation.Commit].
	// Otherwise the room is told that it was interrupted.
	Repeatable bool
	// Run answers with [Invocation.Reply] or [Invocation.Commit], or returns a
	// [*Refusal]. Any other error is logged, and reported by reference.
	Run func(ctx context.Context, call *Invocation) error
}

// Invocation is one use of a [Command].
type Invocation struct {
	ID     TurnID
	Room   Room
	Thread ThreadID
	// Route is where the sender's own messages go.
	Route  router.Key
	Sender Member
	Role   Role
	// SentAt is when it was typed, by the platform's clock.
	SentAt time.Time
	Quote  *Quote
	// Name is the name, alias or phrase that was typed, folded. Args is the rest,
	// as typed.
	Name, Args string

	channel *ChannelBase
	turn    *Turn
	command *Command
	done    bool
}

// Channel returns the channel that it came from.
func (call *Invocation) Channel() *ChannelBase { return call.channel }

// RequireOperator returns a [*Refusal] unless the sender is an operator.
func (call *Invocation) RequireOperator() error {
	if call.Role < RoleOperator {
		return &Refusal{Reason: ReasonNotOperator, Text: say.notOperator}
	}
	return nil
}

// Reply answers a command that changes nothing in the store.
func (call *Invocation) Reply(ctx context.Context, text Text) error {
	return call.Commit(ctx, func(*store.Tx) (Text, error) { return text, nil })
}

// Commit stores a change, its reply and the fact that the command is done in
// one write. So the change happens once, and is never confirmed unless it is
// stored. The reply may be empty. After a Commit succeeds there can be no other.
func (call *Invocation) Commit(ctx context.Context, change func(*store.Tx) (reply Text, err error)) error {
	if call.done {
		return errors.New("the command has been answered already")
	}
	err := call.channel.env.db.Write(ctx, func(tx *store.Tx) error {
		reply, err := change(tx)
		if err != nil {
			return err
		}
		return call.channel.commands.conclude(tx, call.turn, call.command, ending{Outcome{State: StateAnswered}, reply})
	})
	call.done = err == nil
	return err
}

// Event returns an event attributed to the sender, for [ChannelBase.Emit].
func (call *Invocation) Event(kind EventKind) Event {
	return Event{Kind: kind, Room: call.Room, Member: call.Sender, TurnID: call.ID}
}
