package bridgetest

import (
	"context"

	"qtag/channelbase"
)

// Recorder is a [channelbase.TurnEvents] that keeps what it is told. Read it
// once the prompt has returned.
type Recorder struct {
	Answer   string
	Tools    []channelbase.ToolCall
	Usages   []channelbase.Usage
	Requests []channelbase.PermissionRequest
	// Decide answers requests. Without it they are denied.
	Decide func(context.Context, channelbase.PermissionRequest) channelbase.Decision
	// OnText, if set, is called after each piece of text.
	OnText func()
}

// Allowing returns a recorder that allows every request, with these answers.
func Allowing(answers ...string) *Recorder {
	return &Recorder{Decide: func(context.Context, channelbase.PermissionRequest) channelbase.Decision {
		return channelbase.Decision{Verdict: channelbase.Allow, Answers: answers}
	}}
}

// Text implements [channelbase.TurnEvents].
func (r *Recorder) Text(chunk string) {
	if r.Answer += chunk; r.OnText != nil {
		r.OnText()
	}
}

// Retract implements [channelbase.TurnEvents].
func (r *Recorder) Retract(n int) { r.Answer = r.Answer[:len(r.Answer)-n] }

// Tool implements [channelbase.TurnEvents].
func (r *Recorder) Tool(call channelbase.ToolCall) { r.Tools = append(r.Tools, call) }

// Usage implements [channelbase.TurnEvents].
func (r *Recorder) Usage(usage channelbase.Usage) { r.Usages = append(r.Usages, usage) }

// Permit implements [channelbase.TurnEvents].
func (r *Recorder) Permit(ctx context.Context, request channelbase.PermissionRequest) channelbase.Decision {
	if r.Requests = append(r.Requests, request); r.Decide == nil {
		return channelbase.Decision{Verdict: channelbase.Deny}
	}
	return r.Decide(ctx, request)
}
