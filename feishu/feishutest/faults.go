package feishutest

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// Fault is a scripted reply to one call.
type Fault struct {
	// API is the call that it waits for, such as [APIReply]. Empty means any.
	API string
	// Code makes the reply a refusal in Feishu's manner, with status 400 unless
	// Status is set. Otherwise Status and Body are the reply, and with no Status
	// the connection is cut.
	Code   int
	Status int
	Body   string
	// Header is added to the reply.
	Header http.Header
	// Hang gives no reply until the caller gives up.
	Hang bool
	// TakesEffect carries out the call all the same, as when only its reply is lost.
	TakesEffect bool
	// Lasting repeats the fault for every such call, until [Platform.Mend].
	Lasting bool
}

type faults struct {
	scripted  []Fault
	downUntil time.Time
}

func (p *Platform) withFaults(serve endpoint, c call) (answer reply, hang bool) {
	if p.clock.Now().Before(p.faults.downUntil) {
		return reply{status: http.StatusServiceUnavailable, reason: "outage"}, false
	}
	i := slices.IndexFunc(p.faults.scripted, func(f Fault) bool { return f.API == "" || f.API == c.Pattern })
	if i < 0 {
		return serve(c), false
	}
	fault := p.faults.scripted[i]
	if !fault.Lasting {
		p.faults.scripted = slices.Delete(p.faults.scripted, i, i+1)
	}
	if fault.TakesEffect {
		serve(c)
	}
	answer = reply{body: fault.Body, reason: "fault"}
	if fault.Code != 0 {
		answer = refuse(fault.Code, cmp.Or(fault.Body, "fault"))
	}
	answer.status, answer.header = cmp.Or(fault.Status, answer.status), fault.Header
	return answer, fault.Hang
}

// Fail queues faults, each of which happens once unless it is lasting.
func (p *Platform) Fail(faults ...Fault) {
	p.locked(func() { p.faults.scripted = append(p.faults.scripted, faults...) })
}

// Mend drops the faults that are queued or lasting, and ends an outage.
func (p *Platform) Mend() { p.locked(func() { p.faults = faults{} }) }

// Outage makes every call fail with 503 for a while. Open sockets stay open.
func (p *Platform) Outage(length time.Duration) {
	p.locked(func() { p.faults.downUntil = p.clock.Now().Add(length) })
}

// RevokeToken ends every access token before its stated time.
func (p *Platform) RevokeToken() { p.locked(func() { clear(p.tokens) }) }

// DropSockets cuts every open socket, with no close frame.
func (p *Platform) DropSockets() {
	var open []*socket
	p.locked(func() { open, p.sockets = p.sockets, nil })
	for _, s := range open {
		_ = s.conn.CloseNow()
	}
}

// SilenceSockets leaves the open sockets open but dead, as after a laptop's
// sleep: pings get no pong, and frames and acks vanish. Later sockets work.
func (p *Platform) SilenceSockets() {
	p.locked(func() {
		for _, s := range p.sockets {
			s.silent.Store(true)
		}
	})
}
