package dingtalktest

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// The shared card templates that the platform knows.
const (
	AnswerTemplate   = "675cde2f-f526-40cb-b828-f5b2b57b8b77.schema"
	QuestionTemplate = "c2a6355b-9724-4f7e-9653-d33fcb3311bb.schema"
)

// Card is all that a card shows. There is one such event when it is posted, and
// another, with the same ID, each time it changes.
type Card struct {
	// ID is its outTrackId.
	ID, Chat string
	// Question tells a form from a streamed answer.
	Question bool
	// Live says that it is still typing, or still asking. Failed says that it
	// ended in an error, or expired.
	Live, Failed bool
	// Title and Status are plain text. Text is markdown, with <br> for a line break.
	Title, Text, Status string
	// Buttons are the labels of what [Platform.Click] can press.
	Buttons []string
	// Mentions are the members who were notified when it was posted.
	Mentions []string
	At       time.Time
}

type card struct {
	id, chat, space     string
	question, callsBack bool
	finalised, failed   bool
	mentions            []string
	params              map[string]string
	guids               map[string]bool
}

func (c *card) options() []gjson.Result {
	return gjson.Get(c.params["form"], "fields.0.options").Array()
}

func (c *card) shown(now time.Time) Card {
	shown := Card{ID: c.id, Chat: c.chat, Question: c.question, Failed: c.failed, Mentions: c.mentions, At: now}
	if c.question {
		shown.Title, shown.Text = c.params["question_title"], c.params["question_desc"]
		shown.Live, shown.Failed = c.params["card_status"] == "pending", c.params["card_status"] == "expired"
		if !shown.Live {
			shown.Status = c.params["form_btn_text"]
			return shown
		}
		for _, option := range c.options() {
			shown.Buttons = append(shown.Buttons, option.Get("text").Str)
		}
		return shown
	}
	finished := c.params["flowStatus"] == "3"
	shown.Live, shown.Text, shown.Status = !finished || (len(c.guids) > 0 && !c.finalised), c.params["content"], c.params["statusLine"]
	if finished {
		shown.Text = gjson.Get(c.params["blockList"], "0.markdown").Str
	}
	if c.params["hasAction"] == "true" {
		shown.Buttons = []string{"Stop"}
	}
	return shown
}

// Cards lists a chat's cards as they are now, oldest first.
func (p *Platform) Cards(chat string) (cards []Card) {
	for _, card := range Seen[Card](p) {
		if i := slices.IndexFunc(cards, func(c Card) bool { return c.ID == card.ID }); i >= 0 {
			cards[i] = card
		} else if card.Chat == chat {
			cards = append(cards, card)
		}
	}
	return cards
}

func (p *Platform) fitsCard(value string) bool {
	return utf8.RuneCountInString(value) <= cmp.Or(p.config.MaxCardValue, 20000)
}

func (p *Platform) paramsOf(c call) (params map[string]string, ok bool) {
	params, given := map[string]string{}, c.body.Get("cardData.cardParamMap")
	for key, value := range given.ForEach {
		if value.Type != gjson.String || !p.fitsCard(value.Str) {
			return nil, false
		}
		params[key.Str] = value.Str
	}
	return params, given.IsObject()
}

func (p *Platform) createCard(c call) reply {
	params, valid := p.paramsOf(c)
	template := c.body.Get("cardTemplateId").Str
	made := &card{
		id: c.body.Get("outTrackId").Str, space: c.body.Get("openSpaceId").Str, params: params, guids: map[string]bool{},
		question: template == QuestionTemplate, callsBack: c.body.Get("callbackType").Str == "STREAM",
	}
	group, toGroup := strings.CutPrefix(made.space, "dtv1.card//IM_GROUP.")
	member, toMember := strings.CutPrefix(made.space, "dtv1.card//IM_ROBOT.")
	switch {
	case made.id == "":
		return apiError(http.StatusBadRequest, "param.outTrackIdEmpty")
	case template != AnswerTemplate && !made.question:
		return apiError(http.StatusBadRequest, "param.templateNotExist")
	case !toGroup && !toMember:
		return apiError(http.StatusBadRequest, "param.openSpaceIdInvalid")
	case !valid:
		return apiError(http.StatusBadRequest, "param.cardData")
	case p.cards[made.id] != nil:
		return apiError(http.StatusBadRequest, "param.cardAlreadyExist")
	}
	p.cards[made.id] = made

	switch model := c.body.Get("imGroupOpenDeliverModel"); {
	case toGroup && p.groups[group] && c.body.Get("imGroupOpenSpaceModel").IsObject() && model.Get("robotCode").Str == p.ClientID:
		made.chat, made.mentions = group, slices.Sorted(maps.Keys(model.Get("atUserIds").Map()))
	case toMember && p.members[member] && c.body.Get("imRobotOpenSpaceModel").IsObject() &&
		c.body.Get("imRobotOpenDeliverModel.spaceType").Str == "IM_ROBOT":
		made.chat = DirectChat(member)
	}
	result, refusal := object{"success": true}, ""
	if made.chat == "" { // The card exists all the same, and can be updated unseen.
		result, refusal = object{"success": false, "errorMsg": "the space cannot be reached"}, "deliverResults"
	}
	p.show(made)
	answer := success(object{"success": true, "result": object{"outTrackId": made.id, "deliverResults": []object{result}}})
	answer.refusal = refusal
	return answer
}

func (p *Platform) show(c *card) reply {
	if c.chat != "" {
		p.journal.Add(c.shown(p.clock.Now()))
	}
	return success(object{"success": true, "result": true})
}

func (p *Platform) updateCard(c call) reply {
	params, valid := p.paramsOf(c)
	card := p.cards[c.body.Get("outTrackId").Str]
	switch {
	case card == nil:
		return apiError(http.StatusBadRequest, "param.cardNotExist")
	case !valid:
		return apiError(http.StatusBadRequest, "param.cardData")
	case !c.body.Get("cardUpdateOptions.updateCardDataByKey").Bool():
		clear(card.params)
	}
	maps.Copy(card.params, params)
	return p.show(card)
}

func (p *Platform) streamCard(c call) reply {
	card := p.cards[c.body.Get("outTrackId").Str]
	guid, key, content := c.body.Get("guid").Str, c.body.Get("key").Str, c.body.Get("content").Str
	var refusal string
	switch {
	case card == nil:
		refusal = "outTrackId"
	case key == "":
		refusal = "keyEmpty"
	case guid == "":
		refusal = "guidEmpty"
	case content == "":
		refusal = "contentEmpty"
	case !p.fitsCard(content):
		refusal = "content"
	case !c.body.Get("isFull").Bool():
		refusal = "isFull"
	case card.guids[guid] || card.finalised:
		return success(object{"success": true, "result": true})
	default:
		card.guids[guid], card.params[key] = true, content
		card.finalised, card.failed = c.body.Get("isFinalize").Bool(), c.body.Get("isError").Bool()
		return p.show(card)
	}
	return apiError(http.StatusBadRequest, "param.stream."+refusal)
}
