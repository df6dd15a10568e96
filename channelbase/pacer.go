package channelbase

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	"golang.org/x/time/rate"

	"qtag/internal/lanes"
)

// pacer keeps a channel's sends within its [SendRate].
type pacer struct {
	clock   clockwork.Clock
	limiter *rate.Limiter
	// turnstile lets one ordinary send at a time wait on the limiter, so that an
	// urgent one never has more than that ahead of it.
	turnstile chan struct{}

	mu        sync.Mutex
	perSecond float64
	replicas  int
	perChat   int
	recent    map[ChatID][]time.Time // each chat's last perChat sends, oldest first
}

func newPacer(pace SendRate, clock clockwork.Clock) *pacer {
	p := &pacer{clock: clock, limiter: rate.NewLimiter(rate.Inf, 1), turnstile: make(chan struct{}, 1), replicas: 1, recent: map[ChatID][]time.Time{}}
	p.set(pace)
	return p
}

func (p *pacer) set(pace SendRate) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.perSecond, p.perChat = pace.PerSecond, pace.PerChatPerMinute
	p.setLimit()
}

func (p *pacer) setLimit() {
	limit := rate.Inf
	if p.perSecond > 0 {
		limit = rate.Limit(p.perSecond / float64(p.replicas))
	}
	p.limiter.SetLimitAt(p.clock.Now(), limit)
}

// shareAmong leaves each replica its part of the channel's pace. A chat has one
// owner, so its own pace needs no sharing.
func (p *pacer) shareAmong(replicas int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replicas = replicas
	p.setLimit()
}

// chatDelay is how long until a chat may be sent to. The window slides, since
// a bucket would let twice the limit into one minute.
func (p *pacer) chatDelay(chat ChatID) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if sends := p.recent[chat]; p.perChat > 0 && len(sends) >= p.perChat {
		return time.Minute - p.clock.Since(sends[len(sends)-p.perChat])
	}
	return 0
}

// wait blocks until the channel may send, and counts the send. It reports false
// if ctx ends first.
func (p *pacer) wait(ctx context.Context, chat ChatID, urgent bool) bool {
	if !p.waitForChannel(ctx, urgent) {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.perChat > 0 {
		sends := p.recent[chat]
		p.recent[chat] = append(sends[max(0, len(sends)+1-p.perChat):], p.clock.Now())
	}
	return true
}

func (p *pacer) waitForChannel(ctx context.Context, urgent bool) bool {
	if p.limiter.Limit() == rate.Inf {
		return ctx.Err() == nil
	}
	if !urgent {
		select {
		case p.turnstile <- struct{}{}:
			defer func() { <-p.turnstile }()
		case <-ctx.Done():
			return false
		}
	}
	now := p.clock.Now()
	return lanes.Sleep(ctx, p.clock, p.limiter.ReserveN(now, 1).DelayFrom(now)) == nil
}

// spare takes a call for progress, unless messages are waiting for theirs.
func (p *pacer) spare() bool {
	return p.limiter.Limit() == rate.Inf || len(p.turnstile) == 0 && p.limiter.AllowN(p.clock.Now(), 1)
}

// forgetIdle drops the chats that have not been sent to for a minute.
func (p *pacer) forgetIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.recent, func(_ ChatID, sends []time.Time) bool { return p.clock.Since(sends[len(sends)-1]) >= time.Minute })
}
