package keyqueue_test

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"qtag/internal/keyqueue"
)

func TestEachKeysJobsRunOnceAndInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want, got [4][]int // With no lock, so the race detector sees any overlap.
		queue := keyqueue.New(1 << 20)
		for n, key := range rapid.SliceOfN(rapid.IntRange(0, 3), 0, 200).Draw(t, "keys") {
			want[key] = append(want[key], n)
			require.NoError(t, queue.Add(strconv.Itoa(key), 0, func() {
				runtime.Gosched()
				got[key] = append(got[key], n)
			}))
		}
		queue.Close()
		assert.Equal(t, want, got)
	})
}

func TestAStuckKeyTakesHalfTheRoomAtMostAndGivesItBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 400 << 10
		queue, gate := keyqueue.New(1<<20), make(chan struct{})
		stuck := func() { <-gate }
		require.NoError(t, queue.Add("a", size, stuck))
		assert.ErrorIs(t, queue.Add("a", size, stuck), keyqueue.ErrFull)
		require.NoError(t, queue.Add("b", size, stuck))
		assert.ErrorIs(t, queue.Add("c", size, stuck), keyqueue.ErrFull)

		close(gate)
		synctest.Wait()
		assert.NoError(t, queue.Add("a", size, stuck))
		queue.Close()
		assert.ErrorIs(t, queue.Add("a", 0, stuck), keyqueue.ErrClosed)
	})
}

func Example() {
	queue := keyqueue.New(1 << 20)
	for _, text := range []string{"first", "second"} {
		_ = queue.Add("chat", len(text), func() { fmt.Println(text) })
	}
	queue.Close()
	// Output:
	// first
	// second
}
