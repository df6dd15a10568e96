package channelbase

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"qtag/router"
	"qtag/store"
)

var (
	// ErrNoColdSend is returned if the adapter can only reply.
	ErrNoColdSend = errors.New("adapter cannot cold-send")
	// ErrUnknownTurn is returned for a turn that was never stored, or is past retention.
	ErrUnknownTurn = errors.New("no such turn")
)

const (
	// cronSender owns the route of proactive turns that belong to no member.
	cronSender      UserID = "__cron__"
	maxPayloadBytes        = 4 << 20
)

// ProactiveTurn is a turn that no member is waiting on. It joins the room's
// queue, neither cancels nor is steered, and always runs in ask mode.
type ProactiveTurn struct {
	// Key makes queueing idempotent: for a week, the same key is the same turn.
	// Empty means a new turn every time.
	Key string
	// Chat needs only its ID if the room has spoken before.
	Chat   Chat
	Thread ThreadID
	Prompt string
	// Payload is outside data. It follows the prompt, marked as untrusted.
	Payload string
	// Origin defaults to [OriginHost].
	Origin Origin
	// Creator, if set, is whom the turn is attributed to, and must still be
	// admitted when it starts. Under [router.ScopeUser] a job runs in their session.
	Creator Member
	// Source names the job or webhook for hooks, and Label for people.
	Source, Label string
	// Allow lists command patterns that approvals should let this turn run.
	Allow []string
	// Route, if set, is the session to run in: that of an earlier turn in this chat.
	Route router.Key
}

// Dispatcher starts proactive turns. [ChannelBase] is one.
type Dispatcher interface {
	CheckProactive(ctx context.Context, turn ProactiveTurn) error
	Enqueue(tx *store.Tx, turn ProactiveTurn) (TurnID, error)
}

// DispatchProactive queues a turn and waits for its outcome. An error means
// that it was not queued, or that ctx ended, which does not cancel it; whether
// it was answered is in [Outcome.Err].
func (c *ChannelBase) DispatchProactive(ctx context.Context, turn ProactiveTurn) (Outcome, error) {
	id, err := c.QueueProactive(ctx, turn)
	if err != nil {
		return Outcome{}, err
	}
	return c.Await(ctx, id)
}

// QueueProactive stores a turn and returns. Its id is good after a restart too.
func (c *ChannelBase) QueueProactive(ctx context.Context, turn ProactiveTurn) (id TurnID, err error) {
	err = c.env.db.Write(ctx, func(tx *store.Tx) error {
		id, err = c.Enqueue(tx, turn)
		return err
	})
	return id, err
}

// Enqueue is [ChannelBase.QueueProactive] as part of a write. A full room or an
// oversized prompt is a [*Refusal].
func (c *ChannelBase) Enqueue(tx *store.Tx, p ProactiveTurn) (TurnID, error) {
	if err := p.check(c.env.caps); err != nil {
		return 0, err
	}
	chat, err := c.env.ensureRoom(tx, p.Chat)
	if err != nil {
		return 0, err
	}
	return c.enqueue(tx, proactiveKey(cmp.Or(p.Key, uuid.NewString())), p.turn(c.env, chat))
}

// CheckProactive says why a turn could not start now, and stores nothing. What
// the policy or an Admit hook declines is a [*Refusal].
func (c *ChannelBase) CheckProactive(ctx context.Context, p ProactiveTurn) error {
	if err := p.check(c.env.caps); err != nil {
		return err
	}
	chat, _, err := c.env.findChat(c.env.db.Read(ctx), p.Chat)
	if err != nil {
		return err
	}
	return c.runner.vet(ctx, p.turn(c.env, chat))
}

func (p ProactiveTurn) turn(e *env, chat Chat) *Turn {
	owner := cronSender
	if p.Origin == OriginJob && p.Creator.ID != "" {
		owner = p.Creator.ID
	}
	return &Turn{
		Origin: cmp.Or(p.Origin, OriginHost), Room: e.room(chat), Thread: p.Thread, Route: cmp.Or(p.Route, e.route(chat.ID, p.Thread, owner)),
		Requests: []Request{{Sender: p.Creator, Text: p.Prompt, Payload: p.Payload}}, Source: p.Source, Label: p.Label, Allow: p.Allow,
	}
}

