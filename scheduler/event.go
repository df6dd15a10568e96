package scheduler

import (
	"qtag/channelbase"
	"qtag/store"
)

// The scheduler's events. The Detail of a job's starts with the job's id, and
// never holds its prompt.
const (
	EventAdded     channelbase.EventKind = "job.added"
	EventEnabled   channelbase.EventKind = "job.enabled"
	EventDisabled  channelbase.EventKind = "job.disabled" // Reason, if nobody asked for it
	EventCancelled channelbase.EventKind = "job.cancelled"
	EventRunAsked  channelbase.EventKind = "job.run_asked"
	EventFired     channelbase.EventKind = "job.fired"     // TurnID
	EventSucceeded channelbase.EventKind = "job.succeeded" // TurnID
	EventFailed    channelbase.EventKind = "job.failed"    // Reason; TurnID if it got that far
	EventSkipped   channelbase.EventKind = "job.skipped"   // Reason; TurnID if it got that far
	EventWaiting   channelbase.EventKind = "job.waiting"   // Reason; once for each reason
	// EventWebhookHeld is a webhook that waits until its room takes turns again.
	EventWebhookHeld channelbase.EventKind = "webhook.held" // Reason; Detail is its source
	// EventWebhookRefused is an authentic webhook that will start no turn.
	EventWebhookRefused channelbase.EventKind = "webhook.refused" // Reason; Detail is its source
)

// Why a run was skipped, put off or failed, beside the channel's own reasons.
const (
	ReasonQuietHours channelbase.Reason = "quiet_hours"
	// ReasonNotAllowed is a room that is not on [Proactive.AllowGroups].
	ReasonNotAllowed channelbase.Reason = "not_on_proactive_list"
	ReasonCwdChanged channelbase.Reason = "cwd_changed"
	// ReasonOverlap is a job whose last run is not over.
	ReasonOverlap channelbase.Reason = "still_running"
	// ReasonUnsent is a job whose last answer the platform has yet to take.
	ReasonUnsent channelbase.Reason = "last_answer_unsent"
	// ReasonNoCalendar is a day in a year that the calendar does not cover.
	ReasonNoCalendar channelbase.Reason = "year_not_in_calendar"
	// ReasonWithdrawn is a queued run whose job was cancelled or disabled.
	ReasonWithdrawn  channelbase.Reason = "job_withdrawn"
	ReasonNoColdSend channelbase.Reason = "no_cold_send"
	// ReasonSourceRemoved is a held webhook whose source no longer has its target.
	ReasonSourceRemoved channelbase.Reason = "source_removed"
	// ReasonFailing is a job that was disabled for failing time after time.
	ReasonFailing channelbase.Reason = "too_many_failures"
)

// Why a request about a job was refused.
const (
	// ReasonBadJob is a time, zone, option or prompt that is wrong.
	ReasonBadJob      channelbase.Reason = "bad_job"
	ReasonTooManyJobs channelbase.Reason = "too_many_jobs"
	// ReasonUnknownJob is an id that matches no job, or a prefix that matches several.
	ReasonUnknownJob channelbase.Reason = "unknown_job"
	// ReasonUnattended is a tool call from a turn that no member asked for.
	ReasonUnattended channelbase.Reason = "unattended"
)

func refuse(reason channelbase.Reason, text channelbase.Text) *channelbase.Refusal {
	return &channelbase.Refusal{Reason: reason, Text: text}
}

// actor is who changes a job, and the command or turn in which they do.
type actor struct {
	channelbase.Member
	turn channelbase.TurnID
}

func (j *Job) event(kind channelbase.EventKind, by actor) channelbase.Event {
	return channelbase.Event{Kind: kind, Room: j.Room, Member: by.Member, TurnID: by.turn, Detail: string(j.ID)}
}

// emit raises an event that a Record hook can still prevent.
func (s *Scheduler) emit(tx *store.Tx, event channelbase.Event) error {
	if channel, _ := s.channels.get(event.Room.Channel); channel != nil {
		event.Detail = channel.Mask(event.Detail)
		return channel.Emit(tx, event)
	}
	if s.config.Record == nil {
		return nil
	}
	event.At = s.config.Clock.Now()
	return s.config.Record(tx, event)
}

// report raises an event that has already happened, whatever the hooks make of it.
func (s *Scheduler) report(tx *store.Tx, event channelbase.Event) {
	if err := tx.Try(func(tx *store.Tx) error { return s.emit(tx, event) }); err != nil {
		s.log(event.Room).Error("a Record hook failed", "event", event.Kind, "error", err)
	}
}
