package toolserver_test

import (
	"context"
	"fmt"
	"log"

	"qtag/channelbase"
	"qtag/toolserver"
)

func Example() {
	type input struct {
		Service string `json:"service" jsonschema:"The service to deploy"`
	}
	// It is not marked Harmless, so each call needs approval.
	deploy := channelbase.NewTool("deploy", "Deploy a service to production.",
		func(_ context.Context, turn *channelbase.RunningTurn, in input) (string, error) {
			return fmt.Sprintf("%s is deploying, as %s asked.", in.Service, turn.Requester().Name), nil
		})

	server, err := toolserver.New(toolserver.Config{})
	if err != nil {
		log.Panic(err)
	}
	// Call server.Run beside the Run of the channel that gets this config.
	config := channelbase.Config{Features: []channelbase.Feature{server, channelbase.Hooks{Tools: []channelbase.Tool{deploy}}}}
	fmt.Println(len(config.Features), "features;", deploy.Name, "takes", string(deploy.Schema))
	// Output:
	// 2 features; deploy takes {"type":"object","properties":{"service":{"type":"string","description":"The service to deploy"}},"required":["service"],"additionalProperties":false}
}
