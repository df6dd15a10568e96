package workdays

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	ics "github.com/arran4/golang-ical"
	"github.com/teambition/rrule-go"

	"qtag/internal/typed"
)

// appleMark is how Apple's feeds tell days off from festivals and solar terms.
const appleMark = "X-APPLE-SPECIAL-DAY"

// lastYear is where a yearly event with no end of its own stops.
const lastYear = 2100

type event struct{ *ics.VEvent }

func (e event) get(name ics.ComponentProperty) string {
	if property := e.GetProperty(name); property != nil {
		return strings.TrimSpace(property.Value)
	}
	return ""
}

func (c *Calendar) readICalendar(data []byte) error {
	// Editors leave spaces at the ends of lines, which count only where one is folded.
	unfolded := strings.NewReplacer("\r\n ", "", "\n ", "", "\r ", "", "\r\n\t", "", "\n\t", "", "\r\n", "\n", "\r", "\n").Replace(string(data))
	var lines strings.Builder
	for line := range strings.Lines(unfolded) {
		lines.WriteString(strings.TrimSpace(line) + "\n")
	}
	feed, err := ics.ParseCalendar(strings.NewReader(lines.String()))
	if err != nil {
		return fmt.Errorf("it is not valid iCalendar: %w", err)
	}
	if !bytes.HasSuffix(bytes.ToUpper(data), []byte("END:VCALENDAR")) {
		return errors.New("it is cut short: END:VCALENDAR is missing")
	}
	var zone *time.Location
	for _, property := range feed.CalendarProperties {
		if property.IANAToken == string(ics.PropertyXWRTimezone) {
			zone, _ = time.LoadLocation(property.Value) // its lack is reported by an event that needs it
		}
	}
	marked := slices.ContainsFunc(feed.Events(), func(e *ics.VEvent) bool { return event{e}.get(appleMark) != "" })
	yearly := &Calendar{working: map[time.Time]bool{}, years: map[int]bool{}}
	for _, vevent := range feed.Events() {
		e, into := event{vevent}, c
		if marked && e.get(appleMark) == "" || e.leavesWorkAlone() {
			continue
		}
		if e.get(ics.ComponentPropertyRrule) != "" {
			into = yearly
		}
		if err := into.readEvent(e, zone); err != nil {
			return fmt.Errorf("event %q: %w", e.get(ics.ComponentPropertySummary), err)
		}
	}
	// That New Year's Day recurs says nothing of a later year's moving holidays.
	c.coverYearsOfDays()
	maps.Copy(yearly.working, c.working)
	c.working = yearly.working
	return nil
}

// leavesWorkAlone is true of a cancelled event, and of what Google's feeds call an observance.
func (e event) leavesWorkAlone() bool {
	description := typed.Fold(e.get(ics.ComponentPropertyDescription))
	return strings.EqualFold(e.get(ics.ComponentPropertyStatus), "CANCELLED") ||
		!e.isWork() && (strings.HasPrefix(description, "observance") || strings.Contains(description, "如需隐藏"))
}

func (e event) isWork() bool {
	return namesWork(cmp.Or(e.get(appleMark), e.get(ics.ComponentPropertySummary)+" "+e.get(ics.ComponentPropertyCategories)))
}

// namesWork reports whether a title is that of a make-up working day.
func namesWork(title string) bool {
	title = typed.Fold(title)
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(title, word) })
	}
	return (says("补班", "補班", "上班", "调班", "(班)", "[班]", "【班】", "「班」", "工作日", "workday", "work day", "working day") ||
		slices.Contains(strings.Fields(title), "班")) && !says("non-work", "non work", "nonwork", "不上班", "非工作日")
}

