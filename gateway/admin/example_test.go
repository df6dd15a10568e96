package admin_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net/http/httptest"
	"os"

	"qtag/gateway"
	"qtag/gateway/admin"
	"qtag/gateway/settings"
)

// An operator pauses a channel. The gateway is never run: operations need only its store.
func Example() {
	ctx := context.Background()
	state := must(os.MkdirTemp("", "qtag"))
	defer os.RemoveAll(state)
	file := must(settings.Parse("settings.json", []byte(`{
		"channels": {"eng": {"type": "dingtalk", "clientId": "an-app", "clientSecret": "its-secret"}},
	}`), []string{"HOME=" + state}))
	g := must(gateway.New(ctx, gateway.Config{Settings: file, StateDir: state, Logger: slog.New(slog.DiscardHandler)}))
	defer g.Close()

	server := httptest.NewServer(g.Handler())
	defer server.Close()
	client := &admin.Client{HTTP: server.Client(), URL: server.URL}

	order := admin.PauseOrder{Actor: admin.Actor{By: "alice"}, Note: "rotating keys"}
	order.Channel = "eng"
	for _, pause := range must(admin.Pause.Call(ctx, client, order)).Pauses {
		fmt.Printf("%s is paused by %s: %s\n", pause.Channel, pause.By.ID, pause.Note)
	}
	// Output: eng is paused by local:alice: rotating keys
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
