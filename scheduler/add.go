package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"qtag/channelbase"
	"qtag/internal/markdown"
	"qtag/scheduler/internal/when"
	"qtag/store"
)

const (
	idLength      = 8
	maxLabel      = 80
	defaultLabel  = 30
	maxPatterns   = 20
	maxPatternLen = 500
)

// Add stores a job. The host is trusted, so nobody's rights are checked. A spec
// that is wrong, or a full room, is a [*channelbase.Refusal].
func (s *Scheduler) Add(ctx context.Context, spec Spec) (Job, error) {
	if channel, _ := s.channels.get(spec.Room.Channel); channel != nil && spec.Room.ID != "" {
		known, err := channel.Room(ctx, spec.Room.ID)
		if err == nil {
			spec.Room = known
		} else if spec.Room.Kind == "" || !errors.Is(err, channelbase.ErrUnknownRoom) {
			return Job{}, err
		}
	}
	j, err := s.draft(spec, s.config.Clock.Now())
	if err == nil {
		err = s.db.Write(ctx, func(tx *store.Tx) error { return s.insert(tx, j, actor{Member: spec.Creator}) })
	}
	if err != nil {
		return Job{}, err
	}
	return j.Job, nil
}

func badJob(text channelbase.Text) error { return refuse(ReasonBadJob, text) }

// badTime words an error of package when.
func badTime(err error) error {
	if bad, ok := errors.AsType[*when.Error](err); ok {
		return badJob(say.badTime[bad.Problem].With(quote(bad.Text)))
	}
	return err
}

// draft checks a spec. A one-off is in the past only if it already was when it
// was asked for, so a command that had to wait is still obeyed.
func (s *Scheduler) draft(spec Spec, askedAt time.Time) (*record, error) {
	prompt := strings.TrimSpace(spec.Prompt)
	if err := cmp.Or(checkRoom(spec.Room), checkPrompt(prompt), s.checkPatterns(spec.Allow)); err != nil {
		return nil, err
	}
	now := s.config.Clock.Now().Local()
	j := &record{Job: Job{
		Key: spec.Key, Room: spec.Room, Thread: spec.Thread, Workdays: spec.Workdays, Prompt: prompt, Allow: slices.Clone(spec.Allow),
		Label:   cmp.Or(markdown.Excerpt(spec.Label, maxLabel), markdown.Excerpt(prompt, defaultLabel)),
		Enabled: !spec.Disabled, CreatedBy: spec.Creator, CreatedAt: now.UTC().Truncate(time.Millisecond),
	}}
	if channel, _ := s.channels.get(spec.Room.Channel); channel != nil {
		j.Cwd, now = channel.Workspace(spec.Room.Chat), now.In(channel.Settings(spec.Room.Chat).Zone())
	}
	zone, err := when.Zone(cmp.Or(strings.TrimSpace(spec.Zone), "Local"))
	if err != nil {
		return nil, badTime(err)
	}
	if strings.TrimSpace(spec.Zone) != "" {
		now = now.In(zone)
	}
	now = now.In(when.Pin(now))
	j.Zone = now.Location().String()
	if err := s.setTimes(j, spec, now); err != nil {
		return nil, err
	}
	if j.Enabled && !j.Recurring && j.NextAt.Before(now) && j.NextAt.Before(askedAt) {
		return nil, badJob(say.past.With(inWords(j.NextAt), j.Zone, now.AddDate(0, 0, 1).Format(time.DateOnly)))
	}
	return j, nil
}

func checkRoom(room channelbase.Room) error {
	if channelbase.CheckName(room.Channel) != nil || room.ID == "" || strings.ContainsRune(string(room.ID), 0) || !utf8.ValidString(string(room.ID)) {
		return badJob(say.noRoom)
	}
	return nil
}

func checkPrompt(prompt string) error {
	switch length := utf8.RuneCountInString(prompt); {
	case length == 0:
		return badJob(say.noPrompt)
	case length > MaxPrompt:
		return refuse(channelbase.ReasonTooLarge, say.longPrompt.With(length, MaxPrompt))
	}
	return nil
}

func (s *Scheduler) checkPatterns(patterns []string) error {
	if len(patterns) > maxPatterns || slices.ContainsFunc(patterns, func(p string) bool { return utf8.RuneCountInString(p) > maxPatternLen }) {
		return refuse(channelbase.ReasonTooLarge, say.manyPatterns.With(maxPatterns, maxPatternLen))
	}
	for _, pattern := range patterns {
		if err := s.config.checkPattern(pattern); err != nil {
			return badJob(say.badPattern.With(quote(pattern), markdown.Escape(err.Error())))
		}
	}
	return nil
}

func (s *Scheduler) setTimes(j *record, spec Spec, now time.Time) error {
	t, err := when.Parse(spec.When, now)
	switch {
	case err != nil:
		return badTime(err)
	case t.Cron == "" && j.Workdays:
		return badJob(say.workdaysOnce)
	case t.Cron != "":
		j.Cron, j.Recurring, j.Monthly = string(t.Cron), true, t.Cron.PerMonth(now)
		if err := s.start(j, now); err != nil || !spec.Once {
			return err
		}
		t.At = j.NextAt
	}
	j.Cron, j.Recurring, j.Workdays, j.Monthly = fmt.Sprint("@once:", t.At.UnixMilli()), false, false, 0
	j.NextAt, j.CheckAt, j.PlannedAt = t.At, t.At, time.Time{}
	return nil
}

// start gives a recurring job its first time, which the calendar must cover.
func (s *Scheduler) start(j *record, now time.Time) error {
	p, err := s.plan(&j.Job)
	if err != nil {
		return badTime(err)
	}
	switch first, known := p.next(now); {
	case known || !j.Enabled:
		p.advance(j, now)
		return nil
	case p.calendar == nil:
		return refuse(ReasonNoCalendar, say.noCalendar)
	default:
		return refuse(ReasonNoCalendar, say.noYear.With(first.Year()))
	}
}

// insert stores a draft and gives it its id.
func (s *Scheduler) insert(tx *store.Tx, j *record, by actor) error {
	if j.Key != "" {
		others, err := roomJobs(tx, j.Room)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(others, func(other *record) bool { return other.Key == j.Key }); i >= 0 {
			*j = *others[i]
			return nil
		}
	}
	count, _, err := store.One(tx, store.Column[int], `SELECT COUNT(*) FROM qtag_jobs WHERE channel = $1 AND chat = $2`, j.Room.Channel, string(j.Room.ID))
	if err != nil {
		return err
	}
	if count >= MaxJobs {
		return refuse(ReasonTooManyJobs, say.tooMany.With(MaxJobs))
	}
	for taken := j; taken != nil; {
		j.ID = JobID(uuid.NewString()[:idLength])
		if taken, err = loadJob(tx, j.ID); err != nil {
			return err
		}
	}
	event := j.event(EventAdded, by)
	if event.Detail += fmt.Sprintf(": %q in %s", j.Cron, j.Zone); len(j.Allow) > 0 {
		event.Detail += fmt.Sprintf(", allow %q", j.Allow)
	}
	return s.store(tx, j, event)
}

// store saves a change that someone asked for, unless a Record hook objects.
func (s *Scheduler) store(tx *store.Tx, j *record, event channelbase.Event) error {
	if err := j.save(tx); err != nil {
		return err
	}
	tx.Notify(topicChanged, "")
	return s.emit(tx, event)
}
