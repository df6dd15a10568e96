package dingtalktest

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// Click is a member's press of a button. Anyone who sees a card can press one.
type Click struct {
	// Card is a [Card.ID], and Button an index into its [Card.Buttons].
	Card   string
	Button int
	// Sender is a staff id. Empty means "alice".
	Sender string
}

// Clicked is a click that was made. DingTalk waits two seconds for the [Ack] of
// its frame, and never delivers it again.
type Clicked struct {
	Click
	Chat, Frame string
}

// Click delivers a click as [Platform.Say] does a message. It fails if the card
// shows no such button.
func (p *Platform) Click(click Click) (Clicked, error) {
	clicked, data, err := p.ClickCallback(click)
	if err != nil {
		return clicked, err
	}
	p.locked(func() { clicked.Frame = p.newID("frame") })
	p.journal.Add(clicked)
	return clicked, p.deliver(delivery{topic: topicClicks, frame: clicked.Frame, data: data})
}

// ClickCallback returns the data that Click would deliver, for a host that has
// its own socket.
func (p *Platform) ClickCallback(click Click) (clicked Clicked, data string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	click.Sender = cmp.Or(click.Sender, "alice")
	card := p.cards[click.Card]
	if card == nil || card.chat == "" || !card.callsBack || click.Button < 0 || click.Button >= len(card.shown(p.clock.Now()).Buttons) {
		return clicked, "", fmt.Errorf("dingtalktest: card %q has no button %d that calls back", click.Card, click.Button)
	}
	action := object{"actionIds": []string{"btn_stop"}, "params": object{}}
	if card.question {
		field := gjson.Get(card.params["form"], "fields.0.name").Str
		action = object{
			"actionIds": []string{card.params["question_id"]},
			"params":    object{"form": object{field: card.options()[click.Button].Get("value").Value()}},
		}
	}
	spaceType, spaceID, _ := strings.Cut(strings.TrimPrefix(card.space, "dtv1.card//"), ".")
	return Clicked{Click: click, Chat: card.chat}, success(object{
		"type": "actionCallback", "outTrackId": card.id, "corpId": "dingcorp", "userId": click.Sender, "userIdType": 1,
		"spaceType": spaceType, "spaceId": spaceID, "content": success(object{"cardPrivateData": action}).body,
	}).body, nil
}
