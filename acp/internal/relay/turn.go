// Package relay turns what an ACP agent sends during a prompt into
// [channelbase.TurnEvents], whatever the transport.
//
// A [Turn] has two sides. The transport's reader feeds it (Text, Update,
// Request, End) and never waits. The goroutine that called Prompt drains it
// (Ready, Deliver) and may take as long as it likes. What is fed is copied, so
// it may be borrowed from a read buffer.
package relay

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
)

const (
	// maxBacklog leaves room for the longest line that an agent may send.
	maxBacklog = 48 << 20
	eventSize  = 512 // about what a queued event costs, besides its text
)

// ErrBacklog aborts a turn whose events are not being taken.
var ErrBacklog = errors.New("more than 48 MiB of the agent's output is waiting to be handled")

// Config describes a turn.
type Config struct {
	Events channelbase.TurnEvents
	Logger *slog.Logger
	// Model names the session's model in usage reports.
	Model string
	// Home is what "~" means to the agent.
	Home string
	// Excluded names tools that are refused without asking Events.
	Excluded []string
	// Transcript, if set, returns the latest session updates that the agent has
	// recorded, oldest first. With it, text from abandoned attempts is retracted.
	Transcript func(ctx context.Context) ([]gjson.Result, error)
}

// Turn is one prompt's events, on their way from the agent.
type Turn struct {
	cfg   Config
	ctx   context.Context
	abort context.CancelCauseFunc
	ready chan struct{}

	mu      sync.Mutex
	queue   []event
	text    []byte // comes after the queue
	backlog int
	closed  bool // nothing more is accepted
	ended   bool

	// These belong to the draining side.
	calls   map[string]channelbase.ToolCall
	stretch []byte // the text since the last tool call, if there is a transcript
	metered bool
}

// event holds one of its fields.
type event struct {
	text    string
	usage   *channelbase.Usage
	call    *channelbase.ToolCall
	request *request
	restart bool
}

// errEnded is the cause of a turn's context when the agent has finished.
var errEnded = errors.New("the turn is over")

// NewTurn starts a turn, which the caller must Close.
func NewTurn(ctx context.Context, cfg Config) *Turn {
	t := &Turn{cfg: cfg, ready: make(chan struct{}, 1)}
	t.ctx, t.abort = context.WithCancelCause(ctx)
	return t
}

// Context ends when the turn is cancelled, aborted or over.
func (t *Turn) Context() context.Context { return t.ctx }

// Abort ends the turn's context with a cause. The transport then cancels the turn.
func (t *Turn) Abort(cause error) { t.abort(cause) }

// Text adds to the answer. It wakes nobody, so that a burst of chunks is
// delivered as one: call Wake after it. It reports whether this chunk began a burst.
func (t *Turn) Text(chunk []byte) (first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.admit(len(chunk)) {
		return false
	}
	first = len(t.text) == 0
	t.text = append(t.text, chunk...)
	return first
}

// Restart takes back the text since the last tool call, which is about to be
// fed again. It needs a Config.Transcript.
func (t *Turn) Restart() { t.push(event{restart: true}, 0) }

// Wake makes Ready fire.
func (t *Turn) Wake() {
	select {
	case t.ready <- struct{}{}:
	default:
	}
}

// End says that the agent has finished or died. A waiting Permit is released.
func (t *Turn) End() {
	t.mu.Lock()
	t.closed, t.ended = true, true
	t.mu.Unlock()
	t.abort(errEnded)
	t.Wake()
}

// Failure returns the cause given to Abort or the end of the parent context, if
// either came before End.
func (t *Turn) Failure() error {
	if cause := context.Cause(t.ctx); !errors.Is(cause, errEnded) {
		return cause
	}
	return nil
}

func (t *Turn) push(e event, size int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.admit(size + eventSize) {
		return false
	}
	if len(t.text) > 0 {
		t.queue, t.text = append(t.queue, event{text: string(t.text)}), t.text[:0]
	}
	t.queue = append(t.queue, e)
	t.Wake()
	return true
}

func (t *Turn) admit(size int) bool {
	if t.closed {
		return false
	}
	if t.backlog += size; t.backlog > maxBacklog {
		t.closed = true
		t.abort(ErrBacklog)
	}
	return !t.closed
}

// Ready fires when there is something to Deliver.
func (t *Turn) Ready() <-chan struct{} { return t.ready }

// Deliver passes on what is waiting, and reports whether that was the last.
func (t *Turn) Deliver() (ended bool) {
	t.mu.Lock()
	queue, text, ended := t.queue, string(t.text), t.ended
	t.queue, t.text, t.backlog = nil, t.text[:0], 0
	t.mu.Unlock()
	for _, e := range queue {
		switch {
		case e.usage != nil:
			t.metered = true
			t.cfg.Events.Usage(*e.usage)
		case e.call != nil:
			t.report(*e.call)
		case e.request != nil:
			t.permit(e.request)
		case e.restart:
			t.cfg.Events.Retract(len(t.stretch))
			t.stretch = t.stretch[:0]
		default:
			t.say(e.text)
		}
	}
	if text != "" {
		t.say(text)
	}
	return ended
}

// Finish reads the response to the prompt, after the last Deliver.
func (t *Turn) Finish(ctx context.Context, response gjson.Result) channelbase.Result {
	if usage := response.Get("usage"); usage.IsObject() && !t.metered {
		t.cfg.Events.Usage(readUsage(usage, t.cfg.Model))
	}
	stop := channelbase.StopReason(response.Get("stopReason").Str)
	if stop == "" {
		stop = channelbase.StopEndTurn
	}
	if stop != channelbase.StopCancelled {
		t.dropAbandonedText(ctx)
	}
	return channelbase.Result{Stop: stop}
}

// Close drops what has not been delivered, and refuses the requests among it.
func (t *Turn) Close() {
	t.abort(errEnded)
	t.mu.Lock()
	queue := t.queue
	t.queue, t.text, t.closed = nil, nil, true
	t.mu.Unlock()
	for _, e := range queue {
		if e.request != nil {
			e.request.reply(Cancelled())
		}
	}
}
