package channelbase

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strconv"
	"time"

	"qtag/internal/guard"
	"qtag/store"
)

const (
	// closingAttempts bounds the calls spent on a card that only needs tidying.
	closingAttempts = 3
	// cardPatience is how long words wait for a card that is being throttled.
	cardPatience = 3 * time.Second
)

func (p *parcel) key() string { return p.post + "-" + strconv.Itoa(p.Index) }

// chooseCard sets the card that a parcel replaces or becomes. Once that has
// failed, its words go plain.
func (o *outbox) chooseCard(p *parcel) error {
	switch {
	case o.adapter.cards == nil || p.attempts > 0 && p.purpose != purposeClosing:
	case p.Closes != nil:
		if id, ofTurn := ParseTurnID(p.Closes.Owner); ofTurn {
			o.streams.settle(id)
		}
		card, live, err := o.liveCard(o.read(), p.Closes.Owner)
		if live {
			p.card = &card
		}
		return err
	case len(p.Buttons) > 0 && !o.calls.scarce():
		p.card = &storedCard{key: p.key() + "c", owner: p.post, Kind: CardQuestion, Chat: p.chat, address: p.address, Text: p.Text, Buttons: p.Buttons}
		p.card.Requester = Member{}
	}
	return nil
}

func (o *outbox) send(p *parcel) error {
	message := Outgoing{Key: p.key(), Chat: p.chat, Thread: p.Thread, ReplyHandle: p.replyHandle, ReplyTo: p.ReplyTo, Text: p.Text}
	if p.purpose == purposeAnswer && p.Index == 0 && p.ReplyTo != "" {
		message.Requester = p.Requester
	}
	timeout := sendTimeout
	if p.File != "" {
		timeout = downloadTimeout
	}
	ctx, cancel := context.WithTimeout(o.sending, timeout)
	defer cancel()
	return guard.Call(func() (err error) {
		switch {
		case p.File != "":
			return o.sendFile(ctx, p, message)
		case p.card == nil:
			_, err = o.config.Adapter.Send(ctx, message)
			return err
		case p.card.Unconfirmed && p.purpose != purposeClosing:
			return errors.New("the card may not have been posted, so no words are trusted to it")
		case p.Closes != nil:
			return o.closeCard(ctx, *p.card, p.Text, *p.Closes)
		}
		return o.postCard(ctx, p.card, p.Text, "")
	})
}

func (o *outbox) event(kind EventKind, p *parcel) Event {
	return Event{Kind: kind, Room: o.room(p.chat), Member: p.Requester, TurnID: p.turn, Answer: p.purpose == purposeAnswer}
}

func (o *outbox) delivered(tx *store.Tx, p *parcel) error {
	if p.card != nil && p.Closes != nil {
		if err := tx.Do(`UPDATE qtag_cards SET live = FALSE WHERE card = $1`, p.card.key); err != nil {
			return err
		}
	}
	if p.File != "" && p.Text == "" {
		tx.AfterCommit(func() { _ = os.Remove(o.terms().folders.outgoing(o.room(p.chat), p.post)) }) // or retention will
	}
	if err := tx.Do(`DELETE FROM qtag_outbox WHERE id = $1`, p.id); err != nil || p.purpose != purposeAnswer || p.Left > 0 {
		return err
	}
	if p.Index > 0 {
		if incomplete, err := o.hasFailedPart(tx, p); incomplete || err != nil {
			return err
		}
	}
	o.report(tx, o.event(EventDelivered, p))
	return nil
}

func (o *outbox) hasFailedPart(tx *store.Tx, p *parcel) (bool, error) {
	_, found, err := store.One(tx, store.Column[int], `SELECT 1 FROM qtag_outbox
		WHERE channel = $1 AND chat = $2 AND post = $3 AND failed_at > 0 LIMIT 1`, o.name, p.chat.ID, p.post)
	return found, err
}

