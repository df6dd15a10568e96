// Package workdays reads a calendar of holidays and make-up working days.
//
// [Load] takes JSON or iCalendar, as people write them and as holiday feeds
// publish them. The plainest form is
//
//	{"holidays": ["2027-01-01", "2027-02-05..2027-02-12"], "workdays": ["2027-02-20"]}
//
// Monday to Friday are working days unless the calendar says otherwise. It
// speaks only of the years that it covers: see [Calendar.Working].
package workdays

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxBytes = 4 << 20
	maxDays  = 100_000
	// maxSpan is the most days in one entry. A longer one is a slip in a date.
	maxSpan = 92
)

// Calendar is immutable. A nil one covers no year.
type Calendar struct {
	working map[time.Time]bool // by midnight in UTC
	years   map[int]bool
}

// Load reads a calendar file of up to 4 MiB.
func Load(path string) (*Calendar, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("calendar: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("calendar: %w", err)
	}
	calendar, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("calendar %s: %w", path, err)
	}
	return calendar, nil
}

// Parse reads a calendar, in UTF-8 or, after a byte order mark, UTF-16.
func Parse(data []byte) (*Calendar, error) {
	if len(data) > maxBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", maxBytes>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	c := &Calendar{working: map[time.Time]bool{}, years: map[int]bool{}}
	if text := bytes.TrimSpace(data); bytes.EqualFold(text[:min(len(text), len("BEGIN:"))], []byte("BEGIN:")) {
		err = c.readICalendar(text)
	} else {
		err = c.readJSON(data)
	}
	if err != nil {
		return nil, err
	}
	if len(c.years) == 0 {
		c.coverYearsOfDays()
	}
	// Feeds publish a year's file, empty, long before its holidays are announced.
	listed := map[int]bool{}
	for day := range c.working {
		listed[day.Year()] = true
	}
	maps.DeleteFunc(c.years, func(year int, _ bool) bool { return !listed[year] })
	if len(c.years) == 0 {
		return nil, errors.New("it lists no holiday and no working day")
	}
	return c, nil
}

// Working reports whether a moment falls on a working day, in its own zone. For
// a year that the calendar does not cover, known is false.
func (c *Calendar) Working(t time.Time) (working, known bool) {
	if c == nil || !c.years[t.Year()] {
		return false, false
	}
	if working, listed := c.working[dayOf(t)]; listed {
		return working, true
	}
	return !weekend(t), true
}

// Years lists the years that the calendar covers, in order.
func (c *Calendar) Years() []int {
	if c == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(c.years))
}

func dayOf(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
}

func weekend(t time.Time) bool { return t.Weekday() == time.Saturday || t.Weekday() == time.Sunday }

// mark adds the days from first to last.
func (c *Calendar) mark(first, last time.Time, working bool) error {
	if last.Before(first) || last.After(first.AddDate(0, 0, maxSpan-1)) {
		return fmt.Errorf("%s to %s must run forwards, for %d days at most", first.Format(time.DateOnly), last.Format(time.DateOnly), maxSpan)
	}
	for day := first; !day.After(last); day = day.AddDate(0, 0, 1) {
		if before, listed := c.working[day]; listed && before != working {
			return fmt.Errorf("%s is both a holiday and a working day", day.Format(time.DateOnly))
		}
		c.working[day] = working
	}
	if len(c.working) > maxDays {
		return fmt.Errorf("there are more than %d days", maxDays)
	}
	return nil
}

// coverYearsOfDays covers each year that has a listed day. One year's New Year
// holiday often spills into its neighbour, which that does not cover.
func (c *Calendar) coverYearsOfDays() {
	spills := map[int]int{} // from a year to the neighbour that may have spilt into it
	for day := range c.working {
		switch year := day.Year(); {
		case day.YearDay() <= 10:
			spills[year] = year - 1
		case day.Month() == time.December && day.Day() >= 26:
			if _, january := spills[year]; !january {
				spills[year] = year + 1
			}
		default:
			c.years[year] = true
		}
	}
	full := maps.Clone(c.years)
	for year, neighbour := range spills {
		if !full[neighbour] {
			c.years[year] = true
		}
	}
}
