package channeltest_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"qtag/channelbase"
)

// parrot is an adapter for a made-up platform. A long poll returns the messages
// after a number, and acknowledges those up to it.
type parrot struct {
	client      *http.Client
	host, token string
}

type update struct {
	Number                 int
	ID, Chat, Sender, Text string
	Direct                 bool
}

func (p parrot) Capabilities() channelbase.Capabilities {
	return channelbase.Capabilities{CanColdSend: true, MaxBytes: 4000, Secrets: []string{p.token}}
}

func (p parrot) Run(ctx context.Context, inbox channelbase.Inbox) error {
	for stored := 0; ctx.Err() == nil; {
		var updates []update
		err := p.call(ctx, "/poll", map[string]int{"after": stored}, &updates)
		inbox.ReportLink(err)
		for _, u := range updates {
			if err = inbox.HandleInbound(ctx, u.inbound()); err != nil {
				break // The next poll brings it again.
			}
			stored = u.Number
		}
		if err != nil {
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
		}
	}
	return nil
}

func (u update) inbound() channelbase.Inbound {
	sender := channelbase.Member{ID: channelbase.UserID(u.Sender)}
	chat := channelbase.Chat{ID: channelbase.ChatID(u.Chat), Kind: channelbase.ChatGroup}
	if u.Direct {
		chat.Kind, chat.Peer = channelbase.ChatDirect, sender.ID
	}
	return channelbase.Inbound{ID: channelbase.MessageID(u.ID), Chat: chat, Sender: sender, Text: u.Text, Addressed: true}
}

func (p parrot) Send(ctx context.Context, message channelbase.Outgoing) (id channelbase.MessageID, err error) {
	err = p.call(ctx, "/send", map[string]any{"chat": message.Chat.ID, "text": message.Text, "mentions": false}, &id)
	return id, err
}

func (p parrot) call(ctx context.Context, path string, in, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.host+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+p.token)
	reply, err := p.client.Do(request)
	if err != nil {
		return &channelbase.SendError{Err: err, OutcomeUnknown: true}
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK { // Its body is left out: it may repeat the token.
		return &channelbase.SendError{Err: fmt.Errorf("parrot: %s", reply.Status), Permanent: reply.StatusCode == http.StatusBadRequest}
	}
	return json.NewDecoder(reply.Body).Decode(out)
}
