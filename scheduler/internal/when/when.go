// Package when reads the times of jobs, and says when each next falls due.
//
// [Parse] takes a five-field cron expression, a date or a delay, as people type
// them. A [Cron] is worked out on the wall clock and only then placed in a zone,
// so that daylight saving neither skips nor doubles a daily time.
package when

import (
	"fmt"
	"strings"
	"time"

	"qtag/internal/typed"
)

// maxLength bounds the work that one expression can cause.
const maxLength = 400

// Problem is a way in which a time can be wrong.
type Problem string

// The problems.
const (
	FieldCount  Problem = "not five fields"
	BadMinute   Problem = "bad minute"
	BadHour     Problem = "bad hour"
	BadDay      Problem = "bad day of the month"
	BadMonth    Problem = "bad month"
	BadWeekday  Problem = "bad day of the week"
	Never       Problem = "never falls due"
	BadDate     Problem = "unreadable date"
	NoSuchDate  Problem = "no such date"
	BadDelay    Problem = "unreadable delay"
	TooFar      Problem = "too far ahead"
	UnknownForm Problem = "unknown form"
	UnknownZone Problem = "unknown zone"
	NeedsQuotes Problem = "needs quotes"
)

// Error is a [Problem] and the text that has it.
type Error struct {
	Problem Problem
	Text    string
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %q", e.Problem, e.Text) }

// Time is a cron expression or, if that is empty, one moment.
type Time struct {
	Cron Cron
	At   time.Time
}

// Parse reads a time. Dates are in now's zone, and delays count from now. Its
// errors are of type [*Error].
func Parse(text string, now time.Time) (t Time, err error) {
	text = normalise(text)
	if len(text) > maxLength {
		return t, &Error{UnknownForm, text}
	}
	if date, ok := strings.CutPrefix(text, "@once"); ok {
		t.At, err = parseDate(strings.TrimLeft(date, ": "), now.Location())
	} else if delay, ok := strings.CutPrefix(text, "@in"); ok {
		t.At, err = parseDelay(strings.TrimLeft(delay, ": "), now)
	} else {
		t.Cron, err = parseCron(text, now)
	}
	if err == nil && t.At.After(now.AddDate(maxYears, 0, 0)) {
		return Time{}, &Error{TooFar, text}
	}
	return t, err
}

// normalise undoes what keyboards and chat clients do to an expression.
func normalise(text string) string {
	text = strings.Map(func(r rune) rune {
		switch r {
		case '∗', '✱', '﹡', '×':
			return '*'
		case '‐', '‑', '–', '—', '−', '~', '〜':
			return '-'
		case '、':
			return ','
		}
		return r
	}, strings.ReplaceAll(typed.Fold(text), `\*`, "*"))
	return strings.ReplaceAll(strings.Join(strings.Fields(text), " "), ", ", ",")
}

// Cut takes the time from the front of a command's arguments, in quotes or not.
// It returns an [*Error] if it cannot tell where the time ends.
func Cut(args string) (text, rest string, err error) {
	if text, rest, ok := typed.Quoted(args); ok {
		return text, rest, nil
	}
	if code, ok := strings.CutPrefix(args, "`"); ok {
		if text, rest, ok := strings.Cut(code, "`"); ok {
			return text, strings.TrimSpace(rest), nil
		}
	}
	const lookAhead = 6
	var words, rests []string
	for rest = args; rest != "" && len(words) < lookAhead; {
		var word string
		word, rest = typed.Cut(rest)
		words, rests = append(words, normalise(word)), append(rests, rest)
	}
	taken := lengthOfTime(words)
	if taken == 0 {
		return "", args, &Error{NeedsQuotes, strings.Join(words, " ")}
	}
	return strings.Join(words[:taken], " "), rests[taken-1], nil
}

// lengthOfTime counts the leading words that make up a time, or is 0 if unsure.
func lengthOfTime(words []string) int {
	if len(words) > 0 && strings.HasPrefix(words[0], "@") {
		for n := len(words); n > 1; n-- {
			form, value, _ := strings.Cut(strings.Join(words[:n], " "), " ")
			switch form = strings.TrimSuffix(form, ":"); {
			case form == "@in" && delayForm().MatchString(value), form == "@once" && (dateForm().MatchString(value) || isDigits(value)):
				return n
			}
		}
		if form := strings.TrimSuffix(words[0], ":"); form == "@in" || form == "@once" {
			return min(len(words), 2) // so that the error names what follows
		}
		return 1
	}
	fields := 0
	for fields < len(words) && looksLikeField(words[fields]) {
		fields++
	}
	if fields != cronFields {
		return 0
	}
	return fields
}

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }
