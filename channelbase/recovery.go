package channelbase

import (
	"context"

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
		retry, task := r.channel.CommandName("retry"), r.describeTask(&e.Turn)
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
