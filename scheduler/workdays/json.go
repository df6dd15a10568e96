package workdays

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tailscale/hujson"

	"qtag/internal/typed"
)

// readJSON takes an object of lists, or a list of holidays.
func (c *Calendar) readJSON(data []byte) error {
	data, err := hujson.Standardize(append(slices.Clone(data), '\n')) // a last comment needs its line end
	if err != nil {
		return fmt.Errorf("it is neither iCalendar nor JSON: %w", err)
	}
	var lists map[string]json.RawMessage
	if json.Unmarshal(data, &lists) != nil {
		return c.readList(data, false)
	}
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		switch value := lists[key]; strings.NewReplacer("_", "", "-", "", " ", "").Replace(typed.Fold(key)) {
		case "holidays", "holiday", "days", "dates", "events", "节假日":
			err = c.readList(value, false)
		case "workdays", "workday", "workingdays", "makeupdays", "makeupworkdays", "补班":
			err = c.readList(value, true)
		case "year", "years":
			err = c.readYears(value)
		case "papers", "inlieudays": // feeds' sources, and days that are among their holidays too
		default:
			if holdsDate().Match(value) && strings.ContainsAny(string(value[:1]), "[{") {
				err = errors.New(`dates belong under "holidays" or "workdays"`)
			}
		}
		if err != nil {
			return fmt.Errorf("%q: %w", key, err)
		}
	}
	return nil
}

// readYears takes the years that are covered, or a list of days for each.
func (c *Calendar) readYears(value json.RawMessage) error {
	var byYear map[string]json.RawMessage
	if json.Unmarshal(value, &byYear) == nil {
		for _, year := range slices.Sorted(maps.Keys(byYear)) {
			if err := cmp.Or(c.cover(year), c.readList(byYear[year], false)); err != nil {
				return err
			}
		}
		return nil
	}
	years := make([]json.Number, 1)
	if json.Unmarshal(value, &years[0]) != nil && json.Unmarshal(value, &years) != nil {
		return errors.New("write a year, or a list of years")
	}
	for _, year := range years {
		if err := c.cover(year.String()); err != nil {
			return err
		}
	}
	return nil
}

func (c *Calendar) cover(text string) error {
	year, err := time.Parse("2006", text)
	if err != nil {
		return fmt.Errorf("%q is not a year", text)
	}
	c.years[year.Year()] = true
	return nil
}

// entry is a day, or a stretch of days, under the names that feeds give its parts.
type entry struct {
	Date, Start, End, StartDate, EndDate string
	IsOffDay, Holiday, IsHoliday         *bool
	Workday, IsWorkday                   *bool
	Type                                 json.RawMessage
	// CompDays are the working days that make up for a holiday.
	CompDays json.RawMessage
	// Global is false for a holiday of one region only.
	Global *bool
}

// readList takes a list of dates or entries, or an object whose keys are dates.
func (c *Calendar) readList(data json.RawMessage, working bool) error {
	var list []json.RawMessage
	if json.Unmarshal(data, &list) == nil {
		for _, item := range list {
			if err := c.readEntry("", item, working); err != nil {
				return err
			}
		}
		return nil
	}
	var byDate map[string]json.RawMessage
	if json.Unmarshal(data, &byDate) != nil {
		return errors.New(`write a list of dates, such as ["2027-01-01"]`)
	}
	for _, date := range slices.Sorted(maps.Keys(byDate)) {
		if err := c.readEntry(date, byDate[date], working); err != nil {
			return err
		}
	}
	return nil
}

func (c *Calendar) readEntry(key string, item json.RawMessage, working bool) error {
	var (
		e    entry
		text string // a date in a list, and a name under a date
	)
	if json.Unmarshal(item, &text) != nil && json.Unmarshal(item, &e) != nil {
		return fmt.Errorf(`%.60s is neither a date such as "2027-01-01" nor an object with a "date"`, item)
	}
	if e.Global != nil && !*e.Global {
		return nil
	}
	if off := cmp.Or(e.IsOffDay, e.Holiday, e.IsHoliday); off != nil {
		working = !*off
	} else if on := cmp.Or(e.Workday, e.IsWorkday); on != nil {
		working = *on
	} else {
		working = working || namesWork(string(e.Type))
	}
	first, last, err := parseSpan(strings.TrimSpace(cmp.Or(e.Date, e.Start, e.StartDate, key, text) + " " + cmp.Or(e.End, e.EndDate)))
	if err == nil && e.CompDays != nil {
		err = c.readList(e.CompDays, true)
	}
	if err != nil {
		return err
	}
	return c.mark(first, last, working)
}

const datePattern = `(\d{4})(?:[-/.年](\d\d?)[-/.月](\d\d?)日?|(\d\d)(\d\d))(?:[t ]00:00(?::00(?:\.0+)?)?(?:z|[+-]\d\d:\d\d)?)?`

var (
	holdsDate = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"\s*` + datePattern) })
	spanForm  = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^` + datePattern + `(?:\s*(?:\.\.|[-–—~/至到 ]|to)\s*` + datePattern + `)?$`)
	})
)

// parseSpan reads a date, or two. The year must come first, since 01/02/2027 is
// two different days.
func parseSpan(text string) (first, last time.Time, err error) {
	parts := spanForm().FindStringSubmatch(typed.Fold(text))
	if parts == nil {
		return first, last, fmt.Errorf(`%.60q is not a date: write "2027-01-01", or "2027-01-01..2027-01-03"`, text)
	}
	read := func(p []string) (time.Time, error) { return time.Parse("2006-1-2", p[0]+"-"+p[1]+p[3]+"-"+p[2]+p[4]) }
	first, err = read(parts[1:])
	if last = first; err == nil && parts[6] != "" {
		last, err = read(parts[6:])
	}
	if err != nil {
		return first, last, fmt.Errorf("%q has a day that does not exist", text)
	}
	return first, last, nil
}