func (p ProactiveTurn) check(caps Capabilities) error {
	switch {
	case !caps.CanColdSend && p.Origin != OriginUpkeep:
		return ErrNoColdSend
	case strings.TrimSpace(p.Prompt) == "":
		return errors.New("a proactive turn needs a Prompt")
	case len(p.Prompt) > MaxTextBytes:
		return &Refusal{Reason: ReasonTooLarge, Text: say.tooLarge.With((len(p.Prompt)+1023)>>10, MaxTextBytes>>10)}
	case len(p.Payload) > maxPayloadBytes:
		return &Refusal{Reason: ReasonTooLarge, Text: say.tooLarge.With((len(p.Payload)+1023)>>10, maxPayloadBytes>>10)}
	}
	return oneOf("Origin", p.Origin, OriginJob, OriginWebhook, OriginHost, OriginUpkeep)
}

// enqueue stores a turn that did not come through the gates. A repeat gets the
// first one's id, even if the room has filled up since.
func (c *ChannelBase) enqueue(tx *store.Tx, key string, turn *Turn) (TurnID, error) {
	e := c.env
	id, seen, err := e.findKey(tx, key)
	if seen || err != nil {
		return id, err
	}
	switch full, err := e.checkRoom(tx, turn); {
	case err != nil:
		return 0, err
	case full != nil:
		return 0, full
	}
	if _, err := e.insert(tx, key, turn, StateWaiting, ""); err != nil {
		return 0, err
	}
	return turn.ID, c.runner.enqueued(tx, turn, nil)
}

// PushProactive posts markdown with no turn. It returns once the text is
// stored; the outbox sees to the rest.
func (c *ChannelBase) PushProactive(ctx context.Context, chat Chat, text string) error {
	if !c.env.caps.CanColdSend {
		return ErrNoColdSend
	}
	return c.env.db.Write(ctx, func(tx *store.Tx) error { return c.Post(tx, Post{Chat: chat, Text: Verbatim(text)}) })
}

// Await waits until a proactive turn is over. Its answer may still be on its way.
func (c *ChannelBase) Await(ctx context.Context, id TurnID) (outcome Outcome, err error) {
	err = c.env.db.Until(ctx, id.String(), func() (bool, error) {
		outcome, err = c.Outcome(ctx, id)
		return outcome.State.Final(), err
	})
	return outcome, err
}

// Outcome returns how far a turn has got, or [ErrUnknownTurn].
func (c *ChannelBase) Outcome(ctx context.Context, id TurnID) (Outcome, error) {
	outcome, found, err := store.One(c.env.db.Read(ctx), func(row store.Row) (Outcome, error) {
		var (
			o        = Outcome{Turn: id}
			stored   []byte
			failedAt *int64 // nil if no part is left in the outbox
		)
		if err := row.Scan(&o.State, &o.Reason, &stored, &failedAt); err != nil || len(stored) == 0 {
			return o, err
		}
		err := json.Unmarshal(stored, &o)
		switch {
		case failedAt != nil && *failedAt > 0:
			o.Delivery = DeliveryFailed
		case failedAt != nil:
			o.Delivery = DeliveryPending
		case o.Delivery == DeliveryPending:
			o.Delivery = DeliveryDone
		}
		return o, err
	}, `SELECT state, reason, outcome,
			(SELECT MAX(failed_at) FROM qtag_outbox o WHERE o.channel = i.channel AND o.chat = i.chat AND o.turn = i.id AND o.purpose = 'answer')
		FROM qtag_inbox i WHERE id = $1 AND channel = $2`, id, c.env.name)
	if err == nil && !found {
		err = fmt.Errorf("%s: %w", id, ErrUnknownTurn)
	}
	return outcome, err
}
