package channelbase_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/internal/simulation"
)

var seeds = flag.Uint64("seeds", 12, "how many seeds to simulate")

func TestThePromisesHoldUnderRandomFaults(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { simulation.Run(t, seed, &flaky{Platform: channeltest.NewPlatform()}) })
		})
	}
}

// flaky has no idempotency key, so a send of unknown outcome shows twice.
type flaky struct {
	*channeltest.Platform
	unknown atomic.Int64
}

func (f *flaky) Adapter() channelbase.Adapter { return f.Platform }

func (f *flaky) Deliver(message channelbase.Inbound) error {
	return f.Platform.Deliver(context.Background(), message)
}

func (f *flaky) Texts(chat channelbase.ChatID) []string { return texts(f.Posts(chat)) }

func (f *flaky) Trouble(random *rand.Rand) {
	failure := &channelbase.SendError{Err: errors.New("trouble"), OutcomeUnknown: random.IntN(3) == 0, RetryAfter: time.Duration(random.IntN(3)) * time.Second}
	f.FailSends(func(channelbase.Outgoing) error {
		if failure.OutcomeUnknown {
			f.unknown.Add(1)
		}
		return failure
	})
}

func (f *flaky) Calm() { f.FailSends(nil) }

func (f *flaky) Repeats(crashes int) int { return crashes + int(f.unknown.Load()) }
