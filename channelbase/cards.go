package channelbase

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/google/uuid"

	"qtag/internal/guard"
	"qtag/store"
)

// storedCard is a row of qtag_cards. It says what the card's buttons do, so a
// click need carry nothing that could be forged, and how to close the card,
// after a restart too.
type storedCard struct {
	key string
	// owner is the reference of the turn that streams into it, or a poll's id.
	owner string

	Kind CardKind `json:"kind"`
	Chat Chat     `json:"chat"`
	address
	Text    string   `json:"text,omitempty"`
	Buttons []Button `json:"buttons,omitempty"`
	Handle  string   `json:"handle,omitempty"`
	// Unconfirmed says that the platform's reply never came. Such a card is only
	// ever closed.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
}

// closing is how an outbox row ends a card.
type closing struct {
	Owner  string `json:"owner"`
	Status Text   `json:"status,omitzero"`
	Failed bool   `json:"failed,omitempty"`
}

// usesCards reports whether a chat is set up for cards.
func (e *env) usesCards(chat Chat) bool {
	return e.adapter.cards != nil && e.settings(chat).Progress == ProgressCard
}

func scanCard(row store.Row) (card storedCard, err error) {
	var body []byte
	if err := row.Scan(&card.key, &card.owner, &body); err != nil {
		return card, err
	}
	return card, json.Unmarshal(body, &card)
}

const selectCard = `SELECT card, owner, body FROM qtag_cards WHERE channel = $1 AND `

func (e *env) liveCard(r store.Reader, owner string) (storedCard, bool, error) {
	return store.One(r, scanCard, selectCard+`owner = $2 AND live LIMIT 1`, e.name, owner)
}

func (e *env) saveCard(ctx context.Context, card storedCard, live bool) error {
	body, err := json.Marshal(card)
	if err != nil {
		return err
	}
	_, err = e.db.Exec(context.WithoutCancel(ctx), `INSERT INTO qtag_cards (card, channel, owner, live, created_at, body) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (card) DO UPDATE SET live = excluded.live, body = excluded.body`, card.key, e.name, card.owner, live, e.now(), string(body))
	return err
}

// postCard stores a card first, since a click or a crash can come before the
// platform's reply.
func (e *env) postCard(ctx context.Context, card *storedCard, text, status string) (err error) {
	card.Unconfirmed = true
	if err := e.saveCard(ctx, *card, true); err != nil {
		return err
	}
	card.Handle, err = e.adapter.cards.PostCard(ctx, card.message(), e.face(*card, CardLive, text, Verbatim(status)))
	failure, advised := errors.AsType[*SendError](err)
	card.Unconfirmed = advised && failure.OutcomeUnknown || err != nil && ctx.Err() != nil
	return errors.Join(err, e.saveCard(ctx, *card, err == nil || card.Unconfirmed))
}

// closeCard leaves a question's own words on it, and gives an answer card text.
func (e *env) closeCard(ctx context.Context, card storedCard, text string, end closing) (err error) {
	if card.Unconfirmed && card.Handle == "" { // only asking again under its key can name it
		card.Handle, err = e.adapter.cards.PostCard(ctx, card.message(), e.face(card, CardLive, card.Text, end.Status))
		if card.Handle == "" {
			return err
		}
	}
	state := CardDone
	if end.Failed {
		state = CardFailed
	}
	return e.adapter.cards.UpdateCard(ctx, card.message(), card.Handle, e.face(card, state, cmp.Or(text, card.Text), end.Status))
}

func (card storedCard) message() Outgoing {
	return Outgoing{Key: card.key, Chat: card.Chat, Thread: card.Thread, ReplyTo: card.ReplyTo, Requester: card.Requester}
}

func (e *env) face(card storedCard, state CardState, text string, status Text) Card {
	face := Card{Kind: card.Kind, State: state, Text: text, Language: e.language(e.read(), card.Chat)}
	face.Status = e.masker.Mask(status.In(face.Language))
	if state == CardLive {
		for _, button := range card.Buttons {
			face.Buttons = append(face.Buttons, CardButton{Label: e.masker.Mask(button.Label.In(face.Language)), Danger: button.Danger})
		}
	}
	return face
}

// voidQuestionCards closes the cards whose askers a restart has ended.
func (o *outbox) voidQuestionCards(tx *store.Tx, share ChatID) error {
	cards, err := store.All(tx, scanCard, selectCard+`live AND NOT EXISTS
		(SELECT 1 FROM qtag_outbox o WHERE o.channel = $1 AND o.post = owner AND o.purpose = 'closing')`, o.name)
	for _, card := range cards {
		if err == nil && card.Kind == CardQuestion && (share == wholeChannel || share == card.Chat.ID) {
			err = o.addClosing(tx, card.Chat, closing{Owner: card.owner, Status: say.cardVoid, Failed: true})
		}
	}
	return err
}

func (o *outbox) addClosing(tx *store.Tx, chat Chat, end closing) error {
	return o.insert(tx, letter{id: end.Owner, chat: chat, purpose: purposeClosing}, []part{{Closes: &end}})
}

// typeable drops the buttons whose commands this channel lacks.
func (cs *commands) typeable(buttons []Button) []Button {
	return slices.DeleteFunc(slices.Clone(buttons), func(b Button) bool {
		_, _, known := cs.match(cs.channel.CommandName(b.Command))
		return !known
	})
}

func (in *inbox) HandleClick(ctx context.Context, click Click) error {
	return guard.Call(func() error { return in.press(ctx, click) })
}

func (in *inbox) press(ctx context.Context, click Click) error {
	card, found, err := store.One(in.db.Read(ctx), scanCard, selectCard+`card = $2`, in.name, store.Text(click.Card))
	if !found || click.Button < 0 || click.Button >= len(card.Buttons) {
		return err
	}
	pressed := in.commands.typeable(card.Buttons[click.Button : click.Button+1])
	if len(pressed) == 0 {
		return nil
	}
	name, _, err := store.One(in.db.Read(ctx), store.Column[string],
		`SELECT name FROM qtag_members WHERE channel = $1 AND chat = $2 AND member = $3`, in.name, card.Chat.ID, store.Text(string(click.User)))
	if err != nil {
		return err
	}
	return in.receive(ctx, clickKey(cmp.Or(click.ID, uuid.NewString())), Inbound{
		Chat: card.Chat, Thread: card.Thread, Sender: Member{ID: click.User, Name: name},
		Addressed: true, Text: in.commands.channel.CommandName(pressed[0].Command),
	})
}
