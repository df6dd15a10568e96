package scheduler_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/scheduler"
	"qtag/scheduler/workdays"
)

func TestAJobFiresAtItsTimeAndPostsItsAnswer(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		id := w.schedule(`"0 9 * * 1-5" post the open PR list`)
		w.pass(time.Hour - time.Millisecond)
		assert.Empty(t, w.ranAt())
		w.pass(time.Millisecond)
		assert.Equal(t, []string{"Jan 4 09:00"}, w.ranAt())
		assert.Contains(t, w.Agent.Turns()[0].Prompt.Text, `[Scheduled task "post the open PR list" set by Alice] post the open PR list`)
		assert.Equal(t, "done", w.Next(ops))

		job := w.job(id)
		assert.Equal(t, scheduler.StatusOK, job.LastStatus)
		assert.Equal(t, 1, job.Runs)
		assert.WithinDuration(t, moment("2027-01-04T09:00:00Z"), job.LastFiredAt, 0)
		assert.WithinDuration(t, moment("2027-01-05T09:00:00Z"), job.NextAt, 0)
		for _, kind := range []channelbase.EventKind{scheduler.EventAdded, scheduler.EventFired, scheduler.EventSucceeded} {
			require.Len(t, w.seen(kind), 1, kind)
			assert.Equal(t, alice, w.seen(kind)[0].Member)
			assert.NotContains(t, w.seen(kind)[0].Detail, "open PR")
		}
	})
}

func TestAOneOffRunsOnceAndIsDeleted(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.schedule(fmt.Sprintf(`"@once:%d" check the build`, w.clock.Now().Add(2*time.Second).UnixMilli()))
		w.pass(time.Hour)
		assert.Equal(t, []string{"08:00:02"}, w.ran(time.TimeOnly, time.UTC))
		assert.Empty(t, w.all())
		assert.Zero(t, w.rows("qtag_job_runs"))
	})
}

func TestDailyJobsFireOnceADayThroughBothDaylightSavingChanges(t *testing.T) {
	newYork, err := time.LoadLocation("America/New_York")
	require.NoError(t, err)
	for _, c := range []struct{ start, cron, usual, change, onChange string }{
		{"2027-03-01T05:00:00Z", "30 2 * * *", "02:30", "Mar 14", "03:00"},
		{"2027-10-25T04:00:00Z", "30 1 * * *", "01:30", "Nov 7", "01:30"},
	} {
		t.Run(c.change, func(t *testing.T) {
			t.Parallel()
			simulate(t, func(t *testing.T, w *world) {
				w.schedule(`"` + c.cron + `" tz=America/New_York report`)
				w.pass(30 * day)
				var want []string
				for i := range 30 {
					date, at := moment(c.start).In(newYork).AddDate(0, 0, i).Format("Jan 2"), c.usual
					if date == c.change {
						at = c.onChange
					}
					want = append(want, date+" "+at)
				}
				assert.Equal(t, want, w.ran("Jan 2 15:04", newYork))
			}, func(w *world) { w.setClock(c.start) })
		})
	}
}

func TestTimesMissedWhileDownBecomeOneRun(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.schedule(`"0 * * * *" report`)
		w.Stop()
		w.pass(3*day + 10*time.Minute)
		w.Start()
		w.pass(time.Hour)
		assert.Equal(t, []string{"Jan 7 08:10", "Jan 7 09:00"}, w.ranAt())
	})
}

func TestASuspendCostsAMinuteAtMost(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.schedule(`"0 9 * * *" report`)
		w.pass(time.Second)
		w.clock.jump(2*day + 4*time.Hour)
		w.pass(day)
		assert.Equal(t, []string{"Jan 6 12:01", "Jan 7 09:00"}, w.ranAt())
	})
}

func TestAClockSetBackDoublesNothing(t *testing.T) {
	for _, back := range []time.Duration{2 * time.Hour, 3 * day} {
		simulate(t, func(t *testing.T, w *world) {
			w.schedule(`"0 9 * * *" report`)
			w.pass(3*day + 2*time.Hour)
			w.clock.jump(-back)
			w.pass(back + day)
			assert.Equal(t, []string{"Jan 4 09:00", "Jan 5 09:00", "Jan 6 09:00", "Jan 7 09:00", "Jan 8 09:00"}, w.ranAt(), "set back by %v", back)
		})
	}
}

