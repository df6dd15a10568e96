package scheduler

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"qtag/channelbase"
	"qtag/internal/markdown"
	"qtag/store"
)

const (
	// maxFailures in a row disable a job.
	maxFailures = 5
	maxDenied   = 10
	maxDetail   = 300
)

// result is what became of a run, or of an attempt at one.
type result struct {
	status Status
	reason channelbase.Reason
	text   channelbase.Text
	turn   channelbase.TurnID
	// until is when a refusal lapses, if that is known.
	until time.Time
	// passing marks a fault that says nothing about the job, such as a host's
	// directory being away.
	passing bool
}

// resultOf judges what kept a run from being queued.
func resultOf(obstacle error) result {
	if refusal, ok := errors.AsType[*channelbase.Refusal](obstacle); ok {
		return result{status: StatusSkipped, reason: refusal.Reason, text: refusal.Text, until: refusal.Until}
	}
	r := result{status: StatusError, reason: channelbase.ReasonError, text: channelbase.Verbatim(obstacle.Error())}
	if errors.Is(obstacle, channelbase.ErrNoColdSend) {
		r.reason = ReasonNoColdSend
	} else {
		r.passing = !errors.Is(obstacle, channelbase.ErrUnknownRoom)
	}
	return r
}

// temporary reports whether an obstacle may go away by itself.
func (r result) temporary() bool { return r.passing || r.status == StatusSkipped && !lasting(r.reason) }

// lasting reports whether only a change of settings or membership lifts a refusal.
func lasting(reason channelbase.Reason) bool {
	switch reason {
	case channelbase.ReasonGroupsDisabled, channelbase.ReasonNotAllowlisted, channelbase.ReasonDMDisabled, channelbase.ReasonSenderNotAllowed,
		channelbase.ReasonStranger, channelbase.ReasonPairingRequired, channelbase.ReasonRemoved, ReasonNotAllowed, ReasonCwdChanged, ReasonNoCalendar,
		ReasonSourceRemoved:
		return true
	default:
		return false
	}
}

// obstructed notes a run that did not start. If the run is owed and can wait, it
// returns when to try again.
func (s *Scheduler) obstructed(tx *store.Tx, j *record, r result, owed bool) (again time.Time) {
	if owed && (r.passing || r.reason == ReasonUnsent || r.temporary() && !j.Recurring) {
		if !j.Owed || j.LastReason != r.reason {
			s.note(tx, j, EventWaiting, r)
		}
		return s.nextLook(j.NextAt, r.until)
	}
	s.conclude(tx, j, r)
	if owed && !j.Recurring {
		s.retire(tx, j, r)
	}
	return time.Time{}
}

// nextLook is when to try again what has been waiting since a time. A pause has
// no known end, and a budget may be topped up before its own, so the delay is a
// share of the wait so far.
func (s *Scheduler) nextLook(since, until time.Time) time.Time {
	const share = 6
	now := s.config.Clock.Now()
	again := now.Add(min(max(now.Sub(since)/share, time.Second), reconcileEvery))
	if until.After(now) && until.Before(again) {
		return until
	}
	return again
}

// retire keeps a one-off that never reached its room, so that someone can see why.
func (s *Scheduler) retire(tx *store.Tx, j *record, r result) {
	j.Enabled = false
	event := j.event(EventDisabled, j.creator(r.turn))
	event.Reason = r.reason
	s.report(tx, event)
}

// note puts a result on the job, in the log and in an event.
func (s *Scheduler) note(tx *store.Tx, j *record, kind channelbase.EventKind, r result) {
	j.LastStatus, j.LastReason, j.LastError = r.status, r.reason, ""
	event := j.event(kind, j.creator(r.turn))
	if event.Reason = r.reason; r.status != StatusOK {
		cause, _, _ := strings.Cut(cmp.Or(r.text.EN, string(r.reason)), "\n") // not a panic's stack
		if channel, _ := s.channels.get(j.Room.Channel); channel != nil {
			cause = channel.Mask(cause)
		}
		j.LastError = markdown.Excerpt(cause, maxDetail)
		event.Detail += ": " + j.LastError
	}
	s.report(tx, event)
	tx.AfterCommit(func() {
		log := s.log(j.Room)
		switch r.status {
		case StatusError:
			log.Error("a job failed", "job", j.ID, "chat", j.Room.ID, "reason", r.reason, "error", r.text.EN)
		case StatusSkipped:
			log.Info("a job did not run", "job", j.ID, "chat", j.Room.ID, "reason", r.reason)
		case StatusOK:
		}
	})
}

// conclude counts a result for or against a job.
func (s *Scheduler) conclude(tx *store.Tx, j *record, r result) {
	switch r.status {
	case StatusOK:
		j.ConsecutiveFailures = 0
		s.note(tx, j, EventSucceeded, r)
	case StatusSkipped:
		s.note(tx, j, EventSkipped, r)
		s.tellOfObstacle(tx, j, r)
	case StatusError:
		j.ConsecutiveFailures++
		s.note(tx, j, EventFailed, r)
		if j.Recurring && j.Enabled && j.ConsecutiveFailures >= maxFailures {
			s.retire(tx, j, result{reason: ReasonFailing, turn: r.turn})
			channel, _ := s.channels.get(j.Room.Channel)
			s.tell(tx, channel, j, say.autoDisabled.With(j.name(), j.ConsecutiveFailures, j.cause(), commandOn(channel, "enable", j.ID)))
		}
	}
}

// tellOfObstacle tells the room, once, of what will stop every run until it is mended.
func (s *Scheduler) tellOfObstacle(tx *store.Tx, j *record, r result) {
	switch {
	case r.reason == channelbase.ReasonSenderNotAllowed && j.Room.IsGroup():
		r.text = say.creatorGone
	case r.reason != ReasonCwdChanged && r.reason != ReasonNoCalendar:
		return
	}
	if channel, _ := s.channels.get(j.Room.Channel); j.Told != r.reason && s.gate(channel, j.Room, s.config.Clock.Now()) == nil {
		j.Told = r.reason
		s.tell(tx, channel, j, say.didNotRun.With(j.name(), r.text))
	}
}

func (s *Scheduler) tell(tx *store.Tx, channel *channelbase.ChannelBase, j *record, text channelbase.Text) {
	post := channelbase.Post{Chat: j.Room.Chat, Thread: j.Thread, Text: text}
	if err := tx.Try(func(tx *store.Tx) error { return channel.Post(tx, post) }); err != nil {
		channel.Logger().Error("cannot tell a room about its job", "job", j.ID, "error", err)
	}
}
