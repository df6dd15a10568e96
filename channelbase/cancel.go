package channelbase

import (
	"cmp"
	"context"
	"slices"

	"qtag/router"
	"qtag/store"
)

// Cancel ends one of the channel's turns, waiting or running, as part of a
// write. The room is not told. A turn that is over is left as it is.
func (c *ChannelBase) Cancel(tx *store.Tx, id TurnID, by Member) error {
	e, found, err := store.One(tx, scanEntry, selectEntry+`WHERE id = $1 AND channel = $2 AND finished_at = 0 AND origin <> 'command'`, id, c.env.name)
	if !found {
		return err
	}
	return c.runner.cancelEntry(tx, e, by)
}

// cancelEntry ends a waiting turn, or tells a running one to end. That is stored,
// so a crash in between does not bring the turn back.
func (r *runner) cancelEntry(tx *store.Tx, e *entry, by Member) error {
	if err := r.owner.wake(tx, nudge{e.Room.ID, e.ID}, func() { r.interrupt(e.Route, e.ID) }); err != nil {
		return err
	}
	if e.state == StateWaiting {
		return r.conclude(tx, &e.Turn, ending{Outcome: Outcome{
			State: StateCancelled, Reason: ReasonCancelled, Detail: "by " + cmp.Or(string(by.ID), "the host"),
		}})
	}
	return tx.Do(`UPDATE qtag_inbox SET reason = $1 WHERE id = $2`, ReasonCancelled, e.ID)
}

// interrupt cancels a turn if it is the one running on a route.
func (r *runner) interrupt(route router.Key, id TurnID) {
	if turn := r.on(route); turn != nil && turn.ID == id {
		turn.Cancel(&Refusal{Reason: ReasonCancelled})
	}
}

func cancelTurn(ctx context.Context, call *Invocation) error {
	return call.Commit(ctx, func(tx *store.Tx) (Text, error) {
		pending, err := call.channel.env.pending(tx, call.Room.ID)
		if err != nil {
			return Text{}, err
		}
		// Not what was sent after it, nor what is already on its way out.
		pending = slices.DeleteFunc(pending, func(e *entry) bool { return e.ID > call.ID || e.reason != "" })
		target, err := pickToCancel(call, pending)
		if err != nil {
			return Text{}, err
		}
		if err := call.requireSayOver(&target.Turn); err != nil {
			return Text{}, err
		}
		return say.cancelled.With(call.channel.env.describeTask(&target.Turn)), call.channel.runner.cancelEntry(tx, target, call.Sender)
	})
}

// pickToCancel prefers the sender's own turns, so that an operator who takes a
// message back does not stop a colleague's work instead.
func pickToCancel(call *Invocation, pending []*entry) (*entry, error) {
	if id, named := findTurnID(call.Args); named {
		pending = slices.DeleteFunc(pending, func(e *entry) bool { return e.ID != id })
	}
	var own *entry
	var running []*entry
	for _, e := range pending {
		if e.Attended() && e.belongsTo(call.Sender.ID) && (own == nil || own.state != StateRunning) {
			own = e
		}
		if e.state == StateRunning {
			running = append(running, e)
		}
	}
	here := slices.IndexFunc(running, func(e *entry) bool { return e.Route == call.Route })
	switch {
	case own != nil:
		return own, nil
	case here >= 0:
		return running[here], nil
	case len(running) == 1:
		return running[0], nil
	case len(pending) == 1:
		return pending[0], nil
	case len(pending) > 1:
		c := call.channel
		return nil, &Refusal{Reason: reasonAmbiguous, Text: say.whichTurn.With(c.CommandName("who"), c.CommandName("cancel"), pending[0].ID)}
	}
	return nil, &Refusal{Reason: reasonNothingToDo, Text: say.nothingToCancel}
}
