//go:build unix

package replicas

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"qtag/internal/e2e"
	"qtag/store/storetest"
)

// BenchmarkFailover is the time from a replica's end until another has answered
// in its room.
func BenchmarkFailover(b *testing.B) {
	for _, end := range []struct {
		name string
		do   func(*e2e.Process)
	}{{"kill", func(p *e2e.Process) { p.Kill() }}, {"stop", (*e2e.Process).Stop}} {
		b.Run(end.name, func(b *testing.B) {
			c := newCluster(b, storetest.PostgresURL(b), nil)
			c.start("b")
			var worst time.Duration
			for b.Loop() {
				b.StopTimer()
				c.start("a")
				room := c.roomOf("a")
				b.StartTimer()
				began := time.Now()
				end.do(c.replicas["a"])
				require.Equal(b, "b", c.answerer(c.say(room, "")))
				worst = max(worst, time.Since(began))
			}
			b.ReportMetric(worst.Seconds(), "worst-s")
		})
	}
}

// flood has each of some rooms say a few things at once.
func (c *cluster) flood(rooms, each int, steps string) {
	var speaking sync.WaitGroup
	for room := range rooms {
		speaking.Go(func() {
			for range each {
				c.say(roomName(room), steps)
			}
		})
	}
	speaking.Wait()
}

func (c *cluster) round(rooms, each int) {
	c.flood(rooms, each, "")
	c.settle()
}

// BenchmarkSlowAgent compares the turns that three replicas and one sustain while
// work is waiting. Each runs eight at a time, and a turn takes two seconds.
func BenchmarkSlowAgent(b *testing.B) {
	const window = 20 * time.Second
	rate := func(names ...string) float64 {
		c := newCluster(b, storetest.PostgresURL(b), object{"maxConcurrentTurns": 8})
		c.start(names...)
		c.flood(90, 8, "2s")
		c.await("an answer", func() bool { return len(c.posts) > 0 })
		var answers int
		c.look(func() { answers = -len(c.posts) })
		time.Sleep(window)
		c.look(func() { answers += len(c.posts) })
		for _, replica := range c.replicas {
			replica.Kill()
		}
		return float64(answers) / window.Seconds()
	}
	for b.Loop() {
		one, three := rate("a"), rate("a", "b", "c")
		b.ReportMetric(one, "turns/s-on-one")
		b.ReportMetric(three, "turns/s-on-three")
		b.ReportMetric(three/one, "times")
	}
}

// BenchmarkStatements counts what a plain turn asks of the database, with every
// feature on: alone, when each write is a transaction, and under full load.
func BenchmarkStatements(b *testing.B) {
	for _, load := range []struct {
		name        string
		rooms, each int
	}{{"alone", 1, 1}, {"saturated", 100, 5}} {
		b.Run(load.name, func(b *testing.B) {
			db := newDatabase(b, "-c log_statement=all -c log_parameter_max_length=0")
			c := newCluster(b, db.URL, nil)
			c.start("a", "b", "c")
			c.round(load.rooms, 2)
			before, turns := len(db.log()), 0.0
			for b.Loop() {
				c.round(load.rooms, load.each)
				turns += float64(load.rooms * load.each)
			}
			log := db.log()[before:]
			each := func(text string) float64 { return float64(strings.Count(log, text)) / turns }
			trips := each("LOG:  execute ") + each("LOG:  statement: ")
			b.ReportMetric(trips, "round-trips/turn")
			b.ReportMetric(trips+each(";"), "statements/turn")
			b.ReportMetric(each("; COMMIT"), "commits/turn")
			b.ReportMetric(turns/b.Elapsed().Seconds(), "turns/s")
		})
	}
}
