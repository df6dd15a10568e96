package channelbase

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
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
	sending context.Context // outlives the lanes' own, to let a send finish
}

func newOutbox(e *env) *outbox {
	o := &outbox{env: e, pacer: newPacer(e.caps.SendRate, e.clock), calls: &callCount{env: e}}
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
		o.calls.save(ctx)
	}
}

// resume voids questions, whose askers are gone, and retries the rest at once.
func (o *outbox) resume(ctx context.Context) error {
	return o.db.Write(ctx, func(tx *store.Tx) error {
		if err := tx.Do(`DELETE FROM qtag_outbox WHERE channel = $1 AND purpose = 'question' AND failed_at = 0`, o.name); err != nil {
			return err
		}
		chats, err := store.All(tx, store.Column[ChatID], `UPDATE qtag_outbox SET retry_at = 0 WHERE channel = $1 AND failed_at = 0 RETURNING chat`, o.name)
		tx.AfterCommit(func() {
			for _, chat := range chats {
				o.lanes.Wake(chat)
			}
		})
		return err
	})
}

// parcel is a row of the outbox, with the way to its room.
type parcel struct {
	part
	id                 int64
	turn               TurnID
	purpose            purpose
	post               string
	createdAt, retryAt int64
	attempts           int
	chat               Chat
	replyHandle        string
}

func (o *outbox) next(chat ChatID) (p *parcel, more bool, err error) {
	err = store.Each(o.read(), func(row store.Row) error {
		if more = p != nil; more {
			return nil
		}
		p = &parcel{chat: Chat{ID: chat}}
		var body []byte
		err := row.Scan(&p.id, &p.turn, &p.purpose, &p.post, &p.createdAt, &p.retryAt, &p.attempts, &body,
			&p.chat.Kind, &p.chat.Title, &p.chat.Peer, &p.replyHandle)
		if err != nil {
			return err
		}
		return json.Unmarshal(body, &p.part)
	}, `SELECT o.id, o.turn, o.purpose, o.post, o.created_at, o.retry_at, o.attempts, o.body, r.kind, r.title, r.peer, r.reply_handle
		FROM qtag_outbox o JOIN qtag_rooms r ON r.channel = o.channel AND r.chat = o.chat
		WHERE o.channel = $1 AND o.chat = $2 AND o.failed_at = 0 ORDER BY o.priority, o.id LIMIT 2`, o.name, string(chat))
	return p, more, err
}

func (o *outbox) step(ctx context.Context, chat ChatID, woken <-chan struct{}) (more bool, err error) {
	p, more, err := o.next(chat)
	if p == nil || err != nil {
		return false, err
	}
	wait := time.Duration(p.retryAt-o.now()) * time.Millisecond
	if wait > longestRetryAfter { // the clock has been set back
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
	if !o.pacer.wait(o.sending, chat, p.purpose.priority() == 0) {
		return false, nil
	}
	failure := o.send(p)
	if failure != nil && o.sending.Err() != nil {
		return false, nil
	}
	err = o.persist(o.sending, func(tx *store.Tx) error {
		tx.AfterCommit(func() { o.changes.notify(p.post) })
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

func (o *outbox) send(p *parcel) error {
	message := Outgoing{
		Key: p.post + "-" + strconv.Itoa(p.Index), Chat: p.chat, Thread: p.Thread, ReplyHandle: p.replyHandle, ReplyTo: p.ReplyTo, Text: p.Text,
	}
	if p.purpose == purposeAnswer && p.Index == 0 && p.ReplyTo != "" {
		message.Requester = p.Requester
	}
	ctx, cancel := context.WithTimeout(o.sending, sendTimeout)
	defer cancel()
	return safely(func() error {
		_, err := o.config.Adapter.Send(ctx, message)
		return err
	})
}

func (o *outbox) event(kind EventKind, p *parcel) Event {
	return Event{Kind: kind, Room: o.room(p.chat), Member: p.Requester, TurnID: p.turn, Answer: p.purpose == purposeAnswer}
}

func (o *outbox) delivered(tx *store.Tx, p *parcel) error {
	if err := tx.Do(`DELETE FROM qtag_outbox WHERE id = $1`, p.id); err != nil || p.purpose != purposeAnswer || p.Left > 0 {
		return err
	}
	if p.Index > 0 {
		_, incomplete, err := store.One(tx, store.Column[int], `SELECT 1 FROM qtag_outbox WHERE channel = $1 AND chat = $2 AND post = $3 LIMIT 1`, o.name, p.chat.ID, p.post)
		if incomplete || err != nil {
			return err
		}
	}
	o.report(tx, o.event(EventDelivered, p))
	return nil
}

func (o *outbox) failed(tx *store.Tx, p *parcel, failure error) error {
	advice := &SendError{}
	errors.As(failure, &advice)
	cause := cmp.Or(storable(o.masker.Mask(failure.Error())), "no cause given")
	event := o.event(EventUndelivered, p)
	switch {
	case advice.Permanent:
		event.Reason = ReasonPlatformRefused
	case o.clock.Since(store.Time(p.createdAt)) >= giveUpAfter && p.attempts > 0:
		event.Reason = ReasonExpired
	default:
		wait := max(min(time.Second<<min(p.attempts, 16), longestBackoff), min(advice.RetryAfter, longestRetryAfter))
		o.log.Warn("cannot send; trying again", "ref", p.turn, "chat", p.chat.ID, "in", wait, "maybeSent", advice.OutcomeUnknown, "error", cause)
		return tx.Do(`UPDATE qtag_outbox SET attempts = attempts + 1, retry_at = $1, last_error = $2 WHERE id = $3`,
			store.Millis(o.clock.Now().Add(wait)), cause, p.id)
	}
	o.log.Error("a message is undelivered", "ref", p.turn, "chat", p.chat.ID, "reason", event.Reason, "error", cause)
	event.Detail = cause
	o.report(tx, event)
	if err := o.apologise(tx, p, advice.Permanent); err != nil {
		return err
	}
	return tx.Do(`UPDATE qtag_outbox SET attempts = attempts + 1, failed_at = $1, last_error = $2 WHERE id = $3`, o.now(), cause, p.id)
}

// apologise tells the room, once for each answer, that the platform refused it.
// If the fault was in the content, these plainer words get through.
func (o *outbox) apologise(tx *store.Tx, p *parcel, refused bool) error {
	if !refused || p.purpose == purposeApology || p.turn == 0 {
		return nil
	}
	_, told, err := store.One(tx, store.Column[int], `SELECT 1 FROM qtag_outbox
		WHERE channel = $1 AND chat = $2 AND post = $3 AND failed_at > 0 LIMIT 1`, o.name, p.chat.ID, p.post)
	if told || err != nil {
		return err
	}
	return o.add(tx, letter{chat: p.chat, turn: p.turn, purpose: purposeApology, text: say.blocked.With(p.turn), address: p.address})
}
