//go:build unix

package replicas

import (
	"database/sql"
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

// round has each of some rooms say a few things at once, and waits for the answers.
func (c *cluster) round(rooms, each int, steps string) {
	var speaking sync.WaitGroup
	for room := range rooms {
		speaking.Go(func() {
			for range each {
				c.say(roomName(room), steps)
			}
		})
	}
	speaking.Wait()
	c.settle()
}

// BenchmarkSlowAgent compares three replicas with one, where each runs eight
// turns at a time and a turn takes half a second.
func BenchmarkSlowAgent(b *testing.B) {
	const rooms = 600
	rate := func(names ...string) float64 {
		c := newCluster(b, storetest.PostgresURL(b), object{"maxConcurrentTurns": 8})
		c.start(names...)
		began := time.Now()
		c.round(rooms, 1, "500ms")
		defer func() {
			for _, replica := range c.replicas {
				replica.Stop()
			}
		}()
		return rooms / time.Since(began).Seconds()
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
			db := newDatabase(b, "-c shared_preload_libraries=pg_stat_statements")
			handle, err := sql.Open("pgx", db.URL)
			require.NoError(b, err)
			defer handle.Close()
			c := newCluster(b, db.URL, nil)
			c.start("a", "b", "c")
			c.round(load.rooms, 2, "")
			_, err = handle.ExecContext(b.Context(), `CREATE EXTENSION pg_stat_statements; SELECT pg_stat_statements_reset()`)
			require.NoError(b, err)
			turns := 0.0
			for b.Loop() {
				c.round(load.rooms, load.each, "")
				turns += float64(load.rooms * load.each)
			}
			var statements, commits float64
			require.NoError(b, handle.QueryRowContext(b.Context(),
				`SELECT SUM(calls), SUM(calls) FILTER (WHERE query = 'COMMIT') FROM pg_stat_statements`).Scan(&statements, &commits))
			b.ReportMetric(statements/turns, "statements/turn")
			b.ReportMetric(commits/turns, "commits/turn")
			b.ReportMetric(turns/b.Elapsed().Seconds(), "turns/s")
		})
	}
}
