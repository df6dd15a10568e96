package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/scheduler"
	"qtag/store"
)

func TestATimeFiresOnceWhereverACrashFalls(t *testing.T) {
	// The turn runs from 09:00:00 to 09:00:10, and its answer is refused until 09:00:20.
	for _, form := range []string{"0 9 * * *", "@in 1h"} {
		for _, crashAt := range []time.Duration{-time.Millisecond, 0, time.Millisecond, 10 * time.Second, 15 * time.Second, time.Minute} {
			t.Run(fmt.Sprint(form, " ", crashAt), func(t *testing.T) {
				simulate(t, func(t *testing.T, w *world) {
					w.slowly(10 * time.Second)
					w.schedule(`"` + form + `" report`)
					w.Platform.FailSends(func(channelbase.Outgoing) error {
						if w.clock.Now().Before(moment("2027-01-04T09:00:20Z")) {
							return errors.New("busy")
						}
						return nil
					})
					time.Sleep(time.Hour + crashAt) // no wait, so that it races with the firing
					w.Crash()
					w.pass(time.Minute)
					w.Start()
					w.pass(time.Hour)

					assert.Len(t, w.seen(scheduler.EventFired), 1)
					assert.Len(t, w.seen(scheduler.EventSucceeded), 1)
					assert.Equal(t, 1, w.posted("done"))
					assert.Zero(t, w.rows("qtag_job_runs"))
				})
			})
		}
	}
}

func TestARunWithSideEffectsIsNotRepeatedButCanBeRetried(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.play(func(ctx context.Context, turn *channeltest.Turn) error {
			turn.Shell(ctx, "make deploy")
			turn.Work(ctx, time.Minute)
			turn.Text("done")
			return nil
		})
		w.schedule(`"@in 1m" deploy`)
		w.pass(90 * time.Second)
		w.Crash()
		w.Start()
		w.pass(time.Hour)
		assert.Len(t, w.ranAt(), 1)
		require.Len(t, w.seen(scheduler.EventFailed), 1)
		assert.Equal(t, channelbase.ReasonSideEffects, w.seen(scheduler.EventFailed)[0].Reason)
		assert.Empty(t, w.all())

		w.ask("alice", "/retry")
		w.pass(time.Hour)
		assert.Equal(t, 1, w.posted("done"))
		assert.Zero(t, w.rows("qtag_job_runs"))
	}, permitting(func(*channelbase.RunningTurn, string) bool { return true }))
}

// permitting stands in for approvals.
func permitting(allows func(turn *channelbase.RunningTurn, command string) bool) func(*world) {
	return func(w *world) {
		w.configure = func(_ *scheduler.Config, channel *channelbase.Config) {
			channel.Features = append(channel.Features, channelbase.Hooks{
				Permit: func(_ context.Context, turn *channelbase.RunningTurn, request channelbase.PermissionRequest) (d channelbase.Decision, _ error) {
					if allows(turn, request.Call.Command) {
						d.Verdict = channelbase.Allow
					}
					return d, nil
				},
			})
		}
	}
}

func TestSchedulersThatShareAStoreFireEachTimeOnce(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for range 3 {
			replica, err := scheduler.New(t.Context(), scheduler.Config{Store: w.Config.Store, Clock: w.clock})
			require.NoError(t, err)
			replica.Attach(w.Channel)
			w.Go(replica.Run)
		}
		for i := range 10 {
			w.schedule(fmt.Sprintf(`"*/10 * * * *" report %d`, i))
			w.schedule(fmt.Sprintf(`"@in 20m" remind %d`, i))
		}
		w.pass(time.Hour)
		assert.Len(t, w.ranAt(), 70)
		assert.Len(t, w.seen(scheduler.EventFired), 70)
		assert.Empty(t, w.seen(scheduler.EventSkipped))
	})
}

func TestNoReplyIsOKAndPostsNothing(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.play(func(_ context.Context, turn *channeltest.Turn) error { turn.Text(channelbase.NoReply); return nil })
		id := w.schedule(`"0 9 * * *" report`)
		w.pass(2 * time.Hour)
		assert.Equal(t, scheduler.StatusOK, w.job(id).LastStatus)
		assert.Len(t, w.Platform.Posts(ops.ID), 1, "only the confirmation")
	})
}

func TestARunIsOKOnlyOnceDeliveredAndAnOutagePilesNothingUp(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		id := w.schedule(`"0 * * * *" report`)
		w.Platform.FailSends(func(channelbase.Outgoing) error { return errors.New("outage") })
		w.pass(90 * time.Minute)
		assert.Empty(t, w.job(id).LastStatus)
		w.pass(5 * time.Hour)
		assert.Len(t, w.ranAt(), 1)
		assert.Len(t, w.seen(scheduler.EventWaiting), 1)

		w.Platform.FailSends(nil)
		w.pass(10 * time.Minute)
		assert.Equal(t, 2, w.posted("done"), "the held answer, and one run for the times since")
		assert.Equal(t, scheduler.StatusOK, w.job(id).LastStatus)
	})
}

