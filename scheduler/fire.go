package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"qtag/channelbase"
	"qtag/scheduler/internal/when"
	"qtag/store"
)

// checkTimeout keeps a host's slow policy from holding up every other job.
const checkTimeout = 20 * time.Second

// firing is one look at a job that is due. It is decided outside the write, since
// hooks may be slow, and dropped if the job has changed by then.
type firing struct {
	*record
	now time.Time
	// asked is true of a run that someone asked for, which leaves the plan alone.
	asked bool
	// due is the time that the run stands for. It is zero on a day off.
	due  time.Time
	plan plan
	// obstacle is why there is no run, and stale are runs that are long over.
	obstacle error
	stale    []channelbase.TurnID
}

// fire moves a job on and queues its turn, in one write.
func (s *Scheduler) fire(ctx context.Context, channel *channelbase.ChannelBase, id JobID) error {
	j, err := loadJob(s.db.Read(ctx), id)
	if j == nil {
		return err
	}
	f := &firing{record: j, now: s.config.Clock.Now(), asked: !j.AskedAt.IsZero(), due: j.NextAt}
	if !f.asked && (!j.Enabled || j.CheckAt.IsZero() || store.Millis(j.CheckAt) > store.Millis(f.now)) {
		return nil // another process was first
	}
	if j.Room.Kind == "" { // it was added by id alone, and a group's settings differ from a direct chat's
		room, err := channel.Room(ctx, j.Room.ID)
		if err == nil {
			j.Room = room
		} else if !errors.Is(err, channelbase.ErrUnknownRoom) { // which the check reports
			return err
		}
	}
	unplanned := s.findDue(f)
	if f.asked || !f.due.IsZero() {
		f.stale, f.obstacle = s.check(ctx, channel, &j.Job)
	}
	if f.obstacle == nil || f.Recurring && !f.asked && f.plan.zone == nil {
		f.obstacle = unplanned
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return s.db.Write(ctx, func(tx *store.Tx) error {
		if current, err := loadJob(tx, id); current == nil || current.Revision != j.Revision {
			return err
		}
		for _, turn := range f.stale {
			if err := closeRun(tx, turn); err != nil {
				return err
			}
		}
		return s.commit(tx, f)
	})
}

// findDue asks the calendar, as it is now, about the times that have come.
func (s *Scheduler) findDue(f *firing) (err error) {
	if f.asked || !f.Recurring {
		return nil
	}
	if f.plan, err = s.plan(&f.Job); err != nil || !f.Workdays {
		return err
	}
	earliest := f.CheckAt
	if f.Owed {
		earliest = f.NextAt
	}
	var known bool
	switch f.due, known = f.plan.next(earliest.Add(-time.Second)); {
	case f.due.After(f.now):
		f.due = time.Time{}
	case !known:
		err = refuse(ReasonNoCalendar, say.noYear.With(f.due.Year()))
	}
	f.NextAt = f.due
	return err
}

// check says why a job cannot run now, and which of its runs were left open.
func (s *Scheduler) check(ctx context.Context, channel *channelbase.ChannelBase, j *Job) (stale []channelbase.TurnID, obstacle error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	runs, err := openRuns(s.db.Read(ctx), j.ID)
	if err != nil {
		return nil, err
	}
	for _, turn := range runs {
		switch outcome, err := channel.Outcome(ctx, turn); {
		case errors.Is(err, channelbase.ErrUnknownTurn):
		case err != nil:
			return nil, err
		case !outcome.State.Final():
			return nil, refuse(ReasonOverlap, say.overlap.With(turn))
		case outcome.Delivery == channelbase.DeliveryPending:
			return nil, refuse(ReasonUnsent, say.unsent.With(turn))
		}
	}
	return runs, s.config.Dispatcher(channel).CheckProactive(ctx, j.turn(""))
}

func (s *Scheduler) commit(tx *store.Tx, f *firing) error {
	if f.AskedAt = (time.Time{}); f.obstacle == nil && (f.asked || !f.due.IsZero()) {
		f.obstacle = tx.Try(func(tx *store.Tx) error { return s.enqueue(tx, f) })
	}
	var again time.Time
	if f.obstacle != nil {
		again = s.obstructed(tx, f.record, resultOf(f.obstacle), !f.asked)
	}
	switch {
	case !again.IsZero():
		f.CheckAt, f.Owed = again, true
	case f.Recurring && !f.asked:
		if f.plan.advance(f.record, f.now); f.CheckAt.IsZero() {
			never := result{status: StatusError, reason: ReasonBadJob, text: say.badTime[when.Never].With(quote(f.Cron))}
			s.note(tx, f.record, EventFailed, never)
			s.retire(tx, f.record, never)
		}
	case !f.Recurring && f.obstacle == nil:
		f.CheckAt = time.Time{}
	}
	return f.save(tx)
}

func (s *Scheduler) enqueue(tx *store.Tx, f *firing) error {
	// Looked up inside the write, so that a channel which starts later finds the turn.
	channel, _ := s.channels.get(f.Room.Channel)
	key := strconv.FormatInt(store.Millis(f.due), 10)
	if f.asked || !f.Recurring { // these may be queued again, after a decline
		key += fmt.Sprint(":", f.Revision)
	}
	turn, err := s.config.Dispatcher(channel).Enqueue(tx, f.turn(key))
	if err != nil {
		return err
	}
	// After the clock is put right, a time that has already run can come again.
	if _, fresh, err := findRun(tx, turn); !fresh {
		return err
	}
	if err := s.emit(tx, f.event(EventFired, f.creator(turn))); err != nil {
		return err
	}
	f.Runs, f.LastFiredAt, f.LastTurn, f.Told = f.Runs+1, f.now, turn, ""
	f.Cwd = cmp.Or(f.Cwd, channel.Workspace(f.Room.Chat))
	return nil
}