func TestAClockThatWasAYearFastSkipsNothingOnceItIsPutRight(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.schedule(`"0 9 * * *" report`)
		w.pass(2 * time.Hour)
		w.clock.jump(365 * day)
		w.pass(5 * time.Minute)
		w.clock.jump(-365 * day)
		w.pass(2 * day)
		assert.Equal(t, []string{"2027-01-04", "2028-01-04", "2027-01-06"}, w.ran(time.DateOnly, time.UTC), "the fifth's run came early")
	})
}

func TestAJobNeverOverlapsItself(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.slowly(150 * time.Second)
		id := w.schedule(`"* * * * *" report`)
		w.pass(5*time.Minute + time.Second)
		assert.Equal(t, []string{"Jan 4 08:01", "Jan 4 08:04"}, w.ranAt())
		assert.Equal(t, scheduler.ReasonOverlap, w.job(id).LastReason)
		assert.Zero(t, w.job(id).ConsecutiveFailures)
	})
}

func calendar(t *testing.T, text string) scheduler.Settings {
	c, err := workdays.Parse([]byte(text))
	require.NoError(t, err)
	return scheduler.Settings{Calendar: c}
}

func TestWorkdaysFollowTheCalendarAsItIsOnTheDay(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.set(calendar(t, `{"holidays": ["2027-01-05..2027-01-07"], "workdays": ["2027-01-09"]}`))
		assert.Contains(t, w.ask("alice", `/schedule "0 9 * * 1-5" workdays report`),
			"- Mon 4 Jan 2027 09:00\n- Fri 8 Jan 2027 09:00\n- Sat 9 Jan 2027 09:00")
		w.pass(2 * day)
		w.set(calendar(t, `{"holidays": ["2027-01-05..2027-01-06"], "workdays": ["2027-01-09"]}`))
		w.pass(5 * day)
		assert.Equal(t, []string{"Jan 4 09:00", "Jan 7 09:00", "Jan 8 09:00", "Jan 9 09:00"}, w.ranAt())
		assert.Empty(t, w.seen(scheduler.EventSkipped), "a day off is no skipped run")
	})
}

func TestAYearThatTheCalendarLacksIsReportedOnce(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		assert.Contains(t, w.ask("alice", `/schedule "0 9 * * *" workdays report`), "needs a calendar")
		w.set(calendar(t, `{"holidays": ["2027-10-01"]}`))
		id := w.schedule(`"0 9 * * *" workdays report`)
		assert.Equal(t, 1, w.posted("does not cover 2028"), "the confirmation warns")
		w.pass(4 * day)
		assert.Equal(t, []string{"Dec 31 09:00"}, w.ranAt())
		assert.Equal(t, scheduler.ReasonNoCalendar, w.job(id).LastReason)
		assert.Equal(t, 1, w.posted("did not run"))
		assert.Contains(t, w.ask("alice", `/schedule "0 9 * * *" workdays again`), "does not cover 2028")

		w.set(calendar(t, `{"holidays": ["2028-10-01"]}`))
		w.pass(day)
		assert.Equal(t, []string{"Dec 31 09:00", "Jan 4 09:00"}, w.ranAt())
	}, func(w *world) { w.setClock("2027-12-31T08:00:00Z") })
}

func TestMembersGoAheadOfABurstOfJobs(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.slowly(time.Minute)
		for i := range 200 {
			_, err := w.jobs.Add(context.Background(), scheduler.Spec{
				Room: room(channeltest.Group(channelbase.ChatID(fmt.Sprint("room-", i)))), When: "0 9 * * *", Prompt: "report",
			})
			require.NoError(t, err)
		}
		w.pass(time.Hour)
		assert.Len(t, w.seen(scheduler.EventFired), 200, "all are queued at once")

		w.Patience = time.Hour
		asked := time.Now()
		assert.Equal(t, "done", w.Ask(ops, "alice", "hello"))
		assert.Equal(t, time.Minute, time.Since(asked), "a member waits for no job")
		w.pass(time.Hour)
		assert.Len(t, w.seen(scheduler.EventSucceeded), 200)
	})
}
