package channelbase

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"qtag/internal/lanes"
	"qtag/store"
)

const (
	giveUpAfter       = 24 * time.Hour
	longestBackoff    = 2 * time.Minute
	longestRetryAfter = time.Hour
	sendTimeout       = time.Minute
	// drainTimeout is how long a stopping channel goes on sending.
	drainTimeout = 2 * time.Second
)

// outbox delivers each room's stored messages, one at a time and in order.
type outbox struct {
	*env
	lanes   *lanes.Set[ChatID]
	pacer   *pacer
	calls   *callCount
	streams *streams
	sending context.Context // outlives the lanes' own, to let a send finish
}

func newOutbox(e *env) *outbox {
	o := &outbox{env: e, pacer: newPacer(e.terms().override(e.caps).SendRate, e.clock), calls: &callCount{env: e}}
	o.streams = &streams{env: e, outbox: o, running: map[TurnID]chan struct{}{}}
	o.lanes = lanes.New(e.clock, o.step, func(chat ChatID, err error) {
		e.log.Error("cannot read the outbox; trying again", "chat", chat, "error", err)
	})
	return o
}

func (o *outbox) start(ctx context.Context) (stop func()) {
	sending, stopSending := context.WithCancel(ctx)
	waiting, stopWaiting := context.WithCancel(ctx)
	o.sending = sending
	o.lanes.Start(waiting)
	return func() {
		stopWaiting()
		limit := o.clock.AfterFunc(drainTimeout, stopSending)
		o.lanes.Stop()
		limit.Stop()
		stopSending()
		o.streams.settleAll()
		o.calls.save(ctx)
	}
}

// adopt voids questions, whose askers are gone, and has the rest retried at once.
func (o *outbox) adopt(tx *store.Tx, share ChatID) error {
	const unsent = ` WHERE channel = $1 AND $2 IN ('', chat) AND failed_at = 0`
	return errors.Join(
		tx.Do(`DELETE FROM qtag_outbox`+unsent+` AND purpose = 'question'`, o.name, share),
		tx.Do(`UPDATE qtag_outbox SET retry_at = 0`+unsent+` AND retry_at > 0`, o.name, share),
		o.voidQuestionCards(tx, share))
}

// parcel is a row of the outbox, with the way to its room.
type parcel struct {
	part
	id                 int64
	turn               TurnID
	purpose            purpose
	post               string
	createdAt, retryAt int64
	retryIn            int64 // the whole wait that ends at retryAt
	attempts           int
	chat               Chat
	replyHandle        string
	card               *storedCard // set if this attempt goes by a card
}

// next reads a room's first unsent row. fresh, if not nil, has just been stored,
// and need not be decoded again.
func (o *outbox) next(r store.Reader, chat ChatID, fresh *parcel) (p *parcel, more bool, err error) {
	err = store.Each(r, func(row store.Row) error {
		if more = p != nil; more {
			return nil
		}
		p = &parcel{chat: Chat{ID: chat}}
		var body sql.RawBytes
		err := row.Scan(&p.id, &p.turn, &p.purpose, &p.post, &p.createdAt, &p.retryAt, &p.retryIn, &p.attempts, &body,
			&p.chat.Kind, &p.chat.Title, &p.chat.Peer, &p.replyHandle)
		if err != nil {
			return err
		}
		if fresh != nil && fresh.post == p.post && fresh.purpose == p.purpose && p.purpose != purposeClosing {
			p.part = fresh.part
			return nil
		}
		return json.Unmarshal(body, &p.part)
	}, `SELECT o.id, o.turn, o.purpose, o.post, o.created_at, o.retry_at, o.retry_in, o.attempts, o.body, r.kind, r.title, r.peer, r.reply_handle
		FROM qtag_outbox o JOIN qtag_rooms r ON r.channel = o.channel AND r.chat = o.chat
		WHERE o.channel = $1 AND o.chat = $2 AND o.failed_at = 0 ORDER BY o.priority, o.id LIMIT 2`, o.name, string(chat))
	return p, more, err
}

func (o *outbox) step(ctx context.Context, chat ChatID, woken <-chan struct{}) (more bool, err error) {
	p, more, err := o.next(o.read(), chat, nil)
	if p == nil || err != nil {
		return false, err
	}
	return o.attempt(ctx, p, more, woken)
}

// wake has a room's messages sent once tx commits. For an idle room it reads the
// first of them there and then, which is cheaper than from outside the write.
func (o *outbox) wake(tx *store.Tx, chat ChatID, fresh *parcel) error {
	first := o.step
	if !o.db.Shared() && o.lanes.Busy(chat) == nil {
		p, more, err := o.next(tx, chat, fresh)
		if p == nil || err != nil {
			return err
		}
		first = func(ctx context.Context, _ ChatID, woken <-chan struct{}) (bool, error) {
			return o.attempt(ctx, p, more, woken)
		}
	}
	return o.owner.wake(tx, nudge{Chat: chat}, func() { o.lanes.Offer(chat, first) })
}

// attempt sends a room's first message, or waits until it may, and reports
// whether there is more to do.
func (o *outbox) attempt(ctx context.Context, p *parcel, more bool, woken <-chan struct{}) (bool, error) {
	chat := p.chat.ID
	wait := time.Duration(p.retryAt-o.now()) * time.Millisecond
	if wait.Milliseconds() > p.retryIn { // the clock has been set back
		wait = 0
	}
	if wait = max(wait, o.pacer.chatDelay(chat)); wait > 0 {
		timer := o.clock.NewTimer(wait)
		defer timer.Stop()
		select {
		case <-timer.Chan():
		case <-woken: // something more urgent may have come
		case <-ctx.Done():
		}
		return ctx.Err() == nil, nil
	}
	exit, owned := o.owner.enter(chat)
	if !owned {
		return false, nil
	}
	defer exit()
	if err := o.chooseCard(p); err != nil {
		return false, err
	}
	if p.purpose == purposeClosing && p.card == nil {
		return more, o.persist(o.sending, func(tx *store.Tx) error { return o.delivered(tx, p) })
	}
	if !o.pacer.wait(o.sending, chat, p.purpose.priority() == 0) || !o.owner.valid() {
		return false, nil
	}
	failure := o.send(p)
	if failure != nil && o.sending.Err() != nil {
		return false, nil
	}
	err := o.persist(o.sending, func(tx *store.Tx) error {
		if p.purpose == purposeQuestion {
			tx.Notify(p.post, "")
		}
		if err := o.calls.flush(tx); err != nil {
			return err
		}
		if failure != nil {
			return o.failed(tx, p, failure)
		}
		return o.delivered(tx, p)
	})
	return more || failure != nil, err
}

// sparesCall takes a platform call for progress, unless messages need it more.
func (o *outbox) sparesCall(chat ChatID) bool {
	return o.owner.valid() && o.lanes.Busy(chat) == nil && o.pacer.chatDelay(chat) <= 0 && !o.calls.scarce() && o.pacer.spare()
}
