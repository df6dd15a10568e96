// Command chatops is a DingTalk bot that had a socket, commands and alerts of its
// own, and has gained an agent. docs/embedding.md walks through it.
//
// It needs qwen on PATH, and two programs in the working directory:
// "./deploy SERVICE VERSION", and "./healthcheck", which fails when something is wrong.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"qtag/channelbase"
	"qtag/dingtalk"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	if err := start(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "chatops:", err)
		os.Exit(1)
	}
}

func start(ctx context.Context) error {
	var missing error
	need := func(name string) string {
		value := strings.TrimSpace(os.Getenv(name))
		if value == "" {
			missing = errors.Join(missing, fmt.Errorf("%s is not set", name))
		}
		return value
	}
	b := &bot{
		app:      dingtalk.Config{ClientID: need("DINGTALK_CLIENT_ID"), ClientSecret: need("DINGTALK_CLIENT_SECRET"), APIHost: "https://api.dingtalk.com"},
		stateDir: need("CHATOPS_STATE"),
		group:    channelbase.ChatID(need("CHATOPS_GROUP")),
		onCall:   channelbase.UserID(need("CHATOPS_ON_CALL")),
		deploy:   func(ctx context.Context, r release) error { return execute(ctx, "./deploy", r.Service, r.Version) },
		check:    func(ctx context.Context) error { return execute(ctx, "./healthcheck") },
	}
	if missing != nil {
		return missing
	}
	return b.run(ctx)
}

func execute(ctx context.Context, program string, args ...string) error {
	const kept = 4096
	if output, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output[max(0, len(output)-kept):])
	}
	return nil
}
