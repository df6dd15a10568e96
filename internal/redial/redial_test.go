package redial_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/internal/redial"
)

// gaps gives the waits between connections that each last so long.
func gaps(t *testing.T, life time.Duration) (waits []time.Duration) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		ended := time.Now()
		require.NoError(t, redial.Loop{
			Dial: func(context.Context) (func() error, error) {
				if waits = append(waits, time.Since(ended)); len(waits) == 100 {
					cancel()
				}
				return func() error {
					time.Sleep(life)
					ended = time.Now()
					return errors.New("dropped")
				}, nil
			},
			Report: func(error) {}, Clock: clockwork.NewRealClock(), Logger: slog.New(slog.DiscardHandler),
		}.Run(ctx))
	})
	return waits
}

func TestASteadyConnectionIsReplacedAtOnce(t *testing.T) {
	assert.Equal(t, make([]time.Duration, 100), gaps(t, time.Minute))
}

func TestAFlappingConnectionIsSpacedOutUpToALimit(t *testing.T) {
	waits := gaps(t, 0)
	assert.Zero(t, waits[1])
	assert.IsIncreasing(t, waits[1:10])
	for _, wait := range waits[10:] {
		assert.LessOrEqual(t, wait, redial.MaxPause)
		assert.Greater(t, wait, redial.MaxPause/2)
	}
}

func Example() {
	attempts := []error{errors.New("no route"), redial.Final(errors.New("wrong secret"))}
	err := redial.Loop{
		Dial: func(context.Context) (wait func() error, err error) {
			err, attempts = attempts[0], attempts[1:]
			return nil, err
		},
		Report: func(problem error) { fmt.Println("link:", problem) },
		Clock:  clockwork.NewRealClock(),
		Logger: slog.New(slog.DiscardHandler),
	}.Run(context.Background())
	fmt.Println("gave up:", err)
	// Output:
	// link: no route
	// link: wrong secret
	// gave up: wrong secret
}