func TestAnUndeliveredAnswerIsAFailureThatStaysInSight(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		daily, once := w.schedule(`"0 9 * * *" report`), w.schedule(`"@in 1h" remind`)
		w.Platform.FailSends(func(channelbase.Outgoing) error {
			return &channelbase.SendError{Err: errors.New("robot is muted"), Permanent: true}
		})
		w.pass(2 * time.Hour)
		for _, id := range []scheduler.JobID{daily, once} {
			assert.Equal(t, scheduler.StatusError, w.job(id).LastStatus)
			assert.Contains(t, w.job(id).LastError, "robot is muted")
			assert.Equal(t, 1, w.job(id).ConsecutiveFailures)
			assert.Equal(t, id == daily, w.job(id).Enabled)
		}
	})
}

func TestFiveFailuresInARowDisableAJobAndTheRoomIsTold(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.play(func(_ context.Context, turn *channeltest.Turn) error {
			if w.clock.Now().Hour() != 13 {
				return errors.New("cannot open /srv/private")
			}
			turn.Text("done")
			return nil
		})
		id := w.schedule(`"0 * * * *" report`)
		w.pass(day)
		assert.Len(t, w.ranAt(), 10, "four failures, a success, and five more")
		assert.False(t, w.job(id).Enabled)
		assert.Contains(t, w.job(id).LastError, "/srv/private")
		assert.Equal(t, 1, w.posted("failed 5 times in a row"))
		assert.NotContains(t, w.ask("alice", "/schedule show "+string(id)), "/srv/private")
		assert.Zero(t, w.posted("/srv/private"))
		assert.Equal(t, scheduler.ReasonFailing, w.seen(scheduler.EventDisabled)[0].Reason)

		assert.Contains(t, w.ask("alice", "/schedule enable "+string(id)), "Tue 5 Jan 2027 09:00")
		w.pass(time.Hour)
		assert.Equal(t, 1, w.job(id).ConsecutiveFailures)
	})
}

func TestAnAdapterThatCannotColdSendFailsLoudly(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.Stop()
		w.Platform.Limits.CanColdSend = false
		w.Start()
		daily, once := w.schedule(`"0 9 * * *" report`), w.schedule(`"@in 1h" remind`)
		assert.Equal(t, 2, w.posted("adapter cannot cold-send"), "each confirmation warns")
		w.pass(2 * time.Hour)
		for _, id := range []scheduler.JobID{daily, once} {
			assert.Equal(t, scheduler.StatusError, w.job(id).LastStatus)
			assert.Equal(t, "adapter cannot cold-send", w.job(id).LastError)
		}
		assert.Len(t, w.seen(scheduler.EventFailed), 2)
		assert.Empty(t, w.ranAt())
	})
}

func TestAJobCarriesItsAllowAndShowsWhatWasDenied(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.play(func(ctx context.Context, turn *channeltest.Turn) error {
			turn.Text(fmt.Sprint(turn.Shell(ctx, "gh pr list"), turn.Shell(ctx, "rm -rf build")))
			return nil
		})
		id := w.schedule(`"0 9 * * *" allow="gh pr list" report`)
		w.pass(time.Hour)
		assert.Equal(t, 1, w.posted("true false"))
		assert.Equal(t, scheduler.StatusOK, w.job(id).LastStatus)
		assert.Contains(t, w.ask("bob", "/schedule show "+string(id)), "It was denied:\n- `rm -rf build`")
	}, permitting(func(turn *channelbase.RunningTurn, command string) bool {
		return strings.Join(turn.Allow, "|") == command
	}))
}

func TestAFailedWriteIsNeverConfirmed(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		_, err := w.Config.Store.Exec(t.Context(), `ALTER TABLE qtag_jobs RENAME COLUMN monthly TO broken`)
		require.NoError(t, err)
		assert.NotContains(t, w.ask("alice", `/schedule "@in 1m" report`), "Scheduled")
		_, err = w.jobs.Add(t.Context(), scheduler.Spec{Room: room(ops), When: "@in 1m", Prompt: "report"})
		assert.Error(t, err)
		assert.Empty(t, w.all())
	})
}

func TestARunThatCannotBeAuditedWaits(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		id := w.schedule(`"0 9 * * *" report`)
		w.pass(2 * time.Hour)
		assert.Equal(t, []string{"Jan 4 09:10"}, w.ranAt())
		assert.Equal(t, 1, w.job(id).Runs)
	}, func(w *world) {
		w.configure = func(_ *scheduler.Config, channel *channelbase.Config) {
			channel.Features = append(channel.Features, channelbase.Hooks{Record: func(_ *store.Tx, event channelbase.Event) error {
				if event.Kind == scheduler.EventFired && event.At.Minute() < 10 {
					return errors.New("the audit trail is full")
				}
				return nil
			}})
		}
	})
}
