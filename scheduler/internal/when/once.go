package when

import (
	"strconv"
	"time"
)

const maxYears = 100

const (
	delayPart = `(\d+(?:\.\d+)?) ?(weeks?|w|days?|d|hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s|个?星期|周|天|个?小时|分钟|分|秒钟?)`
	datePart  = `(\d{4})[-/.年](\d{1,2})[-/.月](\d{1,2})(?:[日号] ?|[ t,])`
	clockPart = `(\d{1,2})(?::(\d\d)(?::(\d\d)(?:\.\d+)?)?|[点时](?:(\d{1,2})分?)?)`
)

var (
	delayForm = pattern(`^(?:` + delayPart + ` ?)+后?$`)
	delayItem = pattern(delayPart)
	dateForm  = pattern(`^` + datePart + clockPart + `(?: ?([ap])m)?(?: ?(z|utc|(?:utc|gmt)?[+-]\d{1,2}(?::?\d\d)?))?$`)
)

func parseDelay(text string, now time.Time) (time.Time, error) {
	if !delayForm().MatchString(text) {
		return time.Time{}, &Error{BadDelay, text}
	}
	var seconds float64
	for _, item := range delayItem().FindAllStringSubmatch(text, -1) {
		amount, _ := strconv.ParseFloat(item[1], 64) // too many digits give infinity
		seconds += amount * unit(item[2]).Seconds()
	}
	switch {
	case seconds < 1:
		return time.Time{}, &Error{BadDelay, text}
	case seconds > maxYears*366*24*60*60:
		return time.Time{}, &Error{TooFar, text}
	}
	return now.Add(time.Duration(seconds * float64(time.Second))).Truncate(time.Millisecond), nil
}

func unit(name string) time.Duration {
	switch name {
	case "w", "week", "weeks", "周", "星期", "个星期":
		return 7 * 24 * time.Hour
	case "d", "day", "days", "天":
		return 24 * time.Hour
	case "h", "hr", "hrs", "hour", "hours", "小时", "个小时":
		return time.Hour
	case "m", "min", "mins", "minute", "minutes", "分", "分钟":
		return time.Minute
	}
	return time.Second
}

// parseDate reads epoch milliseconds, or a date and a time of day. The year must
// come first, since 01/02/2027 is two different days.
func parseDate(text string, zone *time.Location) (time.Time, error) {
	if millis, err := strconv.ParseInt(text, 10, 64); err == nil && millis > 0 {
		return time.UnixMilli(millis).In(zone), nil
	}
	parts := dateForm().FindStringSubmatch(text)
	if parts == nil {
		return time.Time{}, &Error{BadDate, text}
	}
	at := func(i int) int { return number(parts[i], 0) }
	month, day, hour, minute, second := time.Month(at(2)), at(3), at(4), at(5)+at(7), at(6)
	switch half := parts[8]; {
	case half != "" && (hour < 1 || hour > 12):
		return time.Time{}, &Error{NoSuchDate, text}
	case half == "a":
		hour %= 12
	case half == "p":
		hour = hour%12 + 12
	}
	wall := time.Date(at(1), month, day, hour, minute, second, 0, time.UTC)
	if wall.Month() != month || wall.Day() != day || wall.Hour() != hour || wall.Minute() != minute || wall.Year() < 1971 {
		return time.Time{}, &Error{NoSuchDate, text}
	}
	if parts[9] == "" {
		return Place(wall, zone), nil
	}
	own, err := Zone(parts[9])
	if err != nil {
		return time.Time{}, err
	}
	return Place(wall, own).In(zone), nil
}
