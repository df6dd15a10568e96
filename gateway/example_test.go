package gateway_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"qtag/dingtalk/dingtalktest"
	"qtag/gateway"
	"qtag/gateway/admin"
	"qtag/gateway/settings"
)

// A gateway runs against a fake DingTalk, and an operator asks why a group got no answer.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	platform := must(dingtalktest.Start(dingtalktest.Config{}))
	defer platform.Close()
	state := must(os.MkdirTemp("", "qtag"))
	defer os.RemoveAll(state)

	file := must(settings.Parse("settings.json", []byte(`{
		"agent": {"command": ["no-agent-is-needed-here"]},
		"channels": {"eng": {
			"type": "dingtalk", "clientId": "$ID", "clientSecret": "$SECRET", "apiHost": "$HOST", "oapiHost": "$HOST",
			"groupPolicy": "allowlist",
		}},
	}`), []string{"ID=" + platform.ClientID, "SECRET=" + platform.ClientSecret, "HOST=" + platform.APIHost, "HOME=" + state}))
	g := must(gateway.New(ctx, gateway.Config{Settings: file, StateDir: state, Logger: slog.New(slog.DiscardHandler)}))
	ended := make(chan error)
	go func() { ended <- g.Run(ctx) }()

	if err := platform.WaitConnected(ctx, 1); err != nil {
		panic(err)
	}
	said := must(platform.Say(dingtalktest.Message{Group: "cidOps", Text: "anyone there?"}))
	must(platform.WaitAck(ctx, said.Frame))

	connection := must(gateway.Connect(ctx, state))
	defer connection.Close()
	why := must(admin.Explain.Call(ctx, connection.Client, admin.Question{About: "cidOps"}))
	fmt.Println(why.Turns[0].State+":", why.Turns[0].Meaning)

	stop()
	fmt.Println(<-ended)
	// Output:
	// refused: the group's id is not a key of groups
	// <nil>
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
