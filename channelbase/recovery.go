package channelbase

import (
	"cmp"
	"context"

	"qtag/router"
	"qtag/store"
)

// maxRuns includes the first.
const maxRuns = 3

// recover decides what becomes of a turn that was cut short, whether by a crash,
// a stop or the agent's death.
func (r *runner) recover(ctx context.Context, e *entry) error {
	return r.db.Write(ctx, func(tx *store.Tx) error {
		if r.on(e.Route) != nil { // not cut short, but only just claimed
			return errOvertaken
		}
		retry, task := r.channel.CommandName("retry"), describeTask(&e.Turn)
		switch {
		case e.reason != "":
			return r.conclude(tx, &e.Turn, ending{Outcome: Outcome{State: StateCancelled, Reason: e.reason}})
		case e.sideEffects:
			return r.conclude(tx, &e.Turn, ending{
				Outcome{State: StateInterrupted, Reason: ReasonSideEffects}, say.interrupted.With(task, retry, e.ID),
			})
		case e.runs >= maxRuns:
			return r.conclude(tx, &e.Turn, ending{
				Outcome{State: StateInterrupted, Reason: ReasonTooManyRuns}, say.tooManyRuns.With(task, e.runs, retry, e.ID),
			})
		}
		tx.AfterCommit(func() { r.log.Info("running an interrupted turn again", "ref", e.ID, "run", e.runs+1) })
		return changeOne(tx, `UPDATE qtag_inbox SET state = 'waiting', checkpoint = '' WHERE id = $1 AND reason = ''`, e.ID)
	})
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

// Cancel ends one of the channel's turns, waiting or running, as part of a
// write. The room is not told. A turn that is over is left as it is.
func (c *ChannelBase) Cancel(tx *store.Tx, id TurnID, by Member) error {
	e, found, err := store.One(tx, scanEntry, selectEntry+`WHERE id = $1 AND channel = $2 AND finished_at = 0 AND origin <> 'command'`, id, c.env.name)
	if !found {
		return err
	}
	return c.runner.cancelEntry(tx, e, by)
}
