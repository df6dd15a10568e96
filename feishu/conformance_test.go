package feishu_test

import (
	"log/slog"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/feishu"
	"qtag/feishu/feishutest"
)

func TestConformance(t *testing.T) {
	channeltest.Conform(t, func(t *testing.T) (channelbase.Adapter, channeltest.Fake) {
		p, err := feishutest.Start(feishutest.Config{InMemory: true})
		require.NoError(t, err)
		t.Cleanup(p.Close)
		adapter, err := feishu.New(feishu.Config{
			ClientID: p.ClientID, ClientSecret: p.ClientSecret, APIHost: p.APIHost, HTTPClient: p.HTTPClient,
			Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
		})
		require.NoError(t, err)
		return adapter, farSide{p}
	})
}

type farSide struct{ p *feishutest.Platform }

func (f farSide) Join(chat channelbase.Chat) channelbase.Chat {
	if chat.IsGroup() {
		chat.ID = "oc_" + chat.ID
		f.p.AddGroup(string(chat.ID))
	} else {
		said, _ := f.p.Callback(feishutest.Message{Sender: string(chat.Peer), Text: "never delivered"}) // It opens the chat.
		chat.ID = channelbase.ChatID(said.Chat)
	}
	return chat
}

func (f farSide) Say(m channelbase.Inbound) error { return f.say(m) }

func (f farSide) Share(m channelbase.Inbound, name string, content []byte) error {
	return f.say(m, feishutest.File{Name: name, Data: content})
}

func (f farSide) say(m channelbase.Inbound, files ...feishutest.File) error {
	said := feishutest.Message{ID: string(m.ID), Sender: string(m.Sender.ID), Nick: m.Sender.Name, Text: m.Text, Files: files}
	if m.Chat.IsGroup() {
		said.Group = string(m.Chat.ID)
	}
	_, err := f.p.Say(said)
	return err
}

func (f farSide) Acked(id channelbase.MessageID) bool {
	return slices.ContainsFunc(feishutest.Seen[feishutest.Ack](f.p), func(ack feishutest.Ack) bool {
		return ack.Message == string(id) && ack.Code == http.StatusOK && ack.Took <= 3*time.Second
	})
}

func (f farSide) Shown(chat channelbase.ChatID) (shown []channeltest.Shown) {
	for _, post := range f.p.Posts(string(chat)) {
		shown = append(shown, channeltest.Shown{
			Text: post.Text + "\n" + post.Status, Mentions: post.AtAll || len(post.Mentions) > 0, Buttons: len(post.Buttons), File: post.File.Data,
		})
	}
	return shown
}

func (f farSide) Disconnect() { f.p.DropSockets() }

func (f farSide) Fail(failure channeltest.Failure) {
	fault := map[channeltest.Failure]feishutest.Fault{
		channeltest.Throttled:   {Code: 99991400},
		channeltest.Unavailable: {Status: http.StatusServiceUnavailable},
		channeltest.Refused:     {Code: 230028, Lasting: true},
		channeltest.ReplyLost:   {TakesEffect: true},
	}[failure]
	fault.Body = f.p.ClientSecret
	f.p.Fail(fault)
}

func (f farSide) Reacted(id channelbase.MessageID) (marked bool) {
	for _, reaction := range feishutest.Seen[feishutest.Reaction](f.p) {
		if reaction.Message == string(id) {
			marked = !reaction.Removed
		}
	}
	return marked
}

func (f farSide) Click(chat channelbase.ChatID, button int, user channelbase.UserID) error {
	posts := f.p.Posts(string(chat))
	card := posts[len(posts)-1]
	_, err := f.p.Click(feishutest.Click{Card: card.ID, Button: card.Buttons[button], User: string(user)})
	return err
}
