package workdays_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"qtag/scheduler/workdays"
)

func Example() {
	calendar, _ := workdays.Parse([]byte(`{"holidays": ["2027-02-05..2027-02-12"], "workdays": ["2027-02-20"]}`))
	for _, date := range []string{"2027-02-08", "2027-02-20", "2028-02-21"} {
		day, _ := time.Parse(time.DateOnly, date)
		working, known := calendar.Working(day)
		fmt.Println(day.Format("Mon 2 Jan 2006"), working, known)
	}
	// Output:
	// Mon 8 Feb 2027 false true
	// Sat 20 Feb 2027 true true
	// Mon 21 Feb 2028 false false
}

// feed makes iCalendar of events whose lines are parted by "|".
func feed(events ...string) string {
	return strings.ReplaceAll("BEGIN:VCALENDAR|VERSION:2.0|X-WR-TIMEZONE:Asia/Shanghai|BEGIN:VEVENT|"+
		strings.Join(events, "|END:VEVENT|BEGIN:VEVENT|")+"|END:VEVENT|END:VCALENDAR|", "|", "\n")
}

// Each says that 4 and 5 October 2027 are days off, and that the 9th is worked.
var forms = map[string]string{
	"lists":   `{"holidays": ["2027-10-04", "2027-10-05"], "workdays": ["2027-10-09"]}`,
	"by hand": "{\n// National Day\n\"Holidays\": [\" 2027/10/4 ~ 2027/10/5\",], \"working_days\": [\"２０２７年10月9日\"]} // end",
	"flags": `{"year": 2027, "papers": ["2026-11-01"], "days": [{"date": "2027-10-04", "isOffDay": true},
		{"date": "2027-10-05", "isOffDay": true}, {"date": "2027-10-09", "isOffDay": false}]}`,
	"by day": `{"code": 0, "holiday": {"10-04": {"holiday": true, "date": "2027-10-04"},
		"10-05": {"holiday": true, "date": "2027-10-05"}, "10-09": {"holiday": false, "date": "2027-10-09"}}}`,
	"named":   `{"holidays": {"2027-10-04": "国庆节", "2027-10-05": "国庆节"}, "workdays": {"2027-10-09": "国庆节"}, "inLieuDays": {"2027-10-05": ""}}`,
	"by year": `{"Years": {"2027": [{"StartDate": "2027-10-04", "EndDate": "2027-10-05", "CompDays": ["2027-10-09"]}]}}`,
	"entries": `[{"start": "2027-10-04", "end": "2027-10-05"}, {"date": "2027-10-06", "global": false}, {"date": "20271009", "type": "workday"}]`,
	"all-day": feed("SUMMARY:国庆节假期|DTSTART;VALUE=DATE:20271004|DTEND;VALUE=DATE:20271006", "SUMMARY:上\n 班(补国庆节假期)|DTSTART;VALUE=DATE:20271009"),
	"timed": feed("SUMMARY:Closed|DTSTART:20271003T160000Z|DURATION:P2D", "SUMMARY:国庆节 补班|DTSTART:20271009T090000|DTEND:20271009T180000",
		"SUMMARY:Closed|DTSTART:20271007|STATUS:CANCELLED"),
	"marked": feed("SUMMARY:国庆节（休）|DTSTART:20271004|DTEND:20271006|X-APPLE-SPECIAL-DAY:WORK-HOLIDAY",
		"SUMMARY:国庆节|DTSTART:20271009|X-APPLE-SPECIAL-DAY:ALTERNATE-WORKDAY", "SUMMARY:寒露|DTSTART:20271008"),
	"observances": feed("SUMMARY:Non-working day|DTSTART:20271004|DTEND:20271004", "SUMMARY:国庆节调休|DTSTART:20271005",
		"SUMMARY:Double Ninth|DTSTART:20271008|DESCRIPTION:Observance\\nand more", "SUMMARY:国庆节调休|DTSTART:20271009"),
	"yearly": feed("SUMMARY:Labour Day|DTSTART:20201005|RRULE:FREQ=YEARLY;BYMONTH=10;BYDAY=1MO", "SUMMARY:Bridge|DTSTART:20271005",
		"SUMMARY:Founding|DTSTART:20201011|RRULE:FREQ=YEARLY|EXDATE:20271011", "SUMMARY:Make-up working day|DTSTART:20271009"),
}

