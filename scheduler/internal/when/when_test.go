package when_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"qtag/scheduler/internal/when"
)

var monday = time.Date(2027, time.January, 4, 8, 0, 0, 0, time.UTC)

func Example() {
	zone, _ := when.Zone("america/new_york")
	at := time.Date(2027, time.March, 13, 0, 0, 0, 0, zone)
	parsed, _ := when.Parse("３０ ２ ＊ ＊ ＊", at)
	for range 3 {
		at = parsed.Cron.Next(at)
		fmt.Println(at.Format("Jan 2 15:04 MST"))
	}
	// Output:
	// Mar 13 02:30 EST
	// Mar 14 03:00 EDT
	// Mar 15 02:30 EDT
}

func TestCronForms(t *testing.T) {
	for text, want := range map[string]string{
		"0 9 * * 7": "2027-01-10 09:00", "0 9 * * sat-sun": "2027-01-09 09:00", "0 9 ? * TUE": "2027-01-05 09:00",
		"0 9 13 * 5": "2027-01-08 09:00", "0 9 29 feb *": "2028-02-29 09:00", "0 9 L 2 *": "2027-02-28 09:00",
		"0 9 * * 5L": "2027-01-29 09:00", "0 9 * * 1#2": "2027-01-11 09:00", "0 9 16W * *": "2027-01-15 09:00",
		"05 09 * * *": "2027-01-04 09:05", "5/20 * * * *": "2027-01-04 08:05", "@monthly": "2027-02-01 00:00",
	} {
		parsed, err := when.Parse(text, monday)
		require.NoError(t, err, text)
		assert.Equal(t, want, parsed.Cron.Next(monday).Format("2006-01-02 15:04"), text)
	}
}

func TestProblems(t *testing.T) {
	for problem, texts := range map[when.Problem][]string{
		when.FieldCount:  {"* * * *", "0 0 9 * * *", "0 9 * * * 2027"},
		when.BadMinute:   {"0,99 * * * *", "*/0 * * * *", "*/90 * * * *", "0,70/5 * * * *", "1-2-3 * * * *"},
		when.BadHour:     {"0 22-6 * * *"},
		when.BadDay:      {"0 9 0 * *", "0 9 32 * *"},
		when.BadMonth:    {"0 9 * 13 *"},
		when.BadWeekday:  {"0 9 * * 8", "0 9 * * 1#6"},
		when.Never:       {"0 9 31 4,6 *"},
		when.UnknownForm: {"", "@everysecond", "soon"},
		when.NoSuchDate:  {"@once 2027-02-29 09:00", "@once 2027-03-01 24:00", "@once 2027-03-01 13:00 pm"},
		when.BadDelay:    {"@in", "@in 0s", "@in -5m", "@in 3 months"},
		when.TooFar:      {"@once:9223372036854775807", "@once 9999-01-01 00:00"},
	} {
		for _, text := range texts {
			_, err := when.Parse(text, monday)
			assert.ErrorContains(t, err, string(problem), text)
		}
	}
}

// randomField returns a field's text and the values that it stands for.
func randomField(t *rapid.T, least, most int) (string, map[int]bool) {
	var items []string
	values := map[int]bool{}
	add := func(text string, from, to, step int) {
		for items = append(items, text); from <= to; from += step {
			values[from] = true
		}
	}
	if rapid.Bool().Draw(t, "any") {
		add("*", least, most, 1)
		return "*", values
	}
	for range rapid.IntRange(1, 3).Draw(t, "items") {
		from := rapid.IntRange(least, most).Draw(t, "from")
		to, step := rapid.IntRange(from, most).Draw(t, "to"), rapid.IntRange(1, 6).Draw(t, "step")
		add(fmt.Sprintf("%d-%d/%d", from, to, step), from, to, step)
	}
	return strings.Join(items, ","), values
}

