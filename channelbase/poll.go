package channelbase

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"qtag/store"
)

// Poll is a question to the room, asked on a running turn's behalf. It goes
// ahead of the room's other messages, and a restart withdraws it.
type Poll struct {
	turn   *RunningTurn
	letter letter
}

// Button is a way to answer a [Poll] where cards are in use. A click counts as
// typing its command, so the poll's text should also say what to type.
type Button struct {
	Label Text `json:"label"`
	// Command is a command's name and arguments, with no slash or prefix.
	Command string `json:"command"`
	Danger  bool   `json:"danger,omitempty"`
}

// Poll prepares a question. Close it when it no longer needs an answer.
func (t *RunningTurn) Poll(text Text, buttons ...Button) *Poll {
	p := &Poll{turn: t, letter: t.letter(purposeQuestion, text)}
	p.letter.id = uuid.NewString()
	if t.env.usesCards(t.Room.Chat) {
		p.letter.buttons = t.channel.commands.typeable(buttons)
	}
	return p
}

const pollParts = ` FROM qtag_outbox WHERE channel = $1 AND chat = $2 AND post = $3`

// Post returns once the platform has taken the whole question. People may see
// it, and answer, a moment before that.
func (p *Poll) Post(ctx context.Context) error {
	e := p.turn.env
	if err := e.db.Insist(ctx, func(tx *store.Tx) error { return p.turn.channel.outbox.add(tx, p.letter) }); err != nil {
		return err
	}
	return e.db.Until(ctx, p.letter.id, func() (bool, error) {
		failure, unsent, err := store.One(e.read(), store.Column[string], `SELECT CASE WHEN failed_at > 0 THEN last_error ELSE '' END`+pollParts+
			` ORDER BY failed_at DESC LIMIT 1`, e.name, p.letter.chat.ID, p.letter.id)
		if failure != "" {
			err = fmt.Errorf("the question could not be delivered: %s", failure)
		}
		return !unsent, err
	})
}

// Close withdraws what is unsent of the question. If it went as a card, that
// loses its buttons and shows the outcome, a line of plain text.
func (p *Poll) Close(outcome Text) {
	e, outbox := p.turn.env, p.turn.channel.outbox
	err := e.db.Insist(context.Background(), func(tx *store.Tx) error {
		tx.AfterCommit(func() { outbox.lanes.Wake(p.letter.chat.ID) }) // it may be waiting to retry what is gone
		err := tx.Do(`DELETE`+pollParts+` AND failed_at = 0`, e.name, p.letter.chat.ID, p.letter.id)
		if err != nil || len(p.letter.buttons) == 0 {
			return err
		}
		return outbox.addClosing(tx, p.letter.chat, closing{Owner: p.letter.id, Status: outcome})
	})
	if err != nil {
		e.log.Warn("cannot close a question", "ref", p.turn.ID, "error", err)
	}
}
