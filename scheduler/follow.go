package scheduler

import (
	"cmp"

	"qtag/channelbase"
	"qtag/internal/markdown"
	"qtag/store"
)

// follow is the Record hook. It settles a run inside the write that ends its
// turn or its delivery, so it needs nothing that a restart would lose.
func (s *Scheduler) follow(tx *store.Tx, event channelbase.Event) error {
	switch event.Kind {
	case channelbase.EventRequested: // also by /retry
		if id, isRun := jobOf(event.Turn); isRun {
			return tx.Do(`INSERT INTO qtag_job_runs (turn, job) VALUES ($1, $2)`, int64(event.TurnID), string(id))
		}
	case channelbase.EventFinished:
		if _, isRun := jobOf(event.Turn); isRun {
			return s.settle(tx, event, s.finished)
		}
		if event.Turn.Origin == channelbase.OriginWebhook {
			return s.webhookEnded(tx, event)
		}
	case channelbase.EventDelivered, channelbase.EventUndelivered:
		if event.Answer {
			return s.settle(tx, event, s.sent)
		}
	default:
	}
	return nil
}

// settle applies an event to the job of an open run.
func (s *Scheduler) settle(tx *store.Tx, event channelbase.Event, apply func(*store.Tx, *record, channelbase.Event) error) error {
	id, open, err := findRun(tx, event.TurnID)
	if !open {
		return err
	}
	if event.Outcome == nil || event.Outcome.Delivery != channelbase.DeliveryPending {
		if err := closeRun(tx, event.TurnID); err != nil {
			return err
		}
	}
	j, err := loadJob(tx, id)
	if j == nil {
		return err
	}
	return apply(tx, j, event)
}

func (s *Scheduler) finished(tx *store.Tx, j *record, event channelbase.Event) error {
	outcome := event.Outcome
	r := result{status: StatusSkipped, reason: outcome.Reason, text: channelbase.Verbatim(outcome.Detail), turn: event.TurnID, until: outcome.Until}
	if outcome.State == channelbase.StateDeclined {
		return s.declined(tx, j, r)
	}
	j.LastDenied = nil
	for _, denied := range outcome.Denied[:min(len(outcome.Denied), maxDenied)] {
		j.LastDenied = append(j.LastDenied, markdown.Excerpt(denied, maxDetail))
	}
	switch {
	case outcome.Delivery == channelbase.DeliveryPending:
		return j.save(tx)
	case outcome.State == channelbase.StateAnswered:
		r.status = StatusOK
	case outcome.State != channelbase.StateCancelled:
		r.status = StatusError
	}
	return s.ran(tx, j, r)
}

// declined settles a run that was queued, and then not allowed to start.
func (s *Scheduler) declined(tx *store.Tx, j *record, r result) error {
	if r.turn == j.LastTurn {
		j.Runs--
	}
	oneOff := !j.Recurring && j.Enabled && j.CheckAt.IsZero()
	early := j.NextAt.After(s.config.Clock.Now()) // someone ran it ahead of its time
	switch again := s.obstructed(tx, j, r, oneOff && !early); {
	case !again.IsZero():
		j.CheckAt, j.Owed = again, true
	case oneOff && early:
		j.CheckAt = j.NextAt
	}
	tx.Notify(topicChanged, "")
	return j.save(tx)
}

func (s *Scheduler) sent(tx *store.Tx, j *record, event channelbase.Event) error {
	if event.Kind == channelbase.EventDelivered {
		return s.ran(tx, j, result{status: StatusOK, turn: event.TurnID})
	}
	r := result{status: StatusError, reason: event.Reason, turn: event.TurnID,
		text: channelbase.Verbatim("the answer was not delivered: " + cmp.Or(event.Detail, string(event.Reason)))}
	s.conclude(tx, j, r)
	if !j.Recurring {
		s.retire(tx, j, r)
	}
	return j.save(tx)
}

// ran settles a run whose end the room has heard of, if there was anything to hear.
func (s *Scheduler) ran(tx *store.Tx, j *record, r result) error {
	if s.conclude(tx, j, r); !j.Recurring {
		return j.delete(tx)
	}
	return j.save(tx)
}
