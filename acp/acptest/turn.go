package acptest

import (
	"context"
	"encoding/base64"
	"runtime"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"qtag/acp/internal/jsonrpc"
)

// Turn is one prompt, as a script sees it. The turn ends when the script
// returns. Methods that end it sooner stop the script's goroutine, as t.FailNow
// does, so call them from that goroutine alone.
type Turn struct {
	Session string
	Cwd     string
	// Mode is the approval mode. "default" is the one that asks.
	Mode   string
	Prompt string
	Images []Image
	// History holds the session's earlier prompts, those of past processes included.
	History []string

	process *process
	session *session
	ctx     context.Context
	cancel  context.CancelCauseFunc
	said    strings.Builder
	stop    string
	failure *jsonrpc.Error
}

// Image is a picture in a prompt.
type Image struct {
	MediaType string
	Data      []byte
}

func (t *Turn) read(blocks gjson.Result) {
	for _, block := range blocks.Array() {
		t.Prompt += block.Get("text").Str
		if block.Get("type").Str == "image" {
			data, err := base64.StdEncoding.DecodeString(block.Get("data").Str)
			if err != nil {
				t.process.agent.fault("an image is not base64")
			}
			t.Images = append(t.Images, Image{block.Get("mimeType").Str, data})
		}
	}
}

// Context ends when the turn is cancelled or the agent stops.
func (t *Turn) Context() context.Context { return t.ctx }

// Say adds chunks to the answer.
func (t *Turn) Say(chunks ...string) {
	for _, text := range chunks {
		t.said.WriteString(text)
		t.Update(chunk{Kind: "agent_message_chunk", Content: content{"text", text}})
	}
}

// Think sends reasoning, which is no part of the answer.
func (t *Turn) Think(text string) {
	t.Update(chunk{Kind: "agent_thought_chunk", Content: content{"text", text}})
}

// Usage reports the tokens of one model call, the way Qwen Code does.
func (t *Turn) Usage(input, output int64) { t.Update(usageChunk(input, output)) }

// Update sends any session update: a value that encodes as its JSON object.
func (t *Turn) Update(update any) { t.process.update(t.Session, update) }

// WriteLine writes a line to the agent's output as it is, junk included.
func (t *Turn) WriteLine(line string) { _ = t.process.conn.SendLine(t.process.life, []byte(line+"\n")) }

// Sleep works for a while. A cancel ends the turn.
func (t *Turn) Sleep(d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-t.ctx.Done():
		runtime.Goexit()
	}
}

// Wait waits until release is closed or sent to. A cancel ends the turn, so
// Wait(nil) works until it is cancelled.
func (t *Turn) Wait(release <-chan struct{}) {
	select {
	case <-release:
	case <-t.ctx.Done():
		runtime.Goexit()
	}
}

// Hang ignores cancels, and ends the turn only when the session is closed or the agent stops.
func (t *Turn) Hang() {
	<-t.session.open.Done()
	runtime.Goexit()
}

// Crash kills the agent, with every turn that it is running.
func (t *Turn) Crash() {
	_ = t.process.conn.SendLine(t.process.life, nil)
	<-t.process.life.Done()
	runtime.Goexit()
}

// Stop ends the turn for a reason such as "max_tokens" or "refusal".
func (t *Turn) Stop(reason string) {
	t.stop = reason
	runtime.Goexit()
}

// Fail ends the turn with an error, as when the model's provider refuses.
func (t *Turn) Fail(details string) {
	t.failure = internalError("%s", details)
	runtime.Goexit()
}
