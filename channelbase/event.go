package channelbase

import (
	"context"
	"time"

	"qtag/internal/guard"
	"qtag/store"
)

// EventKind names a kind of [Event]. Features add their own.
type EventKind string

// The channel's own events, and the fields that each sets.
const (
	EventRefused     EventKind = "message.refused" // Reason
	EventRequested   EventKind = "task.requested"  // Turn
	EventStarted     EventKind = "task.started"    // Turn; once for each run
	EventFinished    EventKind = "task.finished"   // Turn, Outcome, Reason
	EventCommand     EventKind = "command.run"     // Detail is its name; Reason if it was refused or failed
	EventDecided     EventKind = "tool.decided"    // Turn, Tool, Decision, Reason
	EventToolCalled  EventKind = "tool.called"     // Turn, Tool
	EventUsage       EventKind = "usage.reported"  // Turn, Usage
	EventDelivered   EventKind = "delivery.done"   // the whole of a turn's answer
	EventUndelivered EventKind = "delivery.failed" // Reason, Detail; Answer if it was one
)

// Event is something that happened in a room.
type Event struct {
	Kind EventKind
	// At is filled in when the event is raised.
	At   time.Time
	Room Room
	// Member is whose doing it was: for a tool, the member whose turn is running.
	Member Member
	// TurnID is the turn, command or message concerned, if any.
	TurnID TurnID
	Reason Reason
	Detail string

	Turn     *Turn
	Outcome  *Outcome
	Tool     *ToolCall
	Decision *Decision
	Usage    Usage
	// Answer says that an undelivered message was part of a turn's answer.
	Answer bool
}

// Event returns an event of the turn, attributed to its requester.
func (t *Turn) Event(kind EventKind) Event {
	return Event{Kind: kind, Room: t.Room, Member: t.Requester(), TurnID: t.ID, Turn: t}
}

// Emit raises a feature's own event as part of a write. It reaches every Record
// hook, and the first error is returned; observers hear of it after the commit.
func (c *ChannelBase) Emit(tx *store.Tx, event Event) error { return c.env.emit(tx, event) }

// feedSize is how far observers may fall behind.
const feedSize = 1024

// emit raises an event that a Record hook can still prevent.
func (e *env) emit(tx *store.Tx, event Event) error {
	event.At = e.clock.Now()
	e.publish(tx, event)
	return e.record(tx, event)
}

// report raises an event that has already happened, and that a broken hook must
// therefore not keep out of the store.
func (e *env) report(tx *store.Tx, event Event) {
	event.At = e.clock.Now()
	e.publish(tx, event)
	if len(e.recorders) == 0 || tx.Try(func(tx *store.Tx) error { return e.record(tx, event) }) == nil {
		return
	}
	for _, record := range e.recorders {
		if err := tx.Try(func(tx *store.Tx) error { return record(tx, event) }); err != nil {
			e.log.Error("a Record hook failed", "event", event.Kind, "ref", event.TurnID, "error", err)
		}
	}
}

func (e *env) record(tx *store.Tx, event Event) error {
	for _, record := range e.recorders {
		if err := guard.Call(func() error { return record(tx, event) }); err != nil {
			return hookError{err}
		}
	}
	return nil
}

// hookError marks a failure that trying the same write again will not mend.
type hookError struct{ error }

func (e hookError) Unwrap() error { return e.error }

func (e *env) watched() bool { return len(e.recorders) > 0 || e.feed != nil }

func (e *env) publish(tx *store.Tx, event Event) {
	if e.feed == nil {
		return
	}
	tx.AfterCommit(func() {
		select {
		case e.feed <- event:
		default:
			e.missed.Add(1)
		}
	})
}

// observe feeds the observers until ctx ends and they have caught up.
func (e *env) observe(ctx context.Context) {
	for ctx.Err() == nil || len(e.feed) > 0 {
		select {
		case <-ctx.Done():
		case event := <-e.feed:
			e.notify(event)
		}
	}
}

func (e *env) notify(event Event) {
	for _, hooks := range e.hooks {
		if hooks.Observe == nil {
			continue
		}
		if err := guard.Call(func() error { hooks.Observe(event); return nil }); err != nil {
			e.log.Error("an Observe hook failed", "event", event.Kind, "error", err)
		}
	}
	if len(e.feed) == 0 && e.missed.Load() > 0 {
		e.log.Warn("an Observe hook is too slow and missed events", "missed", e.missed.Swap(0))
	}
}
