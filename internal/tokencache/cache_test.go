package tokencache_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"

	"qtag/internal/tokencache"
)

var errDown = errors.New("down")

// issuer takes a second to give a token that lasts an hour.
type issuer struct {
	*tokencache.Cache
	issued atomic.Int32
	down   atomic.Bool
}

func newIssuer() *issuer {
	i := &issuer{}
	i.Cache = tokencache.New(clockwork.NewRealClock(), func(ctx context.Context) (string, time.Duration, error) {
		time.Sleep(time.Second)
		if i.down.Load() {
			return "", 0, errDown
		}
		return fmt.Sprint("t", i.issued.Add(1)), time.Hour, ctx.Err()
	})
	return i
}

// token gives the token, or the text of the error.
func (i *issuer) token(ctx context.Context) (got string) {
	if err := i.Use(ctx, func(token string) (bool, error) { got = token; return false, nil }); err != nil {
		return err.Error()
	}
	return got
}

func TestCallersShareOneFetchAndOneRenewal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer()
		var callers sync.WaitGroup
		for n := range 50 {
			callers.Go(func() {
				assert.NoError(t, i.Use(t.Context(), func(token string) (bool, error) {
					time.Sleep(time.Duration(n) * time.Second) // Most rejections come after the renewal.
					return token == "t1", nil
				}))
			})
		}
		callers.Wait()
		assert.EqualValues(t, 2, i.issued.Load())
	})
}

func TestATokenIsRenewedEarlyButKeptWhileThatFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer()
		for _, step := range []struct {
			minutes int
			down    bool
			want    string
		}{{0, false, "t1"}, {54, false, "t1"}, {2, false, "t2"}, {56, true, "t2"}, {5, true, "down"}, {0, false, "t3"}} {
			time.Sleep(time.Duration(step.minutes) * time.Minute)
			i.down.Store(step.down)
			assert.Equal(t, step.want, i.token(t.Context()))
		}
	})
}

func TestACallerThatGivesUpFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		i := newIssuer()
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		assert.Equal(t, context.DeadlineExceeded.Error(), i.token(ctx))
		assert.Equal(t, "t1", i.token(t.Context()))
	})
}

// A call that is rejected gets one more try, with a new token.
func Example() {
	issued := 0
	cache := tokencache.New(clockwork.NewRealClock(), func(context.Context) (string, time.Duration, error) {
		issued++
		return fmt.Sprint("token-", issued), time.Hour, nil
	})
	fmt.Println(cache.Use(context.Background(), func(token string) (bool, error) {
		fmt.Println("trying", token)
		return true, errors.New("rejected")
	}))
	// Output:
	// trying token-1
	// trying token-2
	// rejected
}
