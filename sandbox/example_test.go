package sandbox_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"

	"qtag/acp"
	"qtag/channelbase"
	"qtag/dingtalk"
	"qtag/router"
	"qtag/sandbox"
	"qtag/store/sqlite"
)

func Example() {
	config := sandbox.Config{Input: strings.NewReader("Alice: who\nBob: who\n"), Output: os.Stdout, Practice: true}
	if err := sandbox.Run(context.Background(), config, smallestBot); err != nil {
		fmt.Println(err)
	}
	// Output:
	// You are Alice. This group shares one session, and in it I have heard from: Alice.
	// You are Bob. This group shares one session, and in it I have heard from: Alice, Bob.
}

func smallestBot(ctx context.Context, box sandbox.Setup) error {
	db, err := sqlite.Open(ctx, box.Channel.StateDir)
	if err != nil {
		return err
	}
	defer db.Close()
	adapter, adapterErr := dingtalk.New(box.DingTalk)
	bridge, bridgeErr := acp.New(box.Agent)
	if err := errors.Join(adapterErr, bridgeErr); err != nil {
		return err
	}
	config := box.Channel
	config.Name, config.Adapter, config.Bridge, config.Store, config.Scope = "demo", adapter, bridge, db, router.ScopeThread
	config.Policy = channelbase.Rules{GroupPolicy: channelbase.AdmitOpen, SenderPolicy: channelbase.AdmitOpen}
	channel, err := channelbase.New(ctx, config)
	if err != nil {
		return err
	}
	running, ctx := errgroup.WithContext(ctx)
	agentCtx, stopAgent := context.WithCancel(context.WithoutCancel(ctx))
	running.Go(func() error { return bridge.Run(agentCtx) })
	running.Go(func() error { defer stopAgent(); return channel.Run(ctx) })
	return running.Wait()
}
