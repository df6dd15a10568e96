package dingtalktest

import (
	"context"
	"net/http"
	"slices"
	"time"
)

// Fault is a scripted reply to one call.
type Fault struct {
	// Path is the call that it waits for. Empty means the next of any kind.
	Path string
	// Status and Body are the reply. With no Status the connection is cut.
	Status int
	Body   string
	// Hang gives no reply until the caller gives up.
	Hang bool
	// TakesEffect carries out the call all the same, as when only its reply is lost.
	TakesEffect bool
}

type faults struct {
	scripted         []Fault
	downUntil        time.Time
	throttled        int
	callQuotaSpent   bool
	streamQuotaSpent bool
}

// throttle reports whether this send is one of those to be refused.
func (f *faults) throttle() bool {
	if f.throttled <= 0 {
		return false
	}
	f.throttled--
	return true
}

func (p *Platform) withFaults(serve endpoint, c call) (answer reply, hang bool) {
	if p.clock.Now().Before(p.faults.downUntil) {
		return apiError(http.StatusServiceUnavailable, "ServiceUnavailable"), false
	}
	i := slices.IndexFunc(p.faults.scripted, func(f Fault) bool { return f.Path == "" || f.Path == c.URL.Path })
	if i < 0 {
		return serve(c), false
	}
	fault := p.faults.scripted[i]
	p.faults.scripted = slices.Delete(p.faults.scripted, i, i+1)
	if fault.TakesEffect {
		serve(c)
	}
	return reply{status: fault.Status, body: fault.Body, refusal: "fault"}, fault.Hang
}

// Fail queues faults, each of which happens once.
func (p *Platform) Fail(faults ...Fault) {
	p.locked(func() { p.faults.scripted = append(p.faults.scripted, faults...) })
}

// Outage makes every call fail with 503 for a while. Open sockets stay open.
// Zero ends an outage.
func (p *Platform) Outage(length time.Duration) {
	p.locked(func() { p.faults.downUntil = p.clock.Now().Add(length) })
}

// Throttle refuses the next sends as too fast, each in the manner of its path.
func (p *Platform) Throttle(sends int) { p.locked(func() { p.faults.throttled = sends }) }

// RevokeToken ends the access token before its stated time.
func (p *Platform) RevokeToken() { p.locked(func() { p.tokenEnd = time.Time{} }) }

// ExpireWebhooks ends every session webhook so far before its stated time.
func (p *Platform) ExpireWebhooks() { p.locked(func() { clear(p.sessions) }) }

// SetCallQuotaSpent makes the robot API refuse everything, or work again.
func (p *Platform) SetCallQuotaSpent(spent bool) {
	p.locked(func() { p.faults.callQuotaSpent = spent })
}

// SetStreamQuotaSpent makes messages arrive without their content, or with it again.
func (p *Platform) SetStreamQuotaSpent(spent bool) {
	p.locked(func() { p.faults.streamQuotaSpent = spent })
}

// DropSockets cuts every open socket, with no close frame.
func (p *Platform) DropSockets() {
	for _, s := range p.mark(func(*socket) {}) {
		p.forget(s)
	}
}

// SilenceSockets leaves the open sockets open but dead, as after a laptop's
// sleep: pings get no pong, and frames and acks vanish. Later sockets work.
func (p *Platform) SilenceSockets() { p.mark(func(s *socket) { s.silent = true }) }

// Disconnect recalls every open socket as DingTalk does to rebalance: it sends a
// disconnect frame, delivers no more on it, and closes it ten seconds later.
func (p *Platform) Disconnect() {
	for _, s := range p.mark(func(s *socket) {
		s.recalled = true
		p.host.After(10*time.Second, func() { p.forget(s) })
	}) {
		_ = p.write(s, p.frame("SYSTEM", "disconnect", "", `{"reason":"rebalancing"}`)) // It may have closed already.
	}
}

// mark changes each open socket under the lock, and returns them.
func (p *Platform) mark(change func(*socket)) []*socket {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.sockets {
		change(s)
	}
	return slices.Clone(p.sockets)
}

func (p *Platform) answersPings(s *socket) func(context.Context, []byte) bool {
	return func(context.Context, []byte) bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return !s.silent
	}
}
