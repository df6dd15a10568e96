package scheduler

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"qtag/channelbase"
	"qtag/internal/typed"
	"qtag/scheduler/internal/when"
	"qtag/scheduler/workdays"
)

// Settings say when and where jobs and webhooks may act. The zero value allows
// jobs everywhere, at any hour.
type Settings struct {
	QuietHours QuietHours `json:"quietHours,omitzero"`
	Proactive  Proactive  `json:"proactive,omitzero"`
	// Webhooks are read from the channel's own settings only.
	Webhooks Webhooks `json:"webhooks,omitzero"`
	// Calendar is what jobs with the workdays option follow.
	Calendar *workdays.Calendar `json:"-"`
}

// Validate says what is wrong, naming each field as the settings file does.
func (s Settings) Validate() error {
	return errors.Join(s.QuietHours.Validate(), s.Proactive.Validate(), s.Webhooks.Validate())
}

// refusal says why nothing may act unasked in a room at a time, or is nil.
func (s Settings) refusal(chat channelbase.ChatID, now time.Time) *channelbase.Refusal {
	if allowed := s.Proactive.AllowGroups; allowed != nil && !slices.Contains(allowed, chat) {
		return refuse(ReasonNotAllowed, say.notAllowed)
	}
	if until := s.QuietHours.until(now); !until.IsZero() {
		return &channelbase.Refusal{Reason: ReasonQuietHours, Text: say.quiet.With(until.Format("15:04")), Until: until}
	}
	return nil
}

// Proactive limits where jobs and webhooks act.
type Proactive struct {
	// AllowGroups lists those chats, direct ones too. Nil means all, and an empty
	// list none.
	AllowGroups []channelbase.ChatID `json:"allowGroups,omitzero"`
}

// Validate says what is wrong, naming the field.
func (p Proactive) Validate() error {
	for i, chat := range p.AllowGroups {
		if chat == "*" || strings.TrimSpace(string(chat)) == "" {
			return fmt.Errorf("proactive.allowGroups[%d]: %q is not a chat id; to allow every room, leave the list out", i, chat)
		}
	}
	return nil
}

// QuietHours are a daily stretch, in the room's zone, during which no job or
// webhook starts a turn. It may cross midnight. The zero value is no stretch.
type QuietHours struct {
	// Start and End are times of day, such as "22:00". End is no longer quiet.
	Start string `json:"start,omitempty"`
	End   string `json:"end,omitempty"`
}

// UnmarshalJSON also takes the short form "22:00-08:00".
func (q *QuietHours) UnmarshalJSON(data []byte) error {
	var short string
	if json.Unmarshal(data, &short) == nil {
		q.Start, q.End, _ = strings.Cut(strings.NewReplacer("~", "-", "–", "-", "—", "-").Replace(typed.Fold(short)), "-")
		return nil
	}
	type long QuietHours
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode((*long)(q)); err != nil {
		return fmt.Errorf(`quietHours: write "22:00-08:00" or {"start": "22:00", "end": "08:00"}: %w`, err)
	}
	return nil
}

// Validate says what is wrong, naming the field.
func (q QuietHours) Validate() error {
	if q == (QuietHours{}) {
		return nil
	}
	_, _, err := q.span()
	return err
}

func (q QuietHours) span() (start, end time.Duration, err error) {
	start, badStart := timeOfDay("start", q.Start)
	end, badEnd := timeOfDay("end", q.End)
	if err = cmp.Or(badStart, badEnd); err == nil && start == end {
		err = errors.New("quietHours: start and end are the same time")
	}
	return start, end, err
}

func timeOfDay(field, text string) (time.Duration, error) {
	t, err := time.Parse("15:04", strings.Replace(typed.Fold(text), "24:00", "00:00", 1))
	if err != nil {
		return 0, fmt.Errorf(`quietHours.%s: %q is not a time of day such as "22:00"`, field, text)
	}
	return sinceMidnight(t), nil
}

func sinceMidnight(t time.Time) time.Duration {
	return time.Duration(t.Hour())*time.Hour + time.Duration(t.Minute())*time.Minute
}

// until returns when the quiet that now falls in ends, or the zero time.
func (q QuietHours) until(now time.Time) time.Time {
	if q == (QuietHours{}) {
		return time.Time{}
	}
	const day = 24 * time.Hour
	start, end, err := q.span()
	at := sinceMidnight(now)
	if err != nil || (at-start+day)%day >= (end-start+day)%day {
		return time.Time{}
	}
	if end < at {
		end += day
	}
	return when.Place(time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, time.UTC).Add(end), now.Location())
}
