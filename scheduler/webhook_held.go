package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"qtag/channelbase"
	"qtag/store"
)

const (
	// maxHeld leaves members half of a room's queue when its webhooks are let in.
	maxHeld = channelbase.MaxWaiting / 2
	// holdFor outlasts a month's budget.
	holdFor = 32 * 24 * time.Hour
)

// heldWebhook is one that was accepted while its room took no turns. It is kept
// because senders such as GitHub never try again.
type heldWebhook struct {
	seq     int64
	channel string
	reason  channelbase.Reason
	Turn    channelbase.ProactiveTurn `json:"turn"`
	Since   time.Time                 `json:"since"`
}

// place is a held webhook without its body, which may be large.
type place struct {
	key    string
	reason channelbase.Reason
}

func heldIn(r store.Reader, channel string, chat channelbase.ChatID) ([]place, error) {
	return store.All(r, func(row store.Row) (p place, err error) {
		err = row.Scan(&p.key, &p.reason)
		return p, err
	}, `SELECT dedupe_key, reason FROM qtag_held_webhooks WHERE channel = $1 AND chat = $2 ORDER BY seq`, channel, string(chat))
}

func oldestHeld(r store.Reader, channel string, chat channelbase.ChatID) (heldWebhook, bool, error) {
	return store.One(r, func(row store.Row) (heldWebhook, error) {
		h := heldWebhook{channel: channel}
		var body []byte
		if err := row.Scan(&h.seq, &body); err != nil {
			return h, err
		}
		err := json.Unmarshal(body, &h)
		return h, err
	}, `SELECT seq, body FROM qtag_held_webhooks WHERE channel = $1 AND chat = $2 ORDER BY seq LIMIT 1`, channel, string(chat))
}

func (s *Scheduler) hold(tx *store.Tx, h heldWebhook) error {
	body, err := json.Marshal(h)
	if err != nil {
		return err
	}
	err = tx.Do(`INSERT INTO qtag_held_webhooks (channel, chat, dedupe_key, reason, wake_at, body) VALUES ($1, $2, $3, $4, $5, $6)`,
		h.channel, string(h.Turn.Chat.ID), h.Turn.Key, string(h.reason), store.Millis(s.nextLook(h.Since, time.Time{})), string(body))
	if err != nil {
		return err
	}
	tx.Notify(topicChanged, "")
	return s.emit(tx, webhookEvent(EventWebhookHeld, h.channel, h.Turn, h.reason))
}

// holdDeclined keeps a webhook whose room stopped taking turns while it was queued.
func (s *Scheduler) holdDeclined(tx *store.Tx, event channelbase.Event) error {
	turn, request := event.Turn, event.Turn.Requests[0]
	return s.hold(tx, heldWebhook{channel: turn.Room.Channel, reason: event.Reason, Since: turn.QueuedAt, Turn: channelbase.ProactiveTurn{
		Key: "webhook:after:" + turn.ID.String(), Chat: turn.Room.Chat, Thread: turn.Thread, Prompt: request.Text, Payload: request.Payload,
		Origin: turn.Origin, Creator: request.Sender, Source: turn.Source, Label: turn.Label,
	}})
}

// releaseDue lets in the held webhooks of each room that takes turns again.
func (s *Scheduler) releaseDue(ctx context.Context, channel *channelbase.ChannelBase, now time.Time) error {
	// A look that is further off than any is ever planned was planned by a wrong clock.
	chats, err := store.All(s.db.Read(ctx), store.Column[channelbase.ChatID],
		`SELECT DISTINCT chat FROM qtag_held_webhooks WHERE channel = $1 AND (wake_at <= $2 OR wake_at > $3)`,
		channel.Name(), store.Millis(now), store.Millis(now.Add(2*reconcileEvery)))
	for _, chat := range chats {
		for more := true; more; {
			var failure error
			more, failure = s.releaseOldest(ctx, channel, chat)
			err = errors.Join(err, failure)
		}
	}
	return err
}

// releaseOldest queues a room's oldest held webhook or gives it up, and reports
// whether it did either.
func (s *Scheduler) releaseOldest(ctx context.Context, channel *channelbase.ChannelBase, chat channelbase.ChatID) (gone bool, err error) {
	h, found, err := oldestHeld(s.db.Read(ctx), channel.Name(), chat)
	if !found || err != nil {
		return false, err
	}
	checking, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	checked := channel.CheckProactive(checking, h.Turn)
	err = s.db.Write(ctx, func(tx *store.Tx) error {
		obstacle := checked
		if gone = true; obstacle == nil {
			current, _ := s.channels.get(h.channel)
			// Its key makes this harmless if another process was first.
			obstacle = tx.Try(func(tx *store.Tx) error {
				_, err := current.Enqueue(tx, h.Turn)
				return err
			})
		}
		if obstacle != nil {
			r := resultOf(obstacle)
			if s.config.Clock.Since(h.Since) > holdFor {
				r.reason = channelbase.ReasonExpired
			} else if gone = !r.temporary(); !gone {
				return tx.Do(`UPDATE qtag_held_webhooks SET wake_at = $3 WHERE channel = $1 AND chat = $2`,
					h.channel, string(chat), store.Millis(s.nextLook(h.Since, r.until)))
			}
			s.report(tx, webhookEvent(EventWebhookRefused, h.channel, h.Turn, r.reason))
			tx.AfterCommit(func() {
				channel.Logger().Warn("a held webhook was given up", "source", h.Turn.Label, "chat", chat, "reason", r.reason)
			})
		}
		return tx.Do(`DELETE FROM qtag_held_webhooks WHERE seq = $1 AND dedupe_key = $2`, h.seq, h.Turn.Key)
	})
	return gone && err == nil, err
}
