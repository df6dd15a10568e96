//go:build linux

package e2e_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"qtag/dingtalk/dingtalktest"
	"qtag/gateway"
	"qtag/gateway/settings"
	"qtag/internal/e2e"
)

var soakTurns = flag.Int("soak", 0, "run the soak, with this many turns (at least 20,000)")

// However many turns there are, they come in the same waves over five weeks.
const (
	soakWeeks    = 5
	wavesPerWeek = 400
	week         = 7 * 24 * time.Hour
)

// Retention is a week, and takes a day more to act. So from the end of the second
// week nothing has a reason to grow.
func TestSoak(t *testing.T) {
	if *soakTurns == 0 {
		t.Skip("takes minutes: run it with -soak 1000000 -timeout 1h")
	}
	require.GreaterOrEqual(t, *soakTurns, 20_000)
	s := startSoak(t, *soakTurns/soakWeeks/wavesPerWeek)
	var weeks []footprint
	for range soakWeeks {
		for wave := range wavesPerWeek {
			if s.wave(); s.platformTurns > 5000 || wave == wavesPerWeek-1 {
				s.renewPlatform()
			}
			s.clock.advance(week / wavesPerWeek)
		}
		weeks = append(weeks, s.measure())
		t.Logf("after %d turns: %+v", s.turns, weeks[len(weeks)-1])
	}
	unpurged, steady, last := weeks[0], weeks[1], weeks[soakWeeks-1]
	assert.LessOrEqual(t, last.HeapMiB, steady.HeapMiB*1.1+1)
	assert.LessOrEqual(t, last.ResidentMiB, steady.ResidentMiB*1.1+4)
	assert.LessOrEqual(t, last.Goroutines, steady.Goroutines+10)
	assert.LessOrEqual(t, last.Files, steady.Files+2)
	assert.LessOrEqual(t, last.DatabaseMiB, unpurged.DatabaseMiB*8/7*1.25, "eight days of turns, and the history of spend")
}

// hastyClock also hurries the timers of a minute or more, which are those of upkeep.
// The shorter ones guard the network, which is no faster than before.
type hastyClock struct {
	*skewedClock
	upkeep *clockwork.FakeClock
}

func (c hastyClock) source(d time.Duration) clockwork.Clock {
	if d >= time.Minute {
		return c.upkeep
	}
	return c.skewedClock
}

func (c hastyClock) NewTimer(d time.Duration) clockwork.Timer   { return c.source(d).NewTimer(d) }
func (c hastyClock) NewTicker(d time.Duration) clockwork.Ticker { return c.source(d).NewTicker(d) }

func (c hastyClock) advance(d time.Duration) {
	c.offset.Add(int64(d))
	c.upkeep.Advance(d)
}

// soak is a gateway in this process. A fake keeps all that it has seen, so the
// platform is replaced every so often, as if DingTalk had restarted.
type soak struct {
	t        *testing.T
	state    string
	clock    hastyClock
	random   *rand.Rand
	platform atomic.Pointer[dingtalktest.Platform]
	answers  <-chan dingtalktest.Post

	perWave, turns, platformTurns int
}

func startSoak(t *testing.T, perWave int) *soak {
	site := newSite(t)
	s := &soak{
		t: t, state: site.State, perWave: perWave, random: rand.New(rand.NewPCG(*seed, 0)),
		clock: hastyClock{newSkewedClock(), clockwork.NewFakeClock()},
	}
	first := s.replacePlatform()
	t.Cleanup(func() { s.platform.Load().Close() })
	budget := object{"unit": "tokens", "limit": 1e12}
	site.configure(object{"audit": object{"retention": "7d"}, "budget": budget, "channels": object{"dingtalk": site.Channel(object{
		"apiHost": first.APIHost, "oapiHost": first.OAPIHost, "groups": object{"*": object{"budget": budget}},
	})}})
	file, err := settings.Load(site.settings, []string{"HOME=" + site.Home, "PATH=" + os.Getenv("PATH")})
	require.NoError(t, err)
	g, err := gateway.New(t.Context(), gateway.Config{
		Settings: file, StateDir: s.state, Clock: s.clock, HTTPClient: &http.Client{Transport: s},
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError})),
	})
	require.NoError(t, err)
	var running errgroup.Group
	running.Go(func() error { return g.Run(t.Context()) })
	t.Cleanup(func() { assert.NoError(t, running.Wait()) })
	s.awaitLink()
	return s
}

// RoundTrip reaches the current platform, and nothing else.
func (s *soak) RoundTrip(r *http.Request) (*http.Response, error) {
	return s.platform.Load().HTTPClient.Transport.RoundTrip(r)
}

func (s *soak) replacePlatform() *dingtalktest.Platform {
	next, err := dingtalktest.Start(dingtalktest.Config{InMemory: true, CallsPerSecond: -1, Clock: s.clock})
	require.NoError(s.t, err)
	s.answers = answersOf(s.t, next)
	if previous := s.platform.Swap(next); previous != nil {
		previous.Close()
	}
	s.platformTurns = 0
	return next
}

func (s *soak) renewPlatform() {
	s.replacePlatform()
	s.awaitLink()
}

func (s *soak) awaitLink() {
	ctx, cancel := context.WithTimeout(s.t.Context(), e2e.Patience)
	defer cancel()
	require.NoError(s.t, s.platform.Load().WaitConnected(ctx, 1))
}

// wave has half the rooms speak, so that sessions are both kept and closed.
func (s *soak) wave() {
	for _, room := range s.random.Perm(2 * s.perWave)[:s.perWave] {
		s.turns++
		s.platformTurns++
		_, err := s.platform.Load().Say(dingtalktest.Message{
			ID: fmt.Sprint("msg", s.turns), Group: fmt.Sprint("cid", room), Sender: fmt.Sprint("member", room), Text: "Which builds failed overnight, and why?",
		})
		require.NoError(s.t, err)
	}
	awaitAnswers(s.t, s.answers, s.perWave)
}

func answersOf(t *testing.T, platform *dingtalktest.Platform) <-chan dingtalktest.Post {
	answers := make(chan dingtalktest.Post)
	go func() {
		for event := range platform.Events(t.Context()) {
			if post, ok := event.(dingtalktest.Post); ok {
				answers <- post
			}
		}
	}()
	return answers
}

func awaitAnswers(t *testing.T, answers <-chan dingtalktest.Post, n int) {
	t.Helper()
	patience := time.After(e2e.Patience)
	for range n {
		select {
		case post := <-answers:
			require.Equal(t, "Noted.", post.Text)
		case <-patience:
			require.FailNow(t, "an answer is missing")
		}
	}
}

type footprint struct {
	HeapMiB, ResidentMiB, DatabaseMiB float64
	Goroutines, Files                 int
}

func (s *soak) measure() footprint {
	runtime.GC() // Pools outlive one collection.
	debug.FreeOSMemory()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	process, err := procfs.Self()
	require.NoError(s.t, err)
	files, err := process.FileDescriptorsLen()
	require.NoError(s.t, err)
	database, err := os.Stat(filepath.Join(s.state, "qtag.db"))
	require.NoError(s.t, err)
	return footprint{
		HeapMiB: mebibytes(heap.HeapAlloc), ResidentMiB: mebibytes(memoryOf(s.t, process.PID).VmRSS), DatabaseMiB: mebibytes(database.Size()),
		Goroutines: runtime.NumGoroutine(), Files: files,
	}
}
