package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"qtag/dingtalk"
)

// listen stands in for the Stream client that the bot already had, such as
// DingTalk's SDK. It is the least that works: it sends no pings of its own.
func (b *bot) listen(ctx context.Context) error {
	for {
		err := b.connection(ctx)
		if errors.Is(err, dingtalk.ErrCredentials) {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
			slog.Warn("redialling DingTalk", "error", err)
		}
	}
}

func (b *bot) connection(ctx context.Context) error {
	socket, err := b.dial(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = socket.CloseNow() }()
	socket.SetReadLimit(4 << 20)
	for {
		var frame struct {
			Type, Data string
			Headers    struct{ Topic, MessageID string }
		}
		if err := wsjson.Read(ctx, socket, &frame); err != nil {
			return err
		}
		ack := dingtalk.Ack{Code: http.StatusOK, Message: "OK", Data: frame.Data} // a ping wants its data back
		switch {
		case frame.Type == "CALLBACK":
			if ack, err = b.onCallback(ctx, frame.Headers.Topic, frame.Data); err != nil {
				slog.Error("cannot handle a callback", "error", err)
			}
		case frame.Headers.Topic == "disconnect":
			return errors.New("DingTalk recalled the socket")
		}
		if err := socket.Write(ctx, websocket.MessageText, ack.Frame(frame.Headers.MessageID)); err != nil {
			return err
		}
	}
}

func (b *bot) dial(ctx context.Context) (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	body, err := json.Marshal(map[string]any{
		"clientId": b.app.ClientID, "clientSecret": b.app.ClientSecret,
		"subscriptions": []map[string]string{{"type": "CALLBACK", "topic": dingtalk.TopicMessages}, {"type": "CALLBACK", "topic": dingtalk.TopicClicks}},
	})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, b.app.APIHost+"/v1.0/gateway/connections/open", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	client := cmp.Or(b.app.HTTPClient, http.DefaultClient)
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusUnauthorized {
		return nil, dingtalk.ErrCredentials
	}
	var open struct{ Endpoint, Ticket string }
	if err := json.NewDecoder(response.Body).Decode(&open); err != nil || open.Ticket == "" {
		return nil, fmt.Errorf("DingTalk gave no ticket: %s", response.Status)
	}
	//nolint:bodyclose // Dial closes the response itself.
	socket, _, err := websocket.Dial(ctx, open.Endpoint+"?ticket="+url.QueryEscape(open.Ticket), &websocket.DialOptions{HTTPClient: client})
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // without the ticket
	}
	return socket, err
}