func (o *outbox) failed(tx *store.Tx, p *parcel, failure error) error {
	advice := &SendError{}
	errors.As(failure, &advice)
	cause := cmp.Or(store.Text(o.masker.Mask(failure.Error())), "no cause given")
	wait := max(min(time.Second<<min(p.attempts, 16), longestBackoff), min(advice.RetryAfter, longestRetryAfter))
	switch {
	case p.purpose == purposeClosing && (advice.Permanent || p.attempts+1 >= closingAttempts):
		o.log.Info("cannot close a card", "chat", p.chat.ID, "error", cause)
		return o.delivered(tx, p)
	case p.purpose != purposeClosing && p.card != nil && advice.RetryAfter > 0 && o.clock.Since(store.Time(p.createdAt)) < cardPatience:
		// Only throttled: a plain message would fare no better, and leave the card stale.
		return o.retryIn(tx, p, p.attempts, min(wait, cardPatience), cause)
	case p.purpose != purposeClosing && p.card != nil:
		wait = 0
		if p.Closes != nil {
			if err := o.addClosing(tx, p.chat, closing{Owner: p.Closes.Owner, Status: say.cardSeeBelow}); err != nil {
				return err
			}
		}
	case advice.Permanent:
		return o.giveUp(tx, p, ReasonPlatformRefused, cause)
	case o.clock.Since(store.Time(p.createdAt)) >= giveUpAfter && p.attempts > 0:
		return o.giveUp(tx, p, ReasonExpired, cause)
	}
	o.log.Warn("cannot send; trying again", "ref", p.turn, "chat", p.chat.ID, "in", wait, "maybeSent", advice.OutcomeUnknown, "error", cause)
	return o.retryIn(tx, p, p.attempts+1, wait, cause)
}

func (o *outbox) retryIn(tx *store.Tx, p *parcel, attempts int, wait time.Duration, cause string) error {
	return tx.Do(`UPDATE qtag_outbox SET attempts = $1, retry_at = $2, retry_in = $3, last_error = $4 WHERE id = $5`,
		attempts, o.now()+wait.Milliseconds(), wait.Milliseconds(), cause, p.id)
}

func (o *outbox) giveUp(tx *store.Tx, p *parcel, reason Reason, cause string) error {
	o.log.Error("a message is undelivered", "ref", p.turn, "chat", p.chat.ID, "reason", reason, "error", cause)
	event := o.event(EventUndelivered, p)
	event.Reason, event.Detail = reason, cause
	o.report(tx, event)
	told, err := o.hasFailedPart(tx, p)
	// If the fault was in the content, plainer words will get through.
	if err == nil && !told && reason == ReasonPlatformRefused && p.purpose != purposeApology && p.turn != 0 {
		err = o.add(tx, letter{chat: p.chat, turn: p.turn, purpose: purposeApology, text: say.blocked.With(p.turn), address: p.address})
	}
	if err != nil {
		return err
	}
	return tx.Do(`UPDATE qtag_outbox SET attempts = attempts + 1, failed_at = $1, last_error = $2 WHERE id = $3`, o.now(), cause, p.id)
}

// ErrNotUndelivered is returned for an id that [Records.Undelivered] does not list.
var ErrNotUndelivered = errors.New("no such undelivered message")

// Resend gives an undelivered message another 24 hours of attempts.
func (r *Records) Resend(ctx context.Context, id int64) (room Room, err error) {
	err = r.db.Write(ctx, func(tx *store.Tx) error {
		var found bool
		room, found, err = store.One(tx, func(row store.Row) (room Room, err error) {
			err = row.Scan(&room.Channel, &room.ID)
			return room, err
		}, `UPDATE qtag_outbox SET failed_at = 0, retry_at = 0, attempts = 0, created_at = $1 WHERE id = $2 AND failed_at > 0 RETURNING channel, chat`, r.now(), id)
		if err == nil && !found {
			err = ErrNotUndelivered
		}
		return err
	})
	return room, err
}

// Resend is [Records.Resend] for a running channel, which sends it at once.
func (c *ChannelBase) Resend(ctx context.Context, id int64) error {
	room, err := c.env.records.Resend(ctx, id)
	if err != nil {
		return err
	}
	return c.env.db.Write(ctx, func(tx *store.Tx) error { return c.outbox.wake(tx, room.ID, nil) })
}