func (c *Calendar) readEvent(e event, zone *time.Location) error {
	title := e.get(ics.ComponentPropertySummary)
	if !utf8.ValidString(title) {
		return errors.New("its title cannot be read; save the file as UTF-8")
	}
	start, err := parseMoment(e.get(ics.ComponentPropertyDtStart), zone)
	if err != nil {
		return fmt.Errorf("DTSTART: %w", err)
	}
	end, err := e.end(start, zone)
	if err != nil {
		return err
	}
	// An event ends before its DTEND, unless that is also its start.
	first, last := dayOf(start), dayOf(end.Add(-time.Second))
	if end.Equal(start) {
		last = first
	}
	// 调休 is a swapped day: time off in the week, and work if it is all weekend.
	working := e.isWork() || strings.Contains(title, "调休") && !strings.Contains(title, "假") &&
		weekend(first) && weekend(last) && last.Sub(first) <= 24*time.Hour
	starts, err := e.occurrences(first, zone)
	for _, day := range starts {
		err = cmp.Or(err, c.mark(day, day.Add(last.Sub(first)), working))
	}
	return err
}

func (e event) end(start time.Time, zone *time.Location) (time.Time, error) {
	if text := e.get(ics.ComponentPropertyDtEnd); text != "" {
		end, err := parseMoment(text, zone)
		if err != nil {
			return end, fmt.Errorf("DTEND: %w", err)
		}
		return end, nil
	}
	text := e.get(ics.ComponentPropertyDuration)
	if text == "" || strings.HasPrefix(text, "PT") {
		return start, nil
	}
	var count int
	var unit rune
	if _, err := fmt.Sscanf(text, "P%d%c", &count, &unit); err != nil || count > maxSpan || unit != 'D' && unit != 'W' {
		return start, fmt.Errorf("DURATION: %q is not up to %d days, as in P3D", text, maxSpan)
	}
	if unit == 'W' {
		count *= 7
	}
	return start.AddDate(0, 0, count), nil
}

// occurrences lists the first day of the event, each time that it happens.
func (e event) occurrences(first time.Time, zone *time.Location) (days []time.Time, err error) {
	days = []time.Time{first}
	if text := e.get(ics.ComponentPropertyRrule); text != "" {
		if days, err = repeat(text, first); err != nil {
			return nil, fmt.Errorf("RRULE: %w", err)
		}
	}
	for _, name := range []ics.ComponentProperty{ics.ComponentPropertyRdate, ics.ComponentPropertyExdate} {
		for _, property := range e.GetProperties(name) {
			for text := range strings.SplitSeq(property.Value, ",") {
				moment, err := parseMoment(text, zone)
				switch {
				case err != nil:
					return nil, fmt.Errorf("%s: %w", name, err)
				case name == ics.ComponentPropertyRdate:
					days = append(days, dayOf(moment))
				default:
					days = slices.DeleteFunc(days, dayOf(moment).Equal)
				}
			}
		}
	}
	return days, nil
}

func repeat(text string, first time.Time) ([]time.Time, error) {
	option, err := rrule.StrToROption(text)
	if err != nil {
		return nil, err
	}
	if option.Freq != rrule.YEARLY || len(option.Byhour)+len(option.Byminute)+len(option.Bysecond) > 0 {
		return nil, errors.New("only yearly events can repeat; list the days instead")
	}
	option.Dtstart = first
	if horizon := time.Date(lastYear, time.December, 31, 0, 0, 0, 0, time.UTC); option.Until.IsZero() || option.Until.After(horizon) {
		option.Until = horizon
	}
	rule, err := rrule.NewRRule(*option)
	if err != nil {
		return nil, err
	}
	return rule.All(), nil
}

// parseMoment reads a date or a local time. Which day a time in UTC falls on
// depends on the calendar's zone.
func parseMoment(text string, zone *time.Location) (time.Time, error) {
	for _, layout := range []string{"20060102", "20060102T150405"} {
		if moment, err := time.Parse(layout, text); err == nil {
			return moment, nil
		}
	}
	moment, err := time.Parse("20060102T150405Z", text)
	switch {
	case err != nil:
		return moment, fmt.Errorf("%q is not a date such as 20270101", text)
	case zone == nil:
		return moment, fmt.Errorf("%s is in UTC, and no X-WR-TIMEZONE says which day that is; use a date such as 20270101", text)
	}
	return moment.In(zone), nil
}
