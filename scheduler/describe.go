package scheduler

import (
	"context"
	"fmt"
	"strings"
	"time"

	"qtag/channelbase"
	"qtag/internal/markdown"
	"qtag/scheduler/internal/when"
	"qtag/store"
)

// timesShown is how many of a job's next times a confirmation gives.
const timesShown = 3

// quote shows what someone typed, briefly.
func quote(text string) string {
	if text = markdown.Excerpt(text, 60); text == "" {
		text = `""`
	}
	return markdown.Code(text)
}

func inWords(t time.Time) channelbase.Text {
	clock := strings.TrimSuffix(t.Format("15:04:05"), ":00")
	return channelbase.Text{
		EN: t.Format("Mon 2 Jan 2006 ") + clock,
		ZH: fmt.Sprintf("%s（周%c）%s", t.Format("2006年1月2日"), []rune("日一二三四五六")[t.Weekday()], clock),
	}
}

// inWords gives a time in the job's zone.
func (j *Job) inWords(t time.Time) channelbase.Text {
	if zone, err := when.Zone(j.Zone); err == nil {
		t = t.In(zone)
	}
	return inWords(t)
}

func (j *Job) name() channelbase.Text {
	return say.name.With(markdown.Code(string(j.ID)), markdown.Escape(j.Label))
}

func (j *Job) owner() channelbase.Text {
	if j.CreatedBy == (channelbase.Member{}) {
		return say.theHost
	}
	return channelbase.Verbatim(j.CreatedBy.Markdown())
}

func (j *Job) times() channelbase.Text {
	switch {
	case !j.Recurring:
		return say.once.With(j.inWords(j.NextAt), markdown.Escape(j.Zone))
	case j.Workdays:
		return say.onWorkdays.With(markdown.Code(j.Cron), markdown.Escape(j.Zone))
	}
	return say.recurring.With(markdown.Code(j.Cron), markdown.Escape(j.Zone))
}

// cause is why the last run went wrong. A fault's own words may hold the server's
// paths, so the room gets only a reference to them.
func (j *Job) cause() string {
	reason := markdown.Code(string(j.LastReason))
	if j.LastReason == channelbase.ReasonError || j.LastReason == channelbase.ReasonAgentError || j.LastError == string(j.LastReason) {
		return reason
	}
	return reason + " " + markdown.Escape(strings.ReplaceAll(j.LastError, "`", ""))
}

func (j *Job) lastRun() channelbase.Text {
	switch j.LastStatus {
	case StatusOK:
		return say.lastOK
	case StatusError:
		return say.lastError.With(j.cause())
	case StatusSkipped:
		return say.lastSkipped.With(j.cause())
	}
	return say.neverRun
}

func bullets(intro channelbase.Text, commands []string) channelbase.Text {
	if len(commands) == 0 {
		return channelbase.Text{}
	}
	lines := []channelbase.Text{intro}
	for _, command := range commands {
		lines = append(lines, channelbase.Verbatim("- "+markdown.Code(command)))
	}
	return channelbase.Lines(lines...)
}

// upcoming lists an enabled, recurring job's next times.
func (s *Scheduler) upcoming(j *Job) channelbase.Text {
	if !j.Recurring || !j.Enabled {
		return channelbase.Text{}
	}
	p, err := s.plan(j)
	if err != nil {
		return say.badTime[when.UnknownZone].With(quote(j.Zone))
	}
	lines, at := []channelbase.Text{say.nextTimes}, s.config.Clock.Now()
	for range timesShown {
		var known bool
		if at, known = p.next(at); !known {
			return channelbase.Paragraphs(channelbase.Lines(lines...), say.noYear.With(at.Year()))
		}
		if at.IsZero() {
			break
		}
		lines = append(lines, channelbase.Verbatim("- %s").With(inWords(at)))
	}
	return channelbase.Lines(lines...)
}

// confirm says, under a heading, when a job will fire and what it may run.
func (s *Scheduler) confirm(heading channelbase.Text, j *Job) channelbase.Text {
	return channelbase.Paragraphs(heading.With(j.name(), j.times()), s.upcoming(j), bullets(say.mayRun, j.Allow))
}

func (s *Scheduler) describe(j *Job) channelbase.Text {
	heading, last := say.shown, say.lastRun.With(j.lastRun())
	if !j.Enabled {
		heading = say.shownDisabled
	}
	if !j.LastFiredAt.IsZero() {
		last = channelbase.Paragraphs(say.history.With(j.inWords(j.LastFiredAt), j.LastTurn, j.Runs, j.ConsecutiveFailures), last)
	}
	return channelbase.Paragraphs(s.confirm(heading, j), say.setBy.With(j.owner(), j.inWords(j.CreatedAt)),
		channelbase.Verbatim(markdown.Block(j.Prompt)), last, bullets(say.wasDenied, j.LastDenied))
}

func describeAll(jobs []*record) channelbase.Text {
	if len(jobs) == 0 {
		return say.noJobs
	}
	lines := make([]channelbase.Text, len(jobs))
	for i, j := range jobs {
		state := say.stateDisabled
		if j.Enabled {
			state = say.stateNext.With(j.inWords(j.NextAt))
		}
		lines[i] = say.listed.With(j.name(), j.times(), state, j.owner(), j.lastRun())
	}
	return channelbase.Lines(lines...)
}

func describeAsked(j *Job) channelbase.Text {
	if j.Recurring {
		return say.running.With(j.name())
	}
	return say.runningOnce.With(j.name())
}

// warnings say why a new job may not do what its creator expects.
func (s *Scheduler) warnings(ctx context.Context, channel *channelbase.ChannelBase, j *record) (channelbase.Text, error) {
	var warnings []channelbase.Text
	caps := channel.Capabilities()
	if !caps.CanColdSend {
		warnings = append(warnings, say.noColdSend)
	}
	switch refusal := s.gate(channel, j.Room, j.NextAt); {
	case refusal != nil && refusal.Reason == ReasonQuietHours && !j.Recurring:
		warnings = append(warnings, say.willWait.With(refusal.Text))
	case refusal != nil:
		warnings = append(warnings, say.willSkip.With(refusal.Text))
	}
	if caps.MonthlyCallQuota > 0 && j.Monthly > 0 {
		others, _, err := store.One(s.db.Read(ctx), store.Column[int64],
			`SELECT CAST(COALESCE(SUM(monthly), 0) AS BIGINT) FROM qtag_jobs WHERE channel = $1`, j.Room.Channel)
		if err != nil {
			return channelbase.Text{}, err
		}
		if total := others + int64(j.Monthly); total > int64(caps.MonthlyCallQuota) {
			warnings = append(warnings, say.overQuota.With(total, caps.MonthlyCallQuota))
		}
	}
	return channelbase.Paragraphs(warnings...), nil
}

func (j *Job) promptExcerpt() string { return markdown.Code(markdown.Excerpt(j.Prompt, maxDetail)) }
