package channelbase

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"qtag/internal/guard"
	"qtag/router"
	"qtag/store"
)

// ToolServer is the name of the MCP server under which the agent gets [Tool]s.
const ToolServer = "qtag"

// Tool is a Go function that the agent may call.
type Tool struct {
	Name        string
	Description string
	// Schema is the JSON Schema of its input.
	Schema json.RawMessage
	// Harmless lets it run with no approval.
	Harmless bool
	// ReadOnly says that a turn which called it may safely run again.
	ReadOnly bool
	// Run returns text for the agent. The turn says which room and which member
	// it acts for; the input, which the model wrote, never should. ctx ends with
	// the turn.
	Run func(ctx context.Context, turn *RunningTurn, input json.RawMessage) (string, error)
}

// ErrNoTurn is returned for a tool call on a route that is running no turn.
var ErrNoTurn = errors.New("no turn is running in this session")

// Tools lists what the channel's features offer.
func (c *ChannelBase) Tools() []Tool { return slices.Clone(c.tools) }

// CallTool runs a tool for a route's running turn. It is approved, marked and
// recorded like any of the agent's own, whether or not the agent asked first.
// A denial is a [*Refusal].
func (c *ChannelBase) CallTool(ctx context.Context, route router.Key, name string, input json.RawMessage) (output string, err error) {
	tool, known := c.tool(name)
	if !known {
		return "", fmt.Errorf("there is no tool named %q", name)
	}
	t := c.runner.on(route)
	if t == nil || !t.prompted.Load() || t.ctx.Err() != nil {
		return "", ErrNoTurn
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()

	call := ToolCall{Name: name, Title: name, Kind: ToolOther, Status: ToolRunning, Input: input}
	if tool.ReadOnly {
		call.Kind = ToolRead
	}
	if decision := t.decide(ctx, PermissionRequest{Call: call, Routine: tool.Harmless}, ReachInside); decision.Verdict != Allow {
		return "", &Refusal{Reason: decision.Reason, Text: Paragraphs(say.notApproved, decision.Why)}
	}
	if c.env.watched() {
		event := t.Event(EventToolCalled)
		event.Tool = &call
		if err := c.env.db.Insist(ctx, func(tx *store.Tx) error { return c.env.emit(tx, event) }); err != nil {
			return "", err
		}
	}
	var failure error
	if panicked := guard.Call(func() error { output, failure = tool.Run(ctx, t, input); return nil }); panicked != nil {
		t.cancel(panicked)
		return "", fmt.Errorf("tool %s failed (ref %s)", name, t.ID)
	}
	if failure != nil {
		return "", maskedError{failure, c.Mask(failure.Error())}
	}
	return c.Mask(output), nil
}

// maskedError is an error whose text may go to the agent.
type maskedError struct {
	cause error
	text  string
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }

func (c *ChannelBase) tool(name string) (Tool, bool) {
	i := slices.IndexFunc(c.tools, func(t Tool) bool { return t.Name == name })
	if i < 0 {
		return Tool{}, false
	}
	return c.tools[i], true
}

// ownsTool reports whether the agent's name for a tool is that of a [Tool].
func (c *ChannelBase) ownsTool(agentsName string) bool {
	name, served := strings.CutPrefix(agentsName, "mcp__"+ToolServer+"__")
	_, known := c.tool(name)
	return served && known
}

func checkTools(tools []Tool) error {
	for i, tool := range tools {
		switch {
		case tool.Name == "" || tool.Run == nil:
			return fmt.Errorf("tool %q needs a Name and a Run", tool.Name)
		case slices.ContainsFunc(tools[:i], func(t Tool) bool { return t.Name == tool.Name }):
			return fmt.Errorf("two tools are named %q", tool.Name)
		}
	}
	return nil
}
