package feishu_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"qtag/channelbase"
	"qtag/feishu"
	"qtag/feishu/feishutest"
)

// mailbox stands in for a channel, which would store each message.
type mailbox struct {
	channelbase.Inbox
	messages chan channelbase.Inbound
}

func (m mailbox) HandleInbound(_ context.Context, message channelbase.Inbound) error {
	m.messages <- message
	return nil
}
func (mailbox) CountCall()       {}
func (mailbox) ReportLink(error) {}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example() {
	platform := must(feishutest.Start(feishutest.Config{}))
	defer platform.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	adapter := must(feishu.New(feishu.Config{
		ClientID: platform.ClientID, ClientSecret: platform.ClientSecret,
		APIHost: platform.APIHost, // Leave this out for Feishu, or give feishu.Lark.
		Logger:  slog.New(slog.DiscardHandler),
	}))
	inbox := mailbox{messages: make(chan channelbase.Inbound, 1)}
	go func() { _ = adapter.Run(ctx, inbox) }()
	must(feishutest.Wait[feishutest.Connected](ctx, platform, nil))

	must(platform.Say(feishutest.Message{Group: "oc_ops", Text: "deploy status?"}))
	asked := <-inbox.messages
	fmt.Println(asked.Sender.ID, "asks:", asked.Text)

	for range 2 { // The key makes a second attempt harmless.
		must(adapter.Send(ctx, channelbase.Outgoing{Key: "answer-1", Chat: asked.Chat, ReplyTo: asked.ID, Text: "**Green**, since noon."}))
	}
	for _, post := range platform.Posts("oc_ops") {
		fmt.Println("answer:", post.Text)
	}
	// Output:
	// ou_alice asks: deploy status?
	// answer: **Green**, since noon.
}
