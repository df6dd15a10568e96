package feishutest

import (
	"errors"
	"net/http"
	"time"

	"qtag/internal/fakekit"
)

const ackTime = 3 * time.Second

// ErrOffline says that an event could not be delivered just now.
var ErrOffline = errors.New("feishutest: the bot is not connected")

// delivery is an event on its way. Its last two fields are under the lock.
type delivery struct {
	event, message string
	payload        []byte
	card           *message // Set for a click, which is never retried.

	attempts int
	done     bool
}

func (p *Platform) deliver(d *delivery) error {
	var webhook *Webhook
	p.locked(func() {
		retries := [...]time.Duration{15 * time.Second, 5 * time.Minute, time.Hour, 6 * time.Hour}
		if d.card == nil && d.attempts < len(retries) {
			p.host.After(retries[d.attempts], func() { p.retry(d) })
		}
		d.attempts++
		webhook = p.webhook
	})
	if webhook != nil {
		return p.deliverByWebhook(webhook, d)
	}
	return p.deliverBySocket(d)
}

func (p *Platform) retry(d *delivery) {
	var done bool
	if p.locked(func() { done = d.done }); !done {
		_ = p.deliver(d) // If the bot is away, the next retry may find it.
	}
}

// acked needs the lock. The response is what answers a click.
func (p *Platform) acked(d *delivery, sent time.Time, code int, response []byte) {
	took := p.clock.Since(sent)
	d.done = d.done || code == http.StatusOK && took <= ackTime
	if d.card != nil {
		d.card.clickedUntil = time.Time{}
	}
	p.journal.Add(Ack{Event: d.event, Message: d.message, Code: code, Took: took, Toast: fakekit.Parse(response).Get("toast.content").Str})
}
