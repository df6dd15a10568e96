//go:build linux

package e2e_test

import (
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/dingtalk/dingtalktest"
)

var idleRooms = flag.Int("idle", 0, "measure the memory of this many idle rooms")

// Each room has just had a turn, so its session is still open: the most that an
// idle room costs. No garbage is collected for the measurement.
func TestIdleRoomsCostLittle(t *testing.T) {
	if *idleRooms == 0 {
		t.Skip("a measurement: run it with -idle 10000")
	}
	const atOnce, mostPerRoom = 50, 20.0 / 10_000
	s := newSite(t)
	s.configure(object{"channels": object{"dingtalk": s.Channel(nil)}})
	qtag, answers := s.run(), answersOf(t, s.Platform)
	resident := func(turns int, room func(turn int) int) float64 {
		for turn := range turns {
			_, err := s.Say(dingtalktest.Message{Group: fmt.Sprint("cid", room(turn)), Text: "Hello."})
			require.NoError(t, err)
			if turn%atOnce == atOnce-1 {
				awaitAnswers(t, answers, atOnce)
			}
		}
		return mebibytes(memoryOf(t, qtag.PID).VmRSS)
	}
	few := func(turn int) int { return turn % atOnce }
	before := resident(40*atOnce, few)
	after := resident(*idleRooms, func(turn int) int { return atOnce + turn })
	qtag.Stop()
	qtag = s.run()
	restarted := resident(40*atOnce, few)
	t.Logf("resident: %.1f MiB with %d rooms, %.1f with %d more, %.1f after a restart", before, atOnce, after, *idleRooms, restarted)
	assert.Less(t, after-before, mostPerRoom*float64(*idleRooms))
}
