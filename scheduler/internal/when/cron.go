package when

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/adhocore/gronx"
)

// Cron is a checked five-field expression.
type Cron string

// The positions of the fields.
const (
	minuteField = iota
	hourField
	dayField
	monthField
	weekdayField
	cronFields
)

// field is what may stand at one position. gronx looks no further than the first
// item that matches, so it would let "0,99" pass.
type field struct {
	problem     Problem
	least, most int
	// special matches "the last", "the nearest weekday" and "the nth".
	special func() *regexp.Regexp
}

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

var (
	fields = [cronFields]field{
		{problem: BadMinute, most: 59},
		{problem: BadHour, most: 23},
		{problem: BadDay, least: 1, most: 31, special: pattern(`^(L|([1-9]|[12]\d|3[01])W)$`)},
		{problem: BadMonth, least: 1, most: 12},
		{problem: BadWeekday, most: 7, special: pattern(`^[0-6](L|#[1-5])$`)},
	}
	itemForm  = pattern(`^(?:\*|(\d{1,2})(?:-(\d{1,2}))?)(?:/(\d{1,2}))?$`)
	fieldForm = pattern(`^(?:[\d*?,/#-]|\dw|l$|sun|mon|tue|wed|thu|fri|sat|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)+$`)
	toSunday  = pattern(`\b([1-6])-0\b`)
)

func looksLikeField(word string) bool {
	return fieldForm().MatchString(word) && strings.Trim(word, ",/#-") != "" && word[0] != '#'
}

func parseCron(text string, now time.Time) (Cron, error) {
	typedFields := strings.Fields(text)
	switch {
	case slices.Contains([]string{"@hourly", "@daily", "@weekly", "@monthly", "@yearly", "@annually"}, text):
	case strings.HasPrefix(text, "@") || !slices.ContainsFunc(typedFields, looksLikeField):
		return "", &Error{UnknownForm, text}
	case len(typedFields) != cronFields:
		return "", &Error{FieldCount, text}
	}
	segments, err := gronx.Segments(text) // turns names into numbers, and adds seconds
	if err != nil {
		return "", &Error{FieldCount, text}
	}
	segments = segments[1:]
	segments[weekdayField] = toSunday().ReplaceAllString(segments[weekdayField], "$1-7")
	for i, segment := range segments {
		if segment == "?" {
			segments[i] = "*"
		} else if slices.ContainsFunc(strings.Split(segment, ","), fields[i].refuses) {
			return "", &Error{fields[i].problem, typedFields[i]}
		}
	}
	cron := Cron(strings.Join(segments, " "))
	if cron.Next(now).IsZero() {
		return "", &Error{Never, text}
	}
	return cron, nil
}

func (f field) refuses(item string) bool {
	parts := itemForm().FindStringSubmatch(item)
	if parts == nil {
		return f.special == nil || !f.special().MatchString(item)
	}
	from := number(parts[1], f.least)
	to, step := number(parts[2], from), number(parts[3], 1)
	return from < f.least || to < from || to > f.most || step < 1 || step > f.most-f.least+1
}

func number(digits string, absent int) int {
	if n, err := strconv.Atoi(digits); err == nil {
		return n
	}
	return absent
}

// Next returns the first time after a moment, in that moment's zone, or the zero
// time if there is none. A time that the clocks skip falls due when they resume,
// and one that they repeat falls due only the first time.
func (c Cron) Next(after time.Time) time.Time {
	for wall := wallTime(after); ; {
		var err error
		if wall, err = gronx.NextTickAfter(string(c), wall.Truncate(time.Minute).Add(time.Minute), true); err != nil {
			return time.Time{}
		}
		if next := Place(wall, after.Location()); next.After(after) {
			return next
		}
	}
}

// OnAnyWeekday lifts the limit to Monday through Friday, if there is one, so that
// a calendar can choose the days instead. "Every Monday" stays as it is.
func (c Cron) OnAnyWeekday() Cron {
	parts := strings.Fields(string(c))
	if parts[dayField] != "*" {
		return c
	}
	monday := time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)
	for day := range 5 {
		if due, _ := gronx.New().IsDue("* * * * "+parts[weekdayField], monday.AddDate(0, 0, day)); !due {
			return c
		}
	}
	parts[weekdayField] = "*"
	return Cron(strings.Join(parts, " "))
}

// PerMonth counts its times in the 30 days from a moment. It counts each part of
// the expression alone, so that "every minute" costs no more than "every day".
func (c Cron) PerMonth(from time.Time) int {
	parts, start, cron := strings.Fields(string(c)), wallTime(from).Truncate(24*time.Hour), gronx.New()
	count := func(segments []string, steps int, step time.Duration) (due int) {
		for i := range steps {
			cron.C.SetRef(start.Add(time.Duration(i) * step))
			if ok, _ := cron.SegmentsDue(segments); ok {
				due++
			}
		}
		return due
	}
	return count([]string{"*", parts[minuteField]}, 60, time.Minute) *
		count([]string{"*", "*", parts[hourField]}, 24, time.Hour) *
		count(append([]string{"*", "*", "*"}, parts[dayField:]...), 30, 24*time.Hour)
}
