package channelbase

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"qtag/internal/typed"
	"qtag/router"
)

// TurnID numbers everything that a store's channels receive.
type TurnID int64

// String gives the reference that appears in chats and logs, such as "T42".
func (id TurnID) String() string { return "T" + strconv.FormatInt(int64(id), 10) }

// ParseTurnID reads a reference as people type it: T42, t42, #42 or 42.
func ParseTurnID(text string) (TurnID, bool) {
	id, err := strconv.ParseInt(strings.TrimLeft(typed.Fold(text), "#t"), 10, 64)
	return TurnID(id), err == nil && id > 0
}

// Origin is what started a turn.
type Origin string

// The origins. All but the first two are proactive.
const (
	OriginMember Origin = "member"
	// OriginCommand is a chat command. It is stored like a turn, and never
	// reaches the agent.
	OriginCommand Origin = "command"
	OriginJob     Origin = "job"
	OriginWebhook Origin = "webhook"
	OriginHost    Origin = "host"
	// OriginUpkeep is a feature's own housekeeping. Nothing of it is posted.
	OriginUpkeep Origin = "upkeep"
)

// Turn is one prompt to the agent. Hooks must not change it.
type Turn struct {
	// ID is zero until the turn is stored.
	ID     TurnID     `json:"-"`
	Origin Origin     `json:"origin"`
	Room   Room       `json:"room"`
	Thread ThreadID   `json:"thread,omitempty"`
	Route  router.Key `json:"route"`
	// Requests has one entry, or under [DispatchCollect] one for each message.
	Requests []Request `json:"requests"`
	QueuedAt time.Time `json:"-"`
	// RetryOf is the turn that this one repeats at someone's /retry.
	RetryOf TurnID `json:"retryOf,omitempty"`

	// Source, Label and Allow are those of a [ProactiveTurn].
	Source string   `json:"source,omitempty"`
	Label  string   `json:"label,omitempty"`
	Allow  []string `json:"allow,omitempty"`

	// carded says that it may have a live card, whatever the settings are by now.
	carded bool
}

// Request is what one person asked.
type Request struct {
	// Sender is a proactive turn's creator, and may then be nobody.
	Sender      Member       `json:"sender"`
	Message     MessageID    `json:"message,omitempty"`
	SentAt      time.Time    `json:"sentAt,omitzero"`
	Text        string       `json:"text,omitempty"`
	Mentions    []Member     `json:"mentions,omitempty"`
	Quote       *Quote       `json:"quote,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`
	// Payload is that of a [ProactiveTurn].
	Payload string `json:"payload,omitempty"`
}

// Attended reports whether a member asked for the turn.
func (t *Turn) Attended() bool { return t.Origin == OriginMember }

// Requester is the first person who asked.
func (t *Turn) Requester() Member { return t.Requests[0].Sender }

// Senders lists everyone who asked, once each.
func (t *Turn) Senders() []Member {
	var senders []Member
	for _, request := range t.Requests {
		if !slices.ContainsFunc(senders, func(m Member) bool { return m.ID == request.Sender.ID }) {
			senders = append(senders, request.Sender)
		}
	}
	return senders
}

// belongsTo reports whether the turn is this user's and nobody else's.
func (t *Turn) belongsTo(user UserID) bool {
	return user != "" && !slices.ContainsFunc(t.Requests, func(r Request) bool { return r.Sender.ID != user })
}

// State is how far a turn has got.
type State string

// The states. All but the first two are final.
const (
	StateWaiting  State = "waiting"
	StateRunning  State = "running"
	StateAnswered State = "answered"
	// StateRefused is a message that a gate or a limit stopped.
	StateRefused State = "refused"
	// StateDeclined is a turn that an Admit hook, or the policy, would not start.
	StateDeclined    State = "declined"
	StateCancelled   State = "cancelled"
	StateInterrupted State = "interrupted"
	StateFailed      State = "failed"
	// StateMerged is a message that became part of an earlier one's turn.
	StateMerged State = "merged"
)

// Final reports whether the turn is over.
func (s State) Final() bool { return s != StateWaiting && s != StateRunning }

// Delivery is what became of a turn's answer.
type Delivery string

// The stages of delivery.
const (
	// DeliveryNone says that there is no answer to post.
	DeliveryNone    Delivery = ""
	DeliveryPending Delivery = "pending"
	DeliveryDone    Delivery = "delivered"
	DeliveryFailed  Delivery = "undelivered"
)

// Outcome is what became of a turn.
type Outcome struct {
	Turn   TurnID `json:"-"`
	State  State  `json:"-"`
	Reason Reason `json:"-"`
	// Detail is the cause in words, for operators.
	Detail string `json:"detail,omitempty"`
	// Answer is the agent's text. It is stored for proactive turns only.
	Answer   string   `json:"answer,omitempty"`
	Delivery Delivery `json:"delivery,omitempty"`
	// Usage is the sum of what the agent reported, a lower bound.
	Usage Usage `json:"usage,omitzero"`
	// Exchanged is the bytes of prompt and text, from which to estimate usage.
	Exchanged int `json:"-"`
	// Denied describes the tool calls that were not allowed.
	Denied []string `json:"denied,omitempty"`
	// Until is that of the [Refusal] that declined the turn.
	Until time.Time `json:"until,omitzero"`
}

// Err is nil for a turn that was answered, and otherwise says what happened.
func (o Outcome) Err() error {
	if o.State == StateAnswered {
		return nil
	}
	return fmt.Errorf("turn %s %s: %s", o.Turn, o.State, strings.TrimSuffix(string(o.Reason)+": "+o.Detail, ": "))
}
