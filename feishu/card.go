package feishu

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
	"qtag/internal/markdown"
)

const (
	maxStatusRunes  = 200
	maxLabelRunes   = 100
	maxSummaryRunes = 60
)

// PostCard posts a card, and returns its message id. The error is always a
// [*channelbase.SendError], and is permanent if Feishu rejects the card.
func (a *Adapter) PostCard(ctx context.Context, message channelbase.Outgoing, card channelbase.Card) (string, error) {
	shape := a.cardForm(message, card)
	if message.Key != "" { // Or words sent in the card's place, under its key, would be taken for a repeat.
		message.Key = "card-" + message.Key
	}
	id, err := a.post(ctx, message, shape)
	// Nobody else tries a card again, and one whose id was lost would stay live for ever.
	if verdictOf(err) == maybePosted && message.Key != "" && ctx.Err() == nil {
		id, err = a.post(ctx, message, shape)
	}
	if err == nil && id == "" {
		err = errors.New("the reply has no message id for the card")
	}
	return string(id), sendError(err)
}

// UpdateCard replaces a card. It patches the message, which unlike a CardKit
// stream takes no further scope and does not close after ten minutes.
func (a *Adapter) UpdateCard(ctx context.Context, message channelbase.Outgoing, handle string, card channelbase.Card) error {
	_, err := a.write(ctx, http.MethodPatch, messagePath(channelbase.MessageID(handle)), sendRequest{Content: string(a.cardForm(message, card).content)})
	return sendError(err)
}

// The parts of a card, in version 2.0 of Feishu's schema.
type (
	cardLayout struct {
		Schema string `json:"schema"`
		Config struct {
			// Shared is what lets a card be updated for everyone.
			Shared  bool `json:"update_multi"`
			Forward bool `json:"enable_forward"`
			Summary struct {
				Content string `json:"content"`
			} `json:"summary"`
		} `json:"config"`
		Body struct {
			Elements []cardElement `json:"elements"`
		} `json:"body"`
	}
	cardElement struct {
		Tag       string         `json:"tag"`
		Content   string         `json:"content,omitempty"`
		Text      *cardText      `json:"text,omitempty"`
		Type      string         `json:"type,omitempty"`
		Behaviors []cardBehavior `json:"behaviors,omitempty"`
	}
	cardText struct {
		Tag     string `json:"tag"`
		Content string `json:"content"`
		Size    string `json:"text_size,omitempty"`
		Color   string `json:"text_color,omitempty"`
	}
	cardBehavior struct {
		Type  string      `json:"type"`
		Value buttonValue `json:"value"`
	}
	// buttonValue comes back in a click, so that a click needs no state.
	buttonValue struct {
		Card     string               `json:"qtag_card"`
		Button   int                  `json:"button"`
		Language channelbase.Language `json:"language,omitempty"`
	}
)

func (a *Adapter) cardForm(message channelbase.Outgoing, card channelbase.Card) form {
	layout := cardLayout{Schema: "2.0"}
	add := func(element cardElement) { layout.Body.Elements = append(layout.Body.Elements, element) }
	status := withoutMentions(markdown.Excerpt(card.Status, maxStatusRunes))
	text, _ := markdown.LimitTables(fit(card.Text), maxTables)
	if text = a.salute(message, "id", text); strings.TrimSpace(text) != "" {
		add(cardElement{Tag: "markdown", Content: text})
	} else if status == "" {
		status = "…" // Feishu refuses a card with nothing in it.
	}
	if status != "" {
		line := &cardText{Tag: "plain_text", Content: status, Size: "notation", Color: "grey"}
		if card.State == channelbase.CardFailed {
			line.Color = "red"
		}
		add(cardElement{Tag: "div", Text: line})
	}
	live := card.State == channelbase.CardLive
	for i := 0; live && i < len(card.Buttons); i++ {
		add(buttonElement(card.Buttons[i], buttonValue{message.Key, i, card.Language}))
	}
	// A forwarded card would carry its buttons to people outside the chat.
	layout.Config.Shared, layout.Config.Forward = true, !live
	layout.Config.Summary.Content = cmp.Or(withoutMentions(markdown.Excerpt(card.Text, maxSummaryRunes)), status)
	return form{kindCard, adapterkit.Encode(layout)}
}

func buttonElement(button channelbase.CardButton, value buttonValue) cardElement {
	element := cardElement{
		Tag: "button", Type: "default", Behaviors: []cardBehavior{{"callback", value}},
		Text: &cardText{Tag: "plain_text", Content: cmp.Or(withoutMentions(markdown.Excerpt(button.Label, maxLabelRunes)), "…")},
	}
	if button.Danger {
		element.Type = "danger"
	}
	return element
}

// parseClick reports false for a card that is not qtag's.
func parseClick(e event) (click channelbase.Click, language channelbase.Language, ours bool) {
	value := e.body.Get("action.value")
	if value.Type == gjson.String {
		value = gjson.Parse(value.Str)
	}
	button := value.Get("button")
	click = channelbase.Click{
		ID: e.id(), Card: value.Get("qtag_card").Str, Button: int(button.Int()), User: channelbase.UserID(e.body.Get("operator.open_id").Str),
	}
	return click, channelbase.Language(value.Get("language").Str), click.Card != "" && button.Exists()
}

func toast(kind, words string) Ack {
	ack := ackTaken()
	ack.Data = string(adapterkit.Encode(map[string]map[string]string{"toast": {"type": kind, "content": words}}))
	return ack
}
