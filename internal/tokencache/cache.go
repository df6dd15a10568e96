// Package tokencache holds a platform's access token. However many callers
// need one, there is a single fetch; the token is renewed before it expires,
// and again if the platform rejects it.
package tokencache

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/sync/singleflight"
)

const (
	renewEarly = 5 * time.Minute
	// renewAgain spaces out attempts while the old token still works.
	renewAgain = 30 * time.Second
)

// Fetch asks the platform for a token. It must have a time limit of its own,
// because it is shared, and so outlives a caller that gives up.
type Fetch func(ctx context.Context) (token string, lifetime time.Duration, err error)

// Cache is safe for concurrent use, and has no goroutine or timer while idle.
type Cache struct {
	clock   clockwork.Clock
	fetch   Fetch
	flight  singleflight.Group
	current atomic.Pointer[grant]
}

type grant struct {
	token            string
	renewAt, expires time.Time
}

// New returns an empty cache.
func New(clock clockwork.Clock, fetch Fetch) *Cache {
	return &Cache{clock: clock, fetch: fetch}
}

// Use runs call with a token. If call says that the token was rejected, it is
// run once more with a new one. The error is that of the fetch or the last call.
func (c *Cache) Use(ctx context.Context, call func(token string) (rejected bool, err error)) error {
	for retried := false; ; retried = true {
		held, err := c.get(ctx)
		if err != nil {
			return err
		}
		rejected, err := call(held.token)
		if rejected {
			c.current.CompareAndSwap(held, nil) // A late rejection must not drop a newer token.
		}
		if !rejected || retried {
			return err
		}
	}
}

func (c *Cache) get(ctx context.Context) (*grant, error) {
	if held := c.current.Load(); c.fresh(held) {
		return held, nil
	}
	select {
	case result := <-c.flight.DoChan("", func() (any, error) { return c.renew(context.WithoutCancel(ctx)) }):
		return result.Val.(*grant), result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *Cache) fresh(held *grant) bool { return held != nil && c.clock.Now().Before(held.renewAt) }

func (c *Cache) renew(ctx context.Context) (*grant, error) {
	if held := c.current.Load(); c.fresh(held) {
		return held, nil
	}
	asked := c.clock.Now()
	token, lifetime, err := c.fetch(ctx)
	next := &grant{token: token, renewAt: asked.Add(lifetime - min(renewEarly, lifetime/2)), expires: asked.Add(lifetime)}
	if err != nil {
		old, now := c.current.Load(), c.clock.Now()
		if old == nil || !now.Before(old.expires) {
			return nil, err
		}
		next = &grant{token: old.token, renewAt: now.Add(min(renewAgain, old.expires.Sub(now))), expires: old.expires}
	}
	c.current.Store(next)
	return next, nil
}
