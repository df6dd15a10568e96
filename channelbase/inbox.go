package channelbase

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"

	"qtag/internal/guard"
	"qtag/store"
)

// inbox puts a message through the gates and stores it, or why it was refused.
type inbox struct {
	*env
	commands *commands
	runner   *runner
	outbox   *outbox
	link     atomic.Pointer[error] // nil until the adapter reports
}

// arrival is a message and what the gates made of it.
type arrival struct {
	Inbound
	key      string
	turn     *Turn
	access   Access
	refusal  *Refusal
	reserved *RunningTurn
}

func (in *inbox) CountCall() { in.outbox.calls.add() }

func (in *inbox) ReportLink(problem error) { in.link.Store(&problem) }

func (in *inbox) HandleInbound(ctx context.Context, message Inbound) error {
	return guard.Call(func() error {
		return in.receive(ctx, messageKey(cmp.Or(message.ID, MessageID(uuid.NewString()))), message)
	})
}

func (in *inbox) receive(ctx context.Context, key string, message Inbound) error {
	// No platform has such ids, and one that a database refused would jam its chat.
	message.Chat.ID, message.Chat.Peer, message.Sender.ID = store.Text(message.Chat.ID), store.Text(message.Chat.Peer), store.Text(message.Sender.ID)
	message.ReplyHandle = store.Text(message.ReplyHandle)
	a := arrival{Inbound: message, key: key, turn: in.turnOf(message)}
	defer func() { in.runner.settleReserved(a.reserved) }()
	if err := in.judge(ctx, &a); err != nil {
		return fmt.Errorf("judge message %q: %w", message.ID, err)
	}
	if err := in.db.Write(ctx, func(tx *store.Tx) error { return in.store(tx, a) }); err != nil {
		return fmt.Errorf("store message %q: %w", message.ID, err)
	}
	return nil
}

func (in *inbox) turnOf(m Inbound) *Turn {
	turn := &Turn{
		Origin: OriginMember, Room: in.room(m.Chat), Thread: m.Thread, Route: in.route(m.Chat.ID, m.Thread, m.Sender.ID),
		Requests: []Request{{
			Sender: m.Sender, Message: m.ID, SentAt: m.SentAt, Text: m.Text,
			Mentions: m.Mentions, Quote: m.Quote.shortened(), Attachments: m.Attachments,
		}},
	}
	if m.SentAt.IsZero() {
		turn.Requests[0].SentAt = in.clock.Now()
	}
	if _, _, ok := in.commands.match(m.Text); ok {
		turn.Origin = OriginCommand
	}
	return turn
}

func (in *inbox) judge(ctx context.Context, a *arrival) (err error) {
	if a.Chat.ID == "" {
		a.refusal = &Refusal{Reason: ReasonNoChatID}
		return nil
	}
	if a.access, err = in.access(ctx, a.Chat, a.Sender.ID); err != nil {
		return err
	}
	if reason := cmp.Or(a.access.Room, in.mentionGate(a.Inbound), a.access.Member); reason != "" {
		a.refusal = &Refusal{Reason: reason}
		return nil
	}
	if a.refusal = checkContent(a.Inbound); a.refusal != nil {
		return nil
	}
	switch {
	case !a.turn.Attended():
	case in.runner.lanes.Busy(a.turn.Route) == nil:
		a.reserved = in.runner.reserve(ctx, a.turn)
	default: // a broken hook is reported when the turn starts
		errors.As(in.admit(ctx, a.turn), &a.refusal)
	}
	return nil
}

func (in *inbox) mentionGate(m Inbound) Reason {
	if m.Addressed || !m.Chat.IsGroup() {
		return ""
	}
	if required := in.settings(m.Chat).RequireMention; required != nil && !*required {
		return ""
	}
	return ReasonMentionRequired
}

