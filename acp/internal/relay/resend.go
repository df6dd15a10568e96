package relay

import (
	"context"
	"strings"

	"github.com/tidwall/gjson"
)

func (t *Turn) say(text string) {
	if t.cfg.Transcript != nil && len(t.stretch) < maxBacklog {
		t.stretch = append(t.stretch, text...)
	}
	t.cfg.Events.Text(text)
}

// dropAbandonedText ends a stretch of text. When a model's stream breaks, Qwen
// Code starts over and streams the new attempt straight after the old, with no
// marker. Nothing in the text tells that from honest repetition, but the
// transcript holds the last attempt alone.
func (t *Turn) dropAbandonedText(ctx context.Context) {
	streamed := string(t.stretch)
	t.stretch = t.stretch[:0]
	if streamed == "" || len(streamed) >= maxBacklog || ctx.Err() != nil {
		return
	}
	updates, err := t.cfg.Transcript(ctx)
	if err != nil {
		t.cfg.Logger.Debug("cannot compare the answer with the agent's transcript", "error", err)
		return
	}
	kept := ""
	for _, recorded := range stretches(updates) {
		recorded = strings.TrimSpace(recorded)
		if len(recorded) > len(kept) && strings.HasSuffix(strings.TrimSpace(streamed), recorded) {
			kept = recorded
		}
	}
	if kept != "" && kept != strings.TrimSpace(streamed) {
		t.cfg.Events.Retract(len(streamed))
		t.cfg.Events.Text(streamed[strings.LastIndex(streamed, kept):])
	}
}

// stretches returns the runs of answer text since the last prompt. One whose
// start may lie before the first update is left out.
func stretches(updates []gjson.Result) []string {
	var all []stretch
	for _, update := range updates {
		switch update.Get("sessionUpdate").Str {
		case "user_message_chunk":
			all = []stretch{{}}
		case "tool_call", "tool_call_update":
			all = append(all, stretch{})
		case "agent_message_chunk":
			if len(all) > 0 {
				all[len(all)-1].add(update)
			}
		}
	}
	texts := make([]string, len(all))
	for i, s := range all {
		texts[i] = s.text
	}
	return texts
}

// stretch is recorded text. It spans several model calls if one hit the output limit.
type stretch struct {
	text string
	// calls counts the calls that wrote it. The first read firstInput tokens and wrote firstLength bytes.
	calls, firstLength int
	firstInput         int64
}

// add leaves out a first call that was made again with a higher limit. The sign
// is an input of the same size: a call that goes on with the text also reads it.
func (s *stretch) add(chunk gjson.Result) {
	meta := chunk.Get("_meta")
	s.text += answerText(chunk, meta)
	input := meta.Get("usage.inputTokens").Int()
	if input <= 0 || s.text == "" {
		return
	}
	switch s.calls++; {
	case s.calls == 1:
		s.firstLength, s.firstInput = len(s.text), input
	case s.calls == 2 && input == s.firstInput:
		s.text = s.text[s.firstLength:]
	}
}
