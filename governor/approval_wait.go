package governor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"qtag/channelbase"
	"qtag/store"
)

// approvalDeliveryLimit is how long a turn waits for its request to be delivered.
const approvalDeliveryLimit = 5 * time.Minute

// ask stores a request, posts it, and waits for its end.
func (a *Approvals) ask(ctx context.Context, turn *channelbase.RunningTurn, r *approvalRow, settings ApprovalSettings) (channelbase.Decision, error) {
	r.OpenedAt = a.clock.Now()
	r.ExpiresAt = r.OpenedAt.Add(approvalDeliveryLimit)
	err := a.db.Insist(ctx, func(tx *store.Tx) error {
		if err := a.insert(tx, r); err != nil {
			return err
		}
		event := turn.Event(EventApprovalRequested)
		event.Detail = fmt.Sprintf("%s (%s): %s", r.ID, r.Policy, r.Summary)
		return turn.Channel().Emit(tx, event)
	})
	if err != nil {
		return channelbase.Decision{}, err
	}
	resume := turn.Suspend()
	defer resume()

	poll := r.poll(turn, settings)
	waiting, stop := context.WithCancelCause(ctx)
	var delivery sync.WaitGroup
	// An operator may decide while the platform is still away.
	delivery.Go(func() {
		if err := a.deliver(waiting, turn, poll, r.ID, settings.timeout()); err != nil {
			stop(err)
		}
	})
	waitErr := a.until(waiting, r.ID, func(r *approvalRow) time.Time { return r.ExpiresAt })
	stop(nil)
	delivery.Wait()

	settled, err := a.settle(context.WithoutCancel(ctx), turn, r.ID, ReasonVoid)
	if err != nil {
		poll.Close(approvalSay.outcomeVoid)
		return channelbase.Decision{}, errors.Join(waitErr, err)
	}
	poll.Close(settled.describeOutcome(settled.reason, approvalPlainName))
	if settled.reason != ReasonVoid {
		waitErr = nil
	}
	return settled.decision(), waitErr
}

// deliver posts a request, and starts its time-out.
func (a *Approvals) deliver(ctx context.Context, turn *channelbase.RunningTurn, poll *channelbase.Poll, id ApprovalID, timeout time.Duration) error {
	if err := poll.Post(ctx); err != nil {
		if ctx.Err() == nil {
			turn.Channel().Logger().Warn("cannot ask the room", "ref", turn.ID, "request", id, "error", err)
			_, err = a.settle(ctx, turn, id, ReasonNeverShown)
		}
		return err
	}
	now := a.clock.Now()
	return a.db.Insist(ctx, func(tx *store.Tx) error {
		r, err := loadApproval(tx, id)
		if err != nil || r.outcome(now) != "" {
			return err
		}
		r.ShownAt, r.ExpiresAt = now, now.Add(timeout)
		return a.save(tx, r)
	})
}

// until waits for a request to close, or for a time that may move as it changes.
func (a *Approvals) until(ctx context.Context, id ApprovalID, due func(*approvalRow) time.Time) error {
	changed, stop := a.db.Watch(id.topic())
	defer stop()
	for {
		r, err := loadApproval(a.db.Read(ctx), id)
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		left := due(r).Sub(a.clock.Now())
		if r.reason != "" || left <= 0 {
			return nil
		}
		timer := a.clock.NewTimer(left)
		select {
		case <-changed:
		case <-timer.Chan():
		case <-ctx.Done():
		}
		timer.Stop()
	}
}

// settle closes a request unless a vote has, and returns it as it ended. Votes
// are writes too, so whichever comes first stands.
func (a *Approvals) settle(ctx context.Context, turn *channelbase.RunningTurn, id ApprovalID, otherwise channelbase.Reason) (r *approvalRow, err error) {
	err = a.db.Insist(ctx, func(tx *store.Tx) error {
		if r, err = loadApproval(tx, id); err != nil || r.reason != "" && !r.Unreported {
			return err
		}
		if r.Unreported {
			r.Unreported = false
			if err := turn.Channel().Emit(tx, r.voteEvent()); err != nil {
				return err
			}
		}
		if r.reason = cmp.Or(r.outcome(a.clock.Now()), otherwise); r.reason == ReasonVoid {
			if err := a.reportVoid(tx, r); err != nil {
				return err
			}
		}
		return a.save(tx, r)
	})
	return r, err
}

func (r *approvalRow) decision() channelbase.Decision {
	denial := approvalDenial(r.reason, approvalSay.outcome.With(r.ID, r.describeOutcome(r.reason, approvalMarkdownName)))
	switch r.reason {
	case ReasonApproved:
		return channelbase.Decision{Verdict: channelbase.Allow, Reason: r.reason, By: r.lastVote().By}
	case ReasonAnswered:
		return channelbase.Decision{Verdict: channelbase.Allow, Reason: r.reason, By: r.lastVote().By, Answers: []string{r.lastVote().Answer}}
	case ReasonDenied:
		denial.By = r.lastVote().By
		return denial
	default:
		return denial
	}
}
