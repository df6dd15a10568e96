package channeltest_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"sync"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/store/sqlite"
)

// An adapter for a third platform, in a real channel. It also passes [Conform].
func Example_thirdAdapter() {
	adapter, platform := startAviary()
	defer platform.Close()
	ctx, stop := context.WithCancel(context.Background())
	state, err := os.MkdirTemp("", "qtag")
	check(err)
	defer os.RemoveAll(state)
	db, err := sqlite.Open(ctx, state)
	check(err)
	defer db.Close()

	channel, err := channelbase.New(ctx, channelbase.Config{
		Name: "parrot", Adapter: adapter, Store: db, StateDir: state, Logger: slog.New(slog.DiscardHandler),
		Policy: channelbase.Rules{GroupPolicy: channelbase.AdmitOpen, SenderPolicy: channelbase.AdmitOpen},
		Bridge: channeltest.NewAgent(func(_ context.Context, turn *channeltest.Turn) error {
			turn.Text("All green.")
			return nil
		}),
	})
	check(err)
	var running sync.WaitGroup
	running.Go(func() { check(channel.Run(ctx)) })

	check(platform.Say(channelbase.Inbound{ID: "1", Chat: channeltest.Group("ops"), Sender: channelbase.Member{ID: "alice"}, Text: "How is the deploy?"}))
	fmt.Println(<-platform.posted)
	stop()
	running.Wait()
	// Output: All green.
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
