package when

import (
	"fmt"
	"os"
	"strings"
	"time"

	"qtag/internal/typed"
)

var (
	offsetForm = pattern(`^(?:utc|gmt)?([+-])(\d{1,2})(?::?([0-5]\d))?$`)
	wordStart  = pattern(`(?:^|[/_-])[a-z]`)
)

// Zone loads a zone by its IANA name, in any case, or by an offset such as UTC+8.
func Zone(name string) (*time.Location, error) {
	folded := strings.ReplaceAll(typed.Fold(name), " ", "_")
	switch folded {
	case "utc", "gmt", "z":
		return time.UTC, nil
	case "北京时间":
		folded = "asia/shanghai"
	}
	if parts := offsetForm().FindStringSubmatch(folded); parts != nil && number(parts[2], 0) <= 14 {
		offset := number(parts[2], 0)*3600 + number(parts[3], 0)*60
		if parts[1] == "-" {
			offset = -offset
		}
		return time.FixedZone(offsetName(offset), offset), nil
	}
	// EST and MST do load, but without the summer time that people mean by them.
	if folded != "" && folded != "est" && folded != "mst" {
		for _, spelling := range []string{wordStart().ReplaceAllStringFunc(folded, strings.ToUpper), strings.TrimSpace(name)} {
			if zone, err := time.LoadLocation(spelling); err == nil {
				return zone, nil
			}
		}
	}
	return nil, &Error{UnknownZone, name}
}

func offsetName(seconds int) string {
	sign := "+"
	if seconds < 0 {
		sign, seconds = "-", -seconds
	}
	return fmt.Sprintf("UTC%s%02d:%02d", sign, seconds/3600, seconds%3600/60)
}

// Pin returns now's zone under a name that [Zone] loads, and that means the same
// on another host. Only a zone that has daylight saving and no name that can be
// found, as on Windows, stays "Local".
func Pin(now time.Time) *time.Location {
	zone, names := now.Location(), []string{now.Location().String()}
	if zone == time.Local {
		link, _ := os.Readlink("/etc/localtime") // there may be none
		_, linked, _ := strings.Cut(link, "zoneinfo/")
		names = []string{strings.TrimPrefix(os.Getenv("TZ"), ":"), linked}
	}
	_, offset := now.Zone()
	for _, name := range append(names, "UTC", offsetName(offset)) {
		if named, err := Zone(name); err == nil && agree(named, zone, now) {
			return named
		}
	}
	return zone
}

// agree reports whether two zones keep the same time through the coming year.
func agree(a, b *time.Location, now time.Time) bool {
	for month := range 12 {
		if t := now.AddDate(0, month, 0); !wallTime(t.In(a)).Equal(wallTime(t.In(b))) {
			return false
		}
	}
	return true
}

// wallTime is what the clocks show at a moment, as a time in UTC.
func wallTime(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// Place returns the first moment at which a zone's clocks show a wall time or,
// if they skip it, the moment when they do so. [time.Date] promises neither.
func Place(wall time.Time, zone *time.Location) time.Time {
	var t time.Time
	for _, nearby := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(nearby).In(zone).Zone()
		if t = wall.Add(-time.Duration(offset) * time.Second).In(zone); wallTime(t).Equal(wall) {
			return t
		}
	}
	_, change := t.ZoneBounds()
	return change
}
