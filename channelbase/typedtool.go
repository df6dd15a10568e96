package channelbase

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"
)

// NewTool makes a [Tool] of a function whose input is a struct. The struct is
// the schema: json tags name its fields, those without omitempty are required,
// and jsonschema tags describe them. Input that does not fit never reaches run.
//
// The tool needs approval until it is marked Harmless. NewTool panics if In
// cannot be written as JSON.
func NewTool[In any](name, description string, run func(ctx context.Context, turn *RunningTurn, input In) (string, error)) Tool {
	encoded, resolved, err := schemaOf[In]()
	if err != nil {
		panic(fmt.Sprintf("channelbase: the input of tool %s: %v", name, err))
	}
	return Tool{Name: name, Description: description, Schema: encoded, Run: func(ctx context.Context, turn *RunningTurn, raw json.RawMessage) (string, error) {
		var input In
		if err := decodeInput(resolved, raw, &input); err != nil {
			return "", fmt.Errorf("bad input: %w", err)
		}
		return run(ctx, turn, input)
	}}
}

func schemaOf[In any]() (json.RawMessage, *jsonschema.Resolved, error) {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		return nil, nil, err
	}
	if schema.Type != "object" {
		return nil, nil, fmt.Errorf("%T is not a struct", *new(In))
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return nil, nil, err
	}
	encoded, err := json.Marshal(schema)
	return encoded, resolved, err
}

func decodeInput[In any](schema *jsonschema.Resolved, raw json.RawMessage, input *In) error {
	if len(raw) == 0 || string(raw) == "null" {
		raw = json.RawMessage("{}")
	}
	var fields map[string]any
	if err := json.Unmarshal(raw, &fields); err != nil {
		return err
	}
	if err := schema.Validate(fields); err != nil {
		return err
	}
	return json.Unmarshal(raw, input)
}
