package dingtalk

import (
	"cmp"
	"strconv"
	"strings"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
	commonmark "qtag/internal/markdown"
)

// The templates that DingTalk shares with every app, and what they call things.
const (
	sharedAnswerTemplate   = "675cde2f-f526-40cb-b828-f5b2b57b8b77.schema"
	sharedQuestionTemplate = "c2a6355b-9724-4f7e-9653-d33fcb3311bb.schema"

	streamKey   = "content"
	stopAction  = "btn_stop"
	choiceField = "choice"

	flowTyping, flowFinished = "2", "3"
)

// cardData fills a template's variables. A list or an object goes as its JSON.
type cardData struct {
	Params map[string]string `json:"cardParamMap"`
}

func (a *Adapter) dataOf(track string, card channelbase.Card) cardData {
	card.Text = a.fitCard(card.Text)
	if card.Kind == channelbase.CardQuestion {
		return questionData(track, card)
	}
	return answerData(card)
}

// underStatus puts the status first, where an open code fence cannot take it in.
func underStatus(card channelbase.Card) string {
	if strings.TrimSpace(card.Status) == "" {
		return card.Text
	}
	return strings.TrimSpace("> " + commonmark.Escape(card.Status) + "\n\n" + card.Text)
}

func answerData(card channelbase.Card) cardData {
	const nothingYet = "…" // DingTalk refuses an empty frame.
	if card.State == channelbase.CardLive {
		// The status rides in the stream: its own variable would double a frame's calls.
		stoppable := strconv.FormatBool(len(card.Buttons) > 0)
		return cardData{map[string]string{
			streamKey: cmp.Or(underStatus(card), nothingYet), "flowStatus": flowTyping, "hasAction": stoppable, "stop_action": stoppable,
		}}
	}
	type block struct {
		Type     int    `json:"type"`
		Markdown string `json:"markdown"`
	}
	text := cmp.Or(card.Text, nothingYet)
	return cardData{map[string]string{
		streamKey: text, "blockList": string(adapterkit.Encode([]block{{Markdown: text}})), "copy_content": text,
		"statusLine": card.Status, "flowStatus": flowFinished, "hasAction": "false", "stop_action": "false",
	}}
}

// questionData offers the buttons as the choices of a form, which is all that
// the shared template has.
func questionData(track string, card channelbase.Card) cardData {
	say := func(en, zh string) string { return channelbase.Text{EN: en, ZH: zh}.In(card.Language) }
	params := map[string]string{
		"question_id": track, "question_title": say("Your decision", "请确认"), "question_desc": underStatus(card),
		"card_status": "submitted", "form_btn_text": say("Closed", "已结束"),
	}
	if card.State == channelbase.CardFailed {
		params["card_status"] = "expired"
	}
	if card.State != channelbase.CardLive {
		return cardData{params}
	}

	type option struct {
		Value string `json:"value"`
		Text  string `json:"text"`
	}
	type field struct {
		Name     string   `json:"name"`
		Label    string   `json:"label"`
		Type     string   `json:"type"`
		Required bool     `json:"required"`
		Options  []option `json:"options"`
	}
	choice := field{Name: choiceField, Label: say("Choose one", "请选择"), Type: "CHECKBOX_GROUP", Required: true}
	for i, button := range card.Buttons {
		choice.Options = append(choice.Options, option{strconv.Itoa(i), button.Label})
	}
	params["form"] = string(adapterkit.Encode(map[string][]field{"fields": {choice}}))
	params["card_status"], params["form_btn_text"] = "pending", say("Submit", "提交")
	params["selected_text"], params["selected_values"] = "", "[]"
	return cardData{params}
}
