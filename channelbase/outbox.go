package channelbase

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"qtag/internal/markdown"
	"qtag/store"
)

// purpose is why a message is being sent.
type purpose string

const (
	purposeAnswer purpose = "answer"
	purposeNotice purpose = "notice"
	// purposeApology tells of a message that the platform refused.
	purposeApology purpose = "apology"
	purposeReply   purpose = "reply"
	// purposeQuestion is withdrawn once nothing waits for its answer.
	purposeQuestion purpose = "question"
	// purposeClosing ends a card, and has no words of its own.
	purposeClosing purpose = "closing"
)

// priority puts what a person is waiting on ahead of the room's other messages.
func (p purpose) priority() int {
	switch p {
	case purposeReply, purposeQuestion:
		return 0
	case purposeClosing:
		return 2
	default:
		return 1
	}
}

// letter is a message before it is cut into parts.
type letter struct {
	id      string // names the post; chosen on adding if empty
	chat    Chat
	turn    TurnID
	purpose purpose
	text    Text
	address
	buttons []Button // for its last part
	closes  *closing // the card that its first part replaces
}

// address is what the parts of a letter have in common.
type address struct {
	Thread    ThreadID  `json:"thread,omitempty"`
	ReplyTo   MessageID `json:"replyTo,omitempty"`
	Requester Member    `json:"requester,omitzero"`
}

// part is the body of an outbox row.
type part struct {
	address
	Text string `json:"text"`
	// File, if set, is the name to post it under as a file.
	File    string   `json:"file,omitempty"`
	Buttons []Button `json:"buttons,omitempty"`
	Closes  *closing `json:"closes,omitempty"`
	// Index counts from 0, and Left is how many parts follow.
	Index int `json:"index,omitempty"`
	Left  int `json:"left,omitempty"`
}

func (t *Turn) address() address {
	last := t.Requests[len(t.Requests)-1]
	return address{t.Thread, last.Message, last.Sender}
}

func (t *Turn) letter(p purpose, text Text) letter {
	return letter{chat: t.Room.Chat, turn: t.ID, purpose: p, text: text, address: t.address()}
}

// add stores a letter, to be sent once tx commits. Its room is already stored.
func (o *outbox) add(tx *store.Tx, l letter) error {
	text := o.localise(tx, l.chat, l.text)
	texts, cut := o.split(text)
	var parts []part
	for _, text := range texts {
		parts = append(parts, part{Text: text})
	}
	switch {
	case cut && o.adapter.files != nil && int64(len(text)) <= o.caps.MaxFileBytes:
		parts = append(parts[:min(len(parts), MaxParts-1)],
			part{Text: o.localise(tx, l.chat, say.restAsFile.With(longAnswerName))}, part{File: longAnswerName, Text: o.masker.Mask(text)})
	case cut:
		parts = append(parts[:min(len(parts), MaxParts-1)], part{Text: o.localise(tx, l.chat, say.cut.With(MaxParts))})
		tx.AfterCommit(func() { o.log.Warn("a message was too long, and was cut", "ref", l.turn, "chat", l.chat.ID) })
	case len(parts) == 0 && l.closes != nil:
		return o.addClosing(tx, l.chat, *l.closes)
	case len(parts) == 0:
		return nil
	}
	parts[0].Closes, parts[len(parts)-1].Buttons = l.closes, l.buttons
	return o.insert(tx, l, parts)
}

func (o *outbox) localise(r store.Reader, chat Chat, text Text) string {
	if text.ZH == "" {
		return text.EN
	}
	return text.In(o.language(r, chat))
}

func (o *outbox) insert(tx *store.Tx, l letter, parts []part) error {
	if l.id == "" {
		l.id = uuid.NewString()
	}
	for i := range parts {
		p := &parts[i]
		p.address, p.Index, p.Left = l.address, i, len(parts)-i-1
		body, err := json.Marshal(p)
		if err != nil {
			return err
		}
		err = tx.Do(`INSERT INTO qtag_outbox (channel, chat, priority, turn, purpose, post, created_at, body) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
			o.name, string(l.chat.ID), int64(l.purpose.priority()), int64(l.turn), string(l.purpose), l.id, o.now(), string(body))
		if err != nil {
			return err
		}
	}
	return o.wake(tx, l.chat.ID, &parcel{part: parts[0], post: l.id, purpose: l.purpose})
}

// split makes text safe to post and cuts it to the platform's size.
func (o *outbox) split(text string) (parts []string, cut bool) {
	// Other writes are waiting, so no work is spent on text that could never fit.
	if most := 2 * MaxParts * o.caps.MaxBytes; most > 0 && len(text) > most {
		text, cut = text[:most], true
	}
	parts, overflowed := markdown.Messages(o.masker.Mask(store.Text(text)), o.caps.MaxBytes, o.caps.Measure, MaxParts)
	return parts, cut || overflowed
}

// Post is a message of qtag's own or the host's, as against the agent's answer.
type Post struct {
	// Chat needs only its ID if the room has spoken before.
	Chat   Chat
	Thread ThreadID
	// Text is markdown.
	Text Text
}

// Post stores a message as part of a write. It is sent, in its turn, after the commit.
func (c *ChannelBase) Post(tx *store.Tx, post Post) error {
	if strings.TrimSpace(post.Text.EN) == "" {
		return fmt.Errorf("post to chat %q: there is no text", post.Chat.ID)
	}
	chat, err := c.env.ensureRoom(tx, post.Chat)
	if err != nil {
		return err
	}
	return c.outbox.add(tx, letter{chat: chat, purpose: purposeNotice, text: post.Text, address: address{Thread: post.Thread}})
}

// Tell posts a notice about the turn, as part of a write.
func (t *RunningTurn) Tell(tx *store.Tx, text Text) error {
	return t.channel.outbox.add(tx, t.letter(purposeNotice, text))
}
