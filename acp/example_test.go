package acp_test

import (
	"context"
	"fmt"
	"os"

	"qtag/acp"
	"qtag/acp/acptest"
	"qtag/channelbase"
)

// A channel normally makes these calls. For Qwen Code, set Dir instead of Serve.
func Example() {
	agent := &acptest.Agent{Script: func(t *acptest.Turn) {
		t.Use(acptest.Shell("go test ./..."))
		t.Say("All ", "green.")
	}}
	bridge, err := acp.New(acp.Config{Serve: agent.Serve})
	if err != nil {
		panic(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- bridge.Run(ctx) }()

	session, err := bridge.Open(ctx, channelbase.SessionSpec{Cwd: os.TempDir()})
	if err != nil {
		panic(err)
	}
	events := allowing() // a channelbase.TurnEvents
	result, err := bridge.Prompt(ctx, session, channelbase.Prompt{Text: "Run the tests."}, events)
	fmt.Println(events.requests[0].Call.Command)
	fmt.Println(events.text, result.Stop, err)
	stop()
	<-done
	// Output:
	// go test ./...
	// All green. end_turn <nil>
}
