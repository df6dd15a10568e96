package scheduler

import (
	"time"

	"qtag/scheduler/internal/when"
	"qtag/scheduler/workdays"
)

// plan is the times of a recurring job.
type plan struct {
	cron     when.Cron
	zone     *time.Location
	workdays bool
	calendar *workdays.Calendar
}

func (s *Scheduler) plan(j *Job) (plan, error) {
	zone, err := when.Zone(j.Zone)
	p := plan{cron: when.Cron(j.Cron), zone: zone, workdays: j.Workdays}
	if j.Workdays {
		p.cron, p.calendar = p.cron.OnAnyWeekday(), s.config.Settings(j.Room).Calendar
	}
	return p, err
}

// next returns the first time after a moment that the calendar does not rule
// out, and whether the calendar can tell. The time is zero if there is none.
func (p plan) next(after time.Time) (at time.Time, known bool) {
	for at = p.cron.Next(after.In(p.zone)); p.workdays && !at.IsZero(); {
		if working, known := p.calendar.Working(at); working || !known {
			return at, known
		}
		midnight := when.Place(time.Date(at.Year(), at.Month(), at.Day()+1, 0, 0, 0, 0, time.UTC), p.zone)
		at = p.cron.Next(midnight.Add(-time.Second))
	}
	return at, true
}

// advance moves a job on to its first time after now. It is looked at on days
// off as well, since the calendar may have changed by then.
func (p plan) advance(j *record, now time.Time) {
	j.PlannedAt, j.CheckAt = now, p.cron.Next(now.In(p.zone))
	if j.NextAt = j.CheckAt; p.workdays {
		j.NextAt, _ = p.next(now)
	}
	j.Owed = false
}
