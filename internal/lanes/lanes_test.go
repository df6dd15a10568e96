package lanes_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"

	"qtag/internal/lanes"
)

func Example() {
	queues := map[string][]string{"ops": {"build", "deploy"}}
	set := lanes.New(clockwork.NewRealClock(), func(_ context.Context, room string, _ <-chan struct{}) (bool, error) {
		fmt.Println(room, queues[room][0])
		queues[room] = queues[room][1:]
		return len(queues[room]) > 0, nil
	}, func(room string, err error) { fmt.Println(room, err) })
	set.Start(context.Background())
	set.Wake("ops")
	set.Stop()
	// Output:
	// ops build
	// ops deploy
}

func started(ctx context.Context, step func(key string) error) *lanes.Set[string] {
	set := lanes.New(clockwork.NewRealClock(), func(_ context.Context, key string, _ <-chan struct{}) (bool, error) {
		return false, step(key)
	}, func(string, error) {})
	set.Start(ctx)
	return set
}

func TestWakesDuringAStepBecomeOneMoreStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var steps atomic.Int32
		set := started(t.Context(), func(string) error { steps.Add(1); time.Sleep(time.Second); return nil })
		began := time.Now()
		set.Wake("a")
		set.Wake("b")
		synctest.Wait()
		set.Wake("a")
		set.Offer("a", func(context.Context, string, <-chan struct{}) (bool, error) {
			t.Error("a busy lane took an offer")
			return false, nil
		})
		<-set.Busy("a")
		assert.Equal(t, 2*time.Second, time.Since(began), "one key's steps in turn, and keys at once")
		assert.Nil(t, set.Busy("a"))

		set.Stop()
		set.Wake("a")
		synctest.Wait()
		assert.EqualValues(t, 3, steps.Load())
	})
}

func TestAFailingStepIsTriedAfterGrowingPausesUntilTheEnd(t *testing.T) {
	for name, fail := range map[string]func() error{
		"an error": func() error { return errors.New("away") },
		"a panic":  func() error { panic("boom") },
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Second)
			defer cancel()
			var seconds []float64
			began := time.Now()
			set := started(ctx, func(string) error { seconds = append(seconds, time.Since(began).Seconds()); return fail() })
			set.Wake("a")
			set.Stop()
			assert.Equal(t, []float64{0, 1, 3, 7, 15, 31, 61, 91}, seconds, name)
			assert.Equal(t, 100*time.Second, time.Since(began), name)
		})
	}
}
