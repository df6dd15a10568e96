package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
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
	}, `SELECT dedupe_key, reason FROM qtag_held_webhooks WHERE channel = $1 AND chat = $2 AND turn = 0 ORDER BY seq`, channel, string(chat))
}

func scanHeld(row store.Row) (h heldWebhook, err error) {
	var body []byte
	if err = row.Scan(&h.seq, &h.channel, &body); err == nil {
		err = json.Unmarshal(body, &h)
	}
	return h, err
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

// webhookEnded holds a webhook whose room stopped taking turns while it was
// queued. If it was held before, its wait goes on rather than starting again.
func (s *Scheduler) webhookEnded(tx *store.Tx, event channelbase.Event) error {
	h, wasHeld, err := store.One(tx, scanHeld, `DELETE FROM qtag_held_webhooks WHERE channel = $1 AND chat = $2 AND turn = $3 RETURNING seq, channel, body`,
		event.Room.Channel, string(event.Room.ID), int64(event.TurnID))
	if err != nil || event.Outcome.State != channelbase.StateDeclined || lasting(event.Reason) {
		return err
	}
	turn, request := event.Turn, event.Turn.Requests[0]
	if !wasHeld {
		h = heldWebhook{channel: turn.Room.Channel, Since: event.At, Turn: channelbase.ProactiveTurn{
			Chat: turn.Room.Chat, Thread: turn.Thread, Prompt: request.Text, Payload: request.Payload,
			Origin: turn.Origin, Creator: request.Sender, Source: turn.Source, Label: turn.Label,
		}}
	}
	h.reason, h.Turn.Key = event.Reason, "webhook:after:"+turn.ID.String()
	return s.hold(tx, h)
}

// releaseDue lets in the held webhooks of each room that takes turns again.
func (s *Scheduler) releaseDue(ctx context.Context, channel *channelbase.ChannelBase, now time.Time) error {
	// A look that is further off than any is ever planned was planned by a wrong clock.
	chats, err := store.All(s.db.Read(ctx), store.Column[channelbase.ChatID],
		`SELECT DISTINCT chat FROM qtag_held_webhooks WHERE channel = $1 AND turn = 0 AND (wake_at <= $2 OR wake_at > $3)`,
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
	h, found, err := store.One(s.db.Read(ctx), scanHeld,
		`SELECT seq, channel, body FROM qtag_held_webhooks WHERE channel = $1 AND chat = $2 AND turn = 0 ORDER BY seq LIMIT 1`, channel.Name(), string(chat))
	if !found || err != nil {
		return false, err
	}
	checked := s.checkHeld(ctx, channel, h)
	err = s.db.Write(ctx, func(tx *store.Tx) error {
		obstacle := checked
		if obstacle == nil {
			obstacle = tx.Try(func(tx *store.Tx) error { return s.enqueueHeld(tx, h) })
		}
		if gone = obstacle == nil; gone {
			return nil
		}
		r := resultOf(obstacle)
		if gone = !r.temporary() || r.reason == channelbase.ReasonExpired; !gone {
			return tx.Do(`UPDATE qtag_held_webhooks SET wake_at = $3 WHERE channel = $1 AND chat = $2`,
				h.channel, string(chat), store.Millis(s.nextLook(h.Since, r.until)))
		}
		removed, err := tx.Exec(`DELETE FROM qtag_held_webhooks WHERE seq = $1 AND dedupe_key = $2 AND turn = 0`, h.seq, h.Turn.Key)
		if removed > 0 {
			s.report(tx, webhookEvent(EventWebhookRefused, h.channel, h.Turn, r.reason))
			tx.AfterCommit(func() {
				channel.Logger().Warn("a held webhook was given up", "source", h.Turn.Label, "chat", chat, "reason", r.reason)
			})
		}
		return err
	})
	return gone && err == nil, err
}

// checkHeld says why a held webhook cannot run now. Removing its source is how an
// operator discards what a leaked secret let in.
func (s *Scheduler) checkHeld(ctx context.Context, channel *channelbase.ChannelBase, h heldWebhook) error {
	source := s.config.Settings(channelbase.Room{Channel: h.channel}).Webhooks.Sources[h.Turn.Label]
	switch {
	case s.config.Clock.Since(h.Since) > holdFor:
		return &channelbase.Refusal{Reason: channelbase.ReasonExpired}
	case !slices.ContainsFunc(slices.Collect(maps.Values(source.Targets)), func(t WebhookTarget) bool { return t.ChatID == h.Turn.Chat.ID }):
		return &channelbase.Refusal{Reason: ReasonSourceRemoved}
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return s.config.Dispatcher(channel).CheckProactive(ctx, h.Turn)
}

// enqueueHeld is harmless if another process was first, since the turn has a key.
func (s *Scheduler) enqueueHeld(tx *store.Tx, h heldWebhook) error {
	channel, _ := s.channels.get(h.channel)
	turn, err := s.config.Dispatcher(channel).Enqueue(tx, h.Turn)
	if err != nil {
		return err
	}
	return tx.Do(`UPDATE qtag_held_webhooks SET turn = $3 WHERE seq = $1 AND dedupe_key = $2`, h.seq, h.Turn.Key, int64(turn))
}
