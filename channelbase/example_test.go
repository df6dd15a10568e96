package channelbase_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"golang.org/x/sync/errgroup"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/router"
	"qtag/store/sqlite"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A channel with a command of the host's own. A real program would pass
// dingtalk.New and acp.New in place of the platform and the agent.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	state := must(os.MkdirTemp("", "qtag"))
	defer os.RemoveAll(state)
	db := must(sqlite.Open(ctx, state))
	defer db.Close()

	platform := channeltest.NewPlatform()
	channel := must(channelbase.New(ctx, channelbase.Config{
		Name: "team", Adapter: platform, Bridge: channeltest.NewAgent(channeltest.Echo), Store: db, StateDir: state,
		Scope:  router.ScopeThread,
		Policy: channelbase.Rules{GroupPolicy: channelbase.AdmitOpen, SenderPolicy: channelbase.AdmitOpen},
		Features: []channelbase.Feature{channelbase.Hooks{Commands: []channelbase.Command{{
			Name: "oncall", Help: channelbase.Text{EN: "who is on call", ZH: "查看值班人"},
			Run: func(ctx context.Context, call *channelbase.Invocation) error {
				return call.Reply(ctx, channelbase.Verbatim("Bob is on call."))
			},
		}}}},
	}))
	var running errgroup.Group
	running.Go(func() error { return channel.Run(ctx) })

	group := channeltest.Group("cid1")
	for _, text := range []string{"is the build green?", "/oncall"} {
		message := channelbase.Inbound{Chat: group, Sender: channelbase.Member{ID: "u1", Name: "Alice"}, Text: text, Addressed: true}
		if err := platform.Deliver(ctx, message); err != nil {
			fmt.Println(err)
		}
		fmt.Println(must(platform.Next(ctx, group.ID)).Text)
	}
	stop()
	fmt.Println(running.Wait())
	// Output:
	// [Alice] (id: u1) is the build green?
	// Bob is on call.
	// <nil>
}
