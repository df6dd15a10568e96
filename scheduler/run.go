package scheduler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"qtag/channelbase"
	"qtag/store"
)

const (
	// reconcileEvery bounds how late a job can be after a suspend or a change of
	// the clock.
	reconcileEvery = time.Minute
	retryAfter     = 5 * time.Second
	// dueBatch jobs are read at once, and fireAtOnce of them share a commit.
	dueBatch   = 512
	fireAtOnce = 32
	// clockCorrection is how far back the clock must go for plans to count as made
	// by a wrong clock. Short of that, jobs wait for the times they already have.
	clockCorrection = 25 * time.Hour
)

// The notices that reach the schedulers of every process.
const (
	topicChanged = "jobs changed"
	// topicCancelled is raised where a job's channel is not attached, to cancel its runs.
	topicCancelled = "job cancelled"
)

// Run fires jobs until ctx ends, and then returns nil. It waits out a store that
// is failing. Any number of processes may run one on the same store.
func (s *Scheduler) Run(ctx context.Context) error {
	defer s.db.Subscribe(topicChanged, func(string) { s.wake() })()
	cancelled, stop := s.db.Watch(topicCancelled)
	defer stop()
	timer := s.config.Clock.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-timer.Chan():
		case <-s.woken:
		case <-cancelled:
			if err := s.cancelOrphans(ctx); err != nil && ctx.Err() == nil {
				s.config.Logger.Warn("cannot end the runs of a cancelled job", "error", err)
			}
		}
		timer.Reset(s.pass(ctx))
	}
}

func (s *Scheduler) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

// cancelOrphans ends the runs whose job has been cancelled.
func (s *Scheduler) cancelOrphans(ctx context.Context) error {
	turns, err := store.All(s.db.Read(ctx), store.Column[channelbase.TurnID],
		`SELECT turn FROM qtag_job_runs r WHERE withdrawn AND NOT EXISTS (SELECT 1 FROM qtag_jobs j WHERE j.id = r.job)`)
	if len(turns) == 0 {
		return err
	}
	names, _ := s.channels.names()
	return s.db.Insist(ctx, func(tx *store.Tx) (err error) {
		for _, name := range names {
			channel, _ := s.channels.get(name)
			for _, turn := range turns {
				err = errors.Join(err, channel.Cancel(tx, turn, channelbase.Member{}))
			}
		}
		return err
	})
}

// pass fires what is due, and returns how long to rest.
func (s *Scheduler) pass(ctx context.Context) time.Duration {
	names, lastAttached := s.channels.names()
	next := s.config.Clock.Now().Add(reconcileEvery)
	for _, name := range names {
		var (
			wake time.Time
			err  error
		)
		if channel, running := s.channels.get(name); !running {
			// Nothing says when a channel starts, which is mostly just after it is attached.
			wake = s.config.Clock.Now().Add(max(s.config.Clock.Since(lastAttached).Abs()/4, 5*time.Millisecond))
		} else if wake, err = s.serve(ctx, channel); err != nil {
			if wake = s.config.Clock.Now().Add(retryAfter); ctx.Err() == nil {
				channel.Logger().Error("cannot fire jobs; trying again", "error", err)
			}
		}
		if !wake.IsZero() && wake.Before(next) {
			next = wake
		}
	}
	return min(s.config.Clock.Until(next), reconcileEvery)
}

// serve fires a batch of a channel's due jobs and held webhooks, and returns when
// the next is due.
func (s *Scheduler) serve(ctx context.Context, channel *channelbase.ChannelBase) (time.Time, error) {
	now := s.config.Clock.Now()
	due, err := store.All(s.db.Read(ctx), store.Column[JobID], `SELECT id FROM qtag_jobs
		WHERE channel = $1 AND wake_at > 0 AND wake_at <= $2 ORDER BY wake_at LIMIT $3`, channel.Name(), store.Millis(now), dueBatch)
	if err != nil {
		return time.Time{}, err
	}
	var group errgroup.Group
	group.SetLimit(fireAtOnce)
	for _, id := range due {
		group.Go(func() error {
			if err := s.fire(ctx, channel, id); err != nil {
				return fmt.Errorf("job %s: %w", id, err)
			}
			return nil
		})
	}
	if err := errors.Join(group.Wait(), s.replan(ctx, channel.Name(), now), s.releaseDue(ctx, channel, now)); err != nil {
		return time.Time{}, err
	}
	wake, _, err := store.One(s.db.Read(ctx), store.Column[int64],
		`SELECT COALESCE(MIN(wake_at), 0) FROM (
			SELECT MIN(wake_at) AS wake_at FROM qtag_jobs WHERE channel = $1 AND wake_at > 0
			UNION ALL SELECT MIN(wake_at) FROM qtag_held_webhooks WHERE channel = $1 AND turn = 0) AS soonest`, channel.Name())
	return store.Time(wake), err
}

// replan brings back the jobs that a clock far in the future has moved on.
func (s *Scheduler) replan(ctx context.Context, channel string, now time.Time) error {
	const misplanned = selectJob + `WHERE channel = $1 AND planned_at > $2 LIMIT $3`
	future := store.Millis(now.Add(clockCorrection))
	if _, found, err := store.One(s.db.Read(ctx), scanJob, misplanned, channel, future, 1); !found {
		return err
	}
	return s.db.Write(ctx, func(tx *store.Tx) error {
		tx.AfterCommit(s.wake) // there may be more
		jobs, err := store.All(tx, scanJob, misplanned, channel, future, dueBatch)
		for _, j := range jobs {
			if p, unplannable := s.plan(&j.Job); unplannable == nil {
				p.advance(j, now)
			}
			j.PlannedAt = now
			err = errors.Join(err, j.save(tx))
		}
		return err
	})
}
