package scheduler

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/store"
)

func TestEveryPhraseIsInBothLanguagesWithTheSameBlanks(t *testing.T) {
	blanks := regexp.MustCompile(`%(\[\d\])?[a-z]`)
	check := func(name string, text reflect.Value) {
		en, zh := text.Field(0).String(), text.Field(1).String()
		assert.NotEmpty(t, en, name)
		assert.NotEmpty(t, zh, name)
		assert.Equal(t, blanks.FindAllString(en, -1), blanks.FindAllString(zh, -1), name)
	}
	for field, value := range reflect.ValueOf(say).Fields() {
		if value.Kind() == reflect.Struct {
			check(field.Name, value)
		}
	}
	for problem, text := range say.badTime {
		check(string(problem), reflect.ValueOf(text))
	}
}

func FuzzArguments(f *testing.F) {
	for _, seed := range []string{`"0 9 * * 1-5" tz=UTC label="a b" workdays allow="ls *" go`, "@in 5m go", "时区＝北京时间 ０ ９ ＊ ＊ ＊ 去"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, args string) {
		spec, err := parseSpec(args)
		if err != nil {
			var refusal *channelbase.Refusal
			require.ErrorAs(t, err, &refusal)
			require.NotEmpty(t, refusal.Text.ZH)
			return
		}
		require.Contains(t, args, spec.Prompt, "the prompt is kept as it was typed")
	})
}

func FuzzWebhookBody(f *testing.F) {
	f.Add(`{"eventType": "a", "targetRef": "b", "title": "c"}`)
	f.Add("payload=%7B%7D")
	f.Fuzz(func(t *testing.T, body string) {
		request := httptest.NewRequest(http.MethodPost, "/", nil)
		if d, err := readQwen(request, []byte(body)); err == nil {
			require.NotEmpty(t, d.target)
			require.LessOrEqual(t, len(d.payload), len(body))
		}
		if d, err := readGitHub(request, []byte(body), WebhookSource{}); err == nil {
			require.Equal(t, "default", d.target, "the body never picks the target")
		}
	})
}

// bench is a running channel whose scheduler the benchmark drives, with jobs in rooms of their own.
func bench(b *testing.B, jobs, perRoom int, when string) (*Scheduler, *channeltest.Harness, *clockwork.FakeClock) {
	var s *Scheduler
	clock := clockwork.NewFakeClock()
	h := channeltest.Start(b, func(_ *channeltest.Harness, config *channelbase.Config) {
		var err error
		s, err = New(b.Context(), Config{Store: config.Store, Clock: clock})
		require.NoError(b, err)
		config.Features = []channelbase.Feature{s}
	})
	model, err := s.draft(Spec{Room: channelbase.Room{Channel: "test", Chat: channeltest.Group("model")}, When: when, Prompt: strings.Repeat("report ", 20)}, clock.Now())
	require.NoError(b, err)
	require.NoError(b, s.db.Write(b.Context(), func(tx *store.Tx) (err error) {
		for i := 0; i < jobs && err == nil; i++ {
			j := *model
			j.Room.Chat, j.Cwd = channeltest.Group(channelbase.ChatID(fmt.Sprint("room-", i/perRoom))), ""
			err = s.insert(tx, &j, actor{})
		}
		return err
	}))
	return s, h, clock
}

// BenchmarkQueue200DueJobs times the queueing of 200 jobs that fall due together,
// while the first of them already run and post.
func BenchmarkQueue200DueJobs(b *testing.B) {
	s, h, clock := bench(b, 200, 1, "* * * * *")
	for b.Loop() {
		clock.Advance(time.Minute)
		s.pass(b.Context())
		b.StopTimer()
		ctx, cancel := context.WithTimeout(b.Context(), time.Minute)
		for i := range 200 {
			_, err := h.Platform.Next(ctx, channelbase.ChatID(fmt.Sprint("room-", i)))
			require.NoError(b, err)
		}
		for open := true; open; { // the last deliveries are still being stored
			require.NoError(b, s.db.Write(ctx, func(tx *store.Tx) (err error) {
				_, open, err = store.One(tx, store.Column[int], `SELECT 1 FROM qtag_job_runs LIMIT 1`)
				return err
			}))
		}
		cancel()
		b.StartTimer()
	}
}

// BenchmarkIdleMinute is all that the scheduler does in a minute in which nothing is due.
func BenchmarkIdleMinute(b *testing.B) {
	for _, jobs := range []int{1, 100_000} {
		b.Run(fmt.Sprint(jobs, " jobs"), func(b *testing.B) {
			s, _, _ := bench(b, jobs, MaxJobs, "0 9 29 2 *")
			for b.Loop() {
				s.pass(b.Context())
			}
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), "heap-MiB")
		})
	}
}
