package dingtalk_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"qtag/channelbase"
	"qtag/dingtalk"
	"qtag/dingtalk/dingtalktest"
)

// mailbox stands in for a channel, which would store each message.
type mailbox chan channelbase.Inbound

func (m mailbox) HandleInbound(_ context.Context, message channelbase.Inbound) error {
	m <- message
	return nil
}
func (mailbox) CountCall()       {}
func (mailbox) ReportLink(error) {}

func (mailbox) Overhears(channelbase.Chat) (answers, keeps bool) { return false, false }

func (mailbox) HandleClick(context.Context, channelbase.Click) error { return nil }

func (mailbox) HandleRemoval(context.Context, channelbase.ChatID) error { return nil }

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example() {
	platform := must(dingtalktest.Start(dingtalktest.Config{}))
	defer platform.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	adapter := must(dingtalk.New(dingtalk.Config{
		ClientID: platform.ClientID, ClientSecret: platform.ClientSecret,
		APIHost: platform.APIHost, OAPIHost: platform.OAPIHost, // Leave these out for the real DingTalk.
		Logger: slog.New(slog.DiscardHandler),
	}))
	messages := make(mailbox, 1)
	go func() { _ = adapter.Run(ctx, messages) }()
	must(dingtalktest.Wait[dingtalktest.Connected](ctx, platform, nil))

	must(platform.Say(dingtalktest.Message{Group: "cidOps", Nick: "Alice", Text: "deploy status?"}))
	asked := <-messages
	fmt.Println(asked.Sender.Name, "asks:", asked.Text)

	must(adapter.Send(ctx, channelbase.Outgoing{Chat: asked.Chat, ReplyHandle: asked.ReplyHandle, Text: "**Green**, since noon."}))
	fmt.Println("preview:", must(platform.WaitPost(ctx, "cidOps", 1)).Title)
	// Output:
	// Alice asks: deploy status?
	// preview: Green, since noon.
}

// A bot that already has the socket keeps its own command and gives qtag the rest.
func ExampleAdapter_Deliver() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	adapter := must(dingtalk.New(dingtalk.Config{ClientID: "dingapp", ClientSecret: "secret", HostOwnsSocket: true}))
	go func() { _ = adapter.Run(ctx, make(mailbox, 1)) }()

	for _, data := range []string{
		`{"msgId":"m1","conversationId":"cidOps","msgtype":"text","text":{"content":" /deploy"}}`,
		`{"msgId":"m2","conversationId":"cidOps","msgtype":"text","text":{"content":" why did it fail?"}}`,
	} {
		message := must(adapter.Parse(data))
		if message.Text == "/deploy" {
			fmt.Println("the host keeps", message.Text)
			continue
		}
		ack := must(adapter.Deliver(ctx, message))
		fmt.Println("taken:", ack.Taken(), "ack:", ack.Code, ack.Data)
	}
	// Output:
	// the host keeps /deploy
	// taken: true ack: 200 {"response":null}
}
