package dingtalk_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/dingtalk"
	"qtag/dingtalk/dingtalktest"
)

func TestConformance(t *testing.T) {
	for name, option := range map[string]func(*dingtalk.Config){
		"defaults":    func(*dingtalk.Config) {},
		"flat tables": flatTables,
	} {
		t.Run(name, func(t *testing.T) {
			channeltest.Conform(t, func(t *testing.T) (channelbase.Adapter, channeltest.Fake) {
				w := newWorld(t, dingtalktest.Config{InMemory: true}, option)
				return w.adapter, farSide{w.Platform}
			})
		})
	}
}

func flatTables(c *dingtalk.Config) { c.FlattenTables = true }

type farSide struct{ p *dingtalktest.Platform }

func (f farSide) Join(chat channelbase.Chat) channelbase.Chat {
	if chat.IsGroup() {
		f.p.AddGroup(string(chat.ID))
	} else {
		f.p.AddMember(string(chat.Peer))
		chat.ID = channelbase.ChatID(dingtalktest.DirectChat(string(chat.Peer)))
	}
	return chat
}

func (f farSide) Say(m channelbase.Inbound) error { return f.say(m, nil) }

func (f farSide) Share(m channelbase.Inbound, name string, content []byte) error {
	return f.say(m, &dingtalktest.File{Name: name, Content: content})
}

func (f farSide) say(m channelbase.Inbound, file *dingtalktest.File) error {
	said := message{ID: string(m.ID), Sender: string(m.Sender.ID), Nick: m.Sender.Name, Text: m.Text, File: file}
	if m.Chat.IsGroup() {
		said.Group = string(m.Chat.ID)
	}
	_, err := f.p.Say(said)
	return err
}

func (f farSide) Acked(id channelbase.MessageID) bool {
	return slices.ContainsFunc(dingtalktest.Seen[dingtalktest.Ack](f.p), func(ack dingtalktest.Ack) bool {
		return ack.Message == string(id) && ack.Code == http.StatusOK
	})
}

func (f farSide) Shown(chat channelbase.ChatID) (shown []channeltest.Shown) {
	for _, post := range dingtalktest.Seen[dingtalktest.Post](f.p) {
		if post.Chat != string(chat) {
			continue
		}
		shown = append(shown, channeltest.Shown{Text: post.Text, Mentions: post.AtAll || len(post.Mentions) > 0})
		if post.File != nil {
			shown[len(shown)-1].File = post.File.Content
		}
	}
	for _, card := range f.p.Cards(string(chat)) { // No check mixes cards with posts.
		shown = append(shown, channeltest.Shown{Text: card.Text + "\n" + card.Status, Mentions: len(card.Mentions) > 0, Buttons: len(card.Buttons)})
	}
	return shown
}

func (f farSide) Disconnect() { f.p.DropSockets() }

func (f farSide) Fail(failure channeltest.Failure) {
	refusal := func(code int) string { return fmt.Sprintf(`{"errcode":%d,"errmsg":%q}`, code, f.p.ClientSecret) }
	f.p.Fail(map[channeltest.Failure]fault{
		channeltest.Throttled:   {Status: http.StatusOK, Body: refusal(90018)},
		channeltest.Unavailable: {Status: http.StatusServiceUnavailable, Body: refusal(-1)},
		channeltest.Refused:     {Status: http.StatusOK, Body: refusal(430101)},
		channeltest.ReplyLost:   {TakesEffect: true},
	}[failure])
}

func (f farSide) Reacted(id channelbase.MessageID) (marked bool) {
	for _, reaction := range dingtalktest.Seen[dingtalktest.Reaction](f.p) {
		if reaction.Message == string(id) {
			marked = !reaction.Removed
		}
	}
	return marked
}

func (f farSide) Click(chat channelbase.ChatID, button int, user channelbase.UserID) error {
	cards := f.p.Cards(string(chat))
	_, err := f.p.Click(dingtalktest.Click{Card: cards[len(cards)-1].ID, Button: button, Sender: string(user)})
	return err
}