func checkContent(m Inbound) *Refusal {
	switch {
	case !m.Unreadable.IsZero():
		return &Refusal{Reason: ReasonUnreadable, Text: m.Unreadable}
	case len(m.Text) > MaxTextBytes:
		return &Refusal{Reason: ReasonTooLarge, Text: say.tooLarge.With((len(m.Text)+1023)>>10, MaxTextBytes>>10)}
	case !strings.ContainsFunc(m.Text, visible) && m.Quote == nil && len(m.Attachments) == 0:
		return &Refusal{Reason: ReasonEmpty, Text: say.empty}
	}
	return nil
}

func (in *inbox) store(tx *store.Tx, a arrival) (err error) {
	if a.refusal == nil {
		if a.refusal, err = in.checkRoom(tx, a.turn); err != nil {
			return err
		}
	}
	state, reason := StateWaiting, Reason("")
	if a.refusal != nil {
		state, reason = StateRefused, a.refusal.Reason
		a.turn.Requests = []Request{{Sender: a.Sender, Message: a.ID, SentAt: a.SentAt, Text: in.overheard(a)}}
	}
	fresh, err := in.insert(tx, a.key, a.turn, state, reason)
	if err != nil || !fresh {
		return err
	}
	if err := in.remember(tx, a); err != nil {
		return err
	}
	switch {
	case a.refusal != nil:
		return in.refuse(tx, a)
	case a.turn.Origin == OriginCommand:
		return in.owner.wake(tx, nudge{a.Chat.ID, a.turn.ID}, func() { in.commands.lanes.Wake(a.Chat.ID) })
	}
	return in.runner.enqueued(tx, a.turn, a.reserved)
}

func (in *inbox) refuse(tx *store.Tx, a arrival) (err error) {
	reason, reply := a.refusal.Reason, a.refusal.Text
	level := slog.LevelInfo
	switch {
	case reason == ReasonNoChatID:
		level = slog.LevelError
	case reason == ReasonMentionRequired || a.access.Room != "": // such a room is logged once, by remember
		level = slog.LevelDebug
	case reason == ReasonUnreadable:
		level = slog.LevelWarn
	}
	tx.AfterCommit(func() {
		in.log.Log(context.Background(), level, "message refused",
			"ref", a.turn.ID, "reason", reason, "detail", a.refusal.Text.EN, "chat", a.Chat.ID, "sender", a.Sender.ID, "message", a.ID)
	})
	event := a.turn.Event(EventRefused)
	event.Reason = reason
	in.report(tx, event)
	if reason == ReasonPairingRequired && in.mentionGate(a.Inbound) == "" {
		if reply, err = in.offerPairing(tx, a); err != nil {
			return err
		}
	}
	if reply.IsZero() {
		return nil
	}
	if told, err := in.beingTold(tx, a); told || err != nil {
		return err
	}
	return in.outbox.add(tx, a.turn.letter(purposeReply, reply))
}

// beingTold reports whether a room is past its pace with the same refusal still
// on its way to this sender. Refusals go first, so more would bury its answers.
func (in *inbox) beingTold(r store.Reader, a arrival) (bool, error) {
	if in.outbox.pacer.chatDelay(a.Chat.ID) <= 0 {
		return false, nil
	}
	refused, err := store.All(r, scanEntry, selectEntry+`WHERE reason = $1 AND id IN
		(SELECT turn FROM qtag_outbox WHERE channel = $2 AND chat = $3 AND failed_at = 0 AND priority = 0)`, a.refusal.Reason, in.name, a.Chat.ID)
	return slices.ContainsFunc(refused, func(e *entry) bool { return e.Requester().ID == a.Sender.ID }), err
}

// shortened bounds a quote, which its sender could not have made shorter.
func (q *Quote) shortened() *Quote {
	const maxQuote = 64 << 10
	if q == nil || len(q.Text) <= maxQuote {
		return q
	}
	return &Quote{ID: q.ID, Text: strings.ToValidUTF8(q.Text[:maxQuote], "") + "… (cut)"}
}
