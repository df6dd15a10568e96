package channelbase

import (
	"context"
	"encoding/json"

	"qtag/store"
)

// storedCard is the body of a row of qtag_cards.
type storedCard struct {
	Chat    Chat     `json:"chat"`
	Thread  ThreadID `json:"thread,omitempty"`
	Buttons []Button `json:"buttons,omitempty"`
}

func (in *inbox) HandleClick(ctx context.Context, click Click) error {
	body, found, err := store.One(in.db.Read(ctx), store.Column[[]byte], `SELECT body FROM qtag_cards WHERE card = $1 AND channel = $2`, click.Card, in.name)
	var card storedCard
	if !found || json.Unmarshal(body, &card) != nil || click.Button < 0 || click.Button >= len(card.Buttons) {
		return err
	}
	return in.HandleInbound(ctx, Inbound{ID: MessageID(click.ID), Chat: card.Chat, Thread: card.Thread, Sender: Member{ID: click.User},
		Addressed: true, Text: in.commands.channel.CommandName(card.Buttons[click.Button].Command)})
}
