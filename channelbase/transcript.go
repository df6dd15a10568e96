package channelbase

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"unicode/utf8"

	"qtag/store"
)

const (
	// Earlier stretches of text up to this many characters are only the agent
	// saying what it is about to do.
	maxPatter = 200
	// maxAnswerBytes bounds memory against an agent that never stops writing.
	maxAnswerBytes = 32 << 20
)

// transcript is the [TurnEvents] of a turn: it builds the answer and passes the
// rest to the store and the hooks.
type transcript struct {
	turn *RunningTurn

	// mu lets a live card read the next four while the bridge writes them.
	mu      sync.Mutex
	tool    string   // the one in use
	kept    []string // long stretches before last
	last    string   // the latest stretch that a tool call ended
	current []byte   // the text since then

	overflow  int // bytes dropped from the end of current
	exchanged int
	calls     map[string]callStage // by id
	usage     Usage
	stop      StopReason
}

func (h *transcript) Text(chunk string) {
	if h.exchanged += len(chunk); h.exchanged > maxAnswerBytes {
		h.overflow += len(chunk)
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.current, h.tool = append(h.current, chunk...), ""
}

func (h *transcript) Retract(n int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.current = h.current[:max(0, len(h.current)-max(0, n-h.overflow))]
	h.overflow = max(0, h.overflow-n)
}

func (h *transcript) frame() frame {
	h.mu.Lock()
	defer h.mu.Unlock()
	return frame{cmp.Or(string(h.current), h.last+"\n"), h.tool}
}

func (h *transcript) endStretch() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if stretch := string(bytes.TrimSpace(h.current)); stretch != "" {
		if utf8.RuneCountInString(h.last) > maxPatter {
			h.kept = append(h.kept, h.last)
		}
		h.last = stretch
	}
	h.current = h.current[:0]
}

// closed reports whether the agent wrote anything after its last tool call.
func (h *transcript) closed() bool { return len(bytes.TrimSpace(h.current)) > 0 }

func (h *transcript) answer() string {
	h.endStretch()
	return strings.Join(append(h.kept, h.last), "\n\n")
}

// reachedModel reports whether the prompt is surely in the session's history.
func (h *transcript) reachedModel() bool {
	return h.stop != "" && h.stop != StopCancelled || h.calls != nil || h.last != "" || len(h.current) > 0
}

// callStage is how far a tool call is known to have got.
type callStage int

const (
	callUnknown callStage = iota
	callAnnounced
	callStarted
	callOver
)

// advance notes news of a call, and reports whether that is the first of its
// having started. The first news of all ends a stretch.
func (h *transcript) advance(id string, status ToolStatus) (starts bool) {
	stage := callStarted
	switch status {
	case ToolPending, "":
		stage = callAnnounced
	case ToolCompleted, ToolFailed:
		stage = callOver
	default:
	}
	before := h.calls[id]
	if before == callOver && stage != callOver { // some models use an id again
		before = callUnknown
	}
	if before == callUnknown {
		h.endStretch()
	}
	if h.calls == nil {
		h.calls = map[string]callStage{}
	}
	h.calls[id] = max(before, stage)
	return before < callStarted && stage >= callStarted
}

func (h *transcript) Tool(call ToolCall) {
	t, starts := h.turn, h.advance(call.ID, call.Status)
	h.mu.Lock()
	h.tool = t.summary(call)
	h.mu.Unlock()
	if !starts || t.channel.ownsTool(call.Name) {
		return
	}
	if call.Status == ToolFailed && t.wasDenied(call.ID) {
		return
	}
	event := t.Event(EventToolCalled)
	event.Tool = &call
	h.store(event, call.Kind.HasSideEffects())
}

func (h *transcript) Usage(usage Usage) {
	h.usage = Usage{
		Model: cmp.Or(usage.Model, h.usage.Model), Input: h.usage.Input + usage.Input, Output: h.usage.Output + usage.Output,
		Cached: h.usage.Cached + usage.Cached, Total: h.usage.Total + usage.Total,
	}
	event := h.turn.Event(EventUsage)
	event.Usage = usage
	h.store(event, false)
}

// store records at once what the agent has done, so that a crash cannot hide it.
func (h *transcript) store(event Event, sideEffects bool) {
	t := h.turn
	if !t.checkpoint.isNew(event.Kind) || !t.env.watched() && !t.needsMark(sideEffects) {
		return
	}
	err := t.env.persist(t.ctx, func(tx *store.Tx) error {
		t.env.report(tx, event)
		return errors.Join(t.saveCheckpoint(tx), t.mark(tx, sideEffects))
	})
	if err != nil {
		t.cancel(err)
	}
}

func (h *transcript) Permit(ctx context.Context, request PermissionRequest) Decision {
	h.advance(request.Call.ID, ToolPending)
	if h.turn.channel.ownsTool(request.Call.Name) { // judged when the call itself arrives
		return Decision{Verdict: Allow, Reason: ReasonRoutine}
	}
	reach := ReachInside
	for _, path := range request.Call.Paths {
		reach = max(reach, h.turn.Reach(path))
	}
	kind := request.Call.Kind
	request.Routine = (kind == ToolRead || kind == ToolSearch) && len(request.Call.Paths) > 0 && reach == ReachInside
	return h.turn.decide(ctx, request, reach)
}
