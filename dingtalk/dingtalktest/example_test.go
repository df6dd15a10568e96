package dingtalktest_test

import (
	"context"
	"fmt"
	"log"

	"qtag/channelbase"
	"qtag/dingtalk"
	"qtag/dingtalk/dingtalktest"
)

func ExamplePlatform_Cards() {
	platform, err := dingtalktest.Start(dingtalktest.Config{InMemory: true})
	if err != nil {
		log.Fatal(err)
	}
	defer platform.Close()
	platform.AddGroup("ops")

	adapter, err := dingtalk.New(dingtalk.Config{
		ClientID: platform.ClientID, ClientSecret: platform.ClientSecret,
		APIHost: platform.APIHost, OAPIHost: platform.OAPIHost, HTTPClient: platform.HTTPClient,
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	_, err = adapter.PostCard(context.Background(),
		channelbase.Outgoing{Key: "deploy", Chat: channelbase.Chat{ID: "ops", Kind: channelbase.ChatGroup}},
		channelbase.Card{
			Kind: channelbase.CardQuestion, State: channelbase.CardLive, Text: "Deploy now?",
			Buttons: []channelbase.CardButton{{Label: "Allow"}, {Label: "Deny"}},
		})
	for _, card := range platform.Cards("ops") {
		fmt.Println(card.Text, card.Buttons, err)
	}
	// Output: Deploy now? [Allow Deny] <nil>
}