// exceptions lists the days of 2027 that are not as their weekday suggests.
func exceptions(c *workdays.Calendar) (days []string) {
	for day := time.Date(2027, 1, 1, 23, 0, 0, 0, time.FixedZone("", -5*3600)); day.Year() == 2027; day = day.AddDate(0, 0, 1) {
		if working, _ := c.Working(day); working != (day.Weekday() >= time.Monday && day.Weekday() <= time.Friday) {
			days = append(days, day.Format("Jan 2"))
		}
	}
	return days
}

func TestEveryFormGivesTheSameCalendarHoweverItIsSaved(t *testing.T) {
	for name, text := range forms {
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), "\n" + strings.ReplaceAll(text, "VEVENT\n", "VEVENT \r") + "\n\n", utf16} {
			path := filepath.Join(t.TempDir(), "calendar")
			require.NoError(t, os.WriteFile(path, []byte(saved), 0o600))
			c, err := workdays.Load(path)
			require.NoError(t, err, name)
			assert.Equal(t, []string{"Oct 4", "Oct 5", "Oct 9"}, exceptions(c), name)
			assert.Equal(t, []int{2027}, c.Years(), name)
		}
	}
}

func TestWhichYearsAreCovered(t *testing.T) {
	for text, want := range map[string][]int{
		`["2026-12-31..2027-01-02", "2027-10-01", "2028-01-01"]`:        {2027},
		`["2025-05-01", "2027-05-01"]`:                                  {2025, 2027},
		`["2027-01-01"]`:                                                {2027},
		`{"years": [2027, "2028"], "holidays": ["2027-05-01"]}`:         {2027},
		`{"years": [2027, 2028], "days": ["2027-05-01", "2028-01-01"]}`: {2027, 2028},
		feed("DTSTART:20260501|RRULE:FREQ=YEARLY;COUNT=2"):              {2026, 2027},
	} {
		c, err := workdays.Parse([]byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, want, c.Years(), text)
	}
}

func TestABadCalendarNamesTheCause(t *testing.T) {
	for text, cause := range map[string]string{
		``:                               "neither iCalendar nor JSON",
		"{\n\"holidays\": [2027-01-01]}": "line 2",
		`{"year": 2028, "days": []}`:     "lists no holiday",
		`["01/02/2027"]`:                 `"01/02/2027" is not a date`,
		`["2027-02-30"]`:                 "does not exist",
		`["2027-01-01..2028-01-03"]`:     "92 days at most",
		`{"holidays": ["2027-10-01"], "wrokdays": ["2027-10-09"]}`: `"wrokdays": dates belong under`,
		`{"holidays": ["2027-10-01"], "workdays": ["2027-10-01"]}`: "both a holiday and a working day",
		feed("SUMMARY:Rest|DTSTART:20270101|RRULE:FREQ=SECONDLY"):  "only yearly",
		feed("SUMMARY:\xb2\xb9\xb0\xe0|DTSTART:20271009"):          "UTF-8",
		feed("SUMMARY:Rest"): `event "Rest": DTSTART`,
		strings.TrimSuffix(feed("DTSTART:20270101"), "END:VCALENDAR\n"): "cut short",
		strings.Repeat(" ", 4<<20+1):                                    "larger than 4 MiB",
	} {
		_, err := workdays.Parse([]byte(text))
		assert.ErrorContains(t, err, cause, "%.80s", text)
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range forms {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := workdays.Parse(data); err == nil {
			require.NotEmpty(t, c.Years())
		}
	})
}
