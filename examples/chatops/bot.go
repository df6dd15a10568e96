package main

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"qtag/acp"
	"qtag/channelbase"
	"qtag/dingtalk"
)

// bot is the program that was there before qtag.
type bot struct {
	app      dingtalk.Config
	agent    acp.Config
	stateDir string
	group    channelbase.ChatID
	onCall   channelbase.UserID
	deploy   func(context.Context, release) error
	check    func(context.Context) error

	lastRelease atomic.Pointer[release]
	adapter     *dingtalk.Adapter
	channel     *channelbase.ChannelBase
}

type release struct {
	Service string `json:"service" jsonschema:"the service to deploy, such as api"`
	Version string `json:"version" jsonschema:"a released version, such as v1.4.2"`
}

// onCallback keeps the bot's own commands, and hands all else to qtag.
func (b *bot) onCallback(ctx context.Context, topic, data string) (dingtalk.Ack, error) {
	if topic == dingtalk.TopicMessages {
		// qtag's gates do not guard these commands, so the bot checks the group itself.
		if message, err := b.adapter.Parse(data); err == nil && message.Chat.ID == b.group {
			if text, ours := b.command(message.Text); ours {
				_, err := b.adapter.Send(ctx, channelbase.Outgoing{Chat: message.Chat, ReplyHandle: message.ReplyHandle, Text: text})
				return dingtalk.Ack{Code: 200, Message: "OK", Data: "{}"}, err
			}
		}
	}
	return b.adapter.HandleCallback(ctx, topic, data)
}

func (b *bot) command(text string) (reply string, ours bool) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "/oncall":
		return fmt.Sprintf("On call: `%s`", b.onCall), true
	case "/status":
		if last := b.lastRelease.Load(); last != nil {
			return fmt.Sprintf("Last deployed: `%s %s`", last.Service, last.Version), true
		}
		return "Nothing has been deployed since I started.", true
	}
	return "", false
}

// monitor raises one alert for each outage.
func (b *bot) monitor(ctx context.Context) error {
	const interval = time.Minute
	var since time.Time
	for ticks := time.Tick(interval); ; {
		checking, cancel := context.WithTimeout(ctx, interval)
		problem := b.check(checking)
		cancel()
		switch {
		case problem == nil || ctx.Err() != nil:
			since = time.Time{}
		case since.IsZero():
			since = time.Now()
			fallthrough
		default: // Raising it again is harmless, and makes up for an attempt that failed.
			if err := b.alert(ctx, since, problem); err != nil {
				slog.Error("cannot raise an alert", "problem", problem, "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
	}
}