func TestNextAgreesWithLookingAtEveryMinute(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			texts  [5]string
			values [5]map[int]bool
		)
		for i, bounds := range [5][2]int{{0, 59}, {0, 23}, {1, 29}, {1, 12}, {0, 6}} {
			texts[i], values[i] = randomField(t, bounds[0], bounds[1])
		}
		from := monday.Add(time.Duration(rapid.IntRange(0, 400*24*3600).Draw(t, "from")) * time.Second)
		parsed, err := when.Parse(strings.Join(texts[:], " "), from)
		require.NoError(t, err)
		want := from.Truncate(time.Minute).Add(time.Minute)
		for {
			day, weekday := texts[2] == "*" || values[2][want.Day()], values[4][int(want.Weekday())]
			either := texts[2] != "*" && texts[4] != "*"
			switch {
			case !values[3][int(want.Month())] || either && !day && !weekday || !either && (!day || !weekday):
				want = want.Truncate(24 * time.Hour).Add(24 * time.Hour)
			case values[0][want.Minute()] && values[1][want.Hour()]:
				require.Equal(t, want, parsed.Cron.Next(from))
				return
			default:
				want = want.Add(time.Minute)
			}
		}
	})
}

func TestADailyTimeComesOnceADayInAnyZone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone, err := when.Zone(rapid.SampledFrom([]string{"America/New_York", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Africa/Cairo"}).Draw(t, "zone"))
		require.NoError(t, err)
		cron := when.Cron(fmt.Sprintf("%d %d * * *", rapid.IntRange(0, 59).Draw(t, "minute"), rapid.SampledFrom([]int{0, 1, 2, 3, 23}).Draw(t, "hour")))
		at := cron.Next(monday.In(zone))
		for range 365 {
			next := cron.Next(at)
			require.Equal(t, at.YearDay()%365+1, next.YearDay(), "after %v", at)
			require.InDelta(t, 24, next.Sub(at).Hours(), 1, "after %v", at)
			at = next
		}
	})
}

func TestOnlyAWholeWorkingWeekIsLeftToTheCalendar(t *testing.T) {
	for cron, want := range map[when.Cron]when.Cron{"0 9 * * 1-5": "0 9 * * *", "0 9 * * 1,2,3-6": "0 9 * * *", "0 9 * * 1": "0 9 * * 1", "0 9 1 * 1-5": "0 9 1 * 1-5"} {
		assert.Equal(t, want, cron.OnAnyWeekday())
	}
}

func TestPerMonth(t *testing.T) {
	for cron, want := range map[when.Cron]int{"* * * * *": 43200, "0,30 9-17 * * 1-5": 2 * 9 * 22, "0 0 1 6 *": 0} {
		assert.Equal(t, want, cron.PerMonth(monday), cron)
	}
}

func TestAPinnedZoneLoadsAgainByItsName(t *testing.T) {
	cet, err := time.LoadLocation("CET")
	require.NoError(t, err)
	for zone, want := range map[*time.Location]string{cet: "CET", time.UTC: "UTC", time.FixedZone("IST", 19800): "UTC+05:30", time.FixedZone("", -3600): "UTC-01:00"} {
		assert.Equal(t, want, when.Pin(monday.In(zone)).String())
	}
	host, err := when.Zone(when.Pin(monday.Local()).String())
	require.NoError(t, err)
	assert.Equal(t, monday.Local().Format(time.DateTime), monday.In(host).Format(time.DateTime))
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"0 9 * * 1-5 go", "*/5 1,2 L jan 5L", "@in 1h30m", "@once 2027-03-01 09:00+08:00", "@once:1799139600000"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, args string) {
		if text, _, err := when.Cut(args); err == nil {
			args = text
		}
		parsed, err := when.Parse(args, monday)
		if err != nil || parsed.Cron == "" {
			require.True(t, err != nil || !parsed.At.IsZero())
			return
		}
		again, err := when.Parse(string(parsed.Cron), monday)
		require.NoError(t, err)
		require.Equal(t, parsed, again)
		require.True(t, parsed.Cron.Next(parsed.Cron.Next(monday)).After(monday))
	})
}
