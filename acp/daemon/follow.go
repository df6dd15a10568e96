package daemon

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"

	"qtag/acp/internal/relay"
	"qtag/channelbase"
	"qtag/internal/lanes"
	"qtag/internal/redial"
)

// A stream has a heartbeat every 15 s, so one that is silent for this long is dead.
const maxSilence = 45 * time.Second

// follower feeds one prompt's events to a turn, each once. A stream is held only
// while a prompt runs: the daemon takes 256 connections, and has more sessions.
type follower struct {
	bridge  *Bridge
	session *session
	turn    *relay.Turn
	receipt // After moves on with each event
	layout  layout
	fed     tally

	owed      bool // the turn has text that it has not been woken for
	replaying bool // events are old, so a request may have been answered
	gap       bool // events were lost, so the transcript stands in for updates
	restored  bool // the session has been opened anew since the prompt was sent
	requests  []*request

	// These are read once follow has returned.
	ended   bool
	outcome gjson.Result
	failure error
}

func newFollower(b *Bridge, s *session, accepted receipt, turn *relay.Turn) *follower {
	return &follower{bridge: b, session: s, turn: turn, receipt: accepted, layout: newLayout(string(s.id), accepted.Prompt)}
}

// follow returns when the prompt is over or lost, or ctx ends.
func (f *follower) follow(ctx context.Context) {
	clock := f.bridge.cfg.Clock
	for failures := 0; redial.Pause(ctx, clock, failures); failures++ {
		from := f.After
		err := f.listen(ctx)
		switch r := refused(err); {
		case f.ended || ctx.Err() != nil:
			return
		case r.status == http.StatusNotFound:
			f.failure = fmt.Errorf("%w: %w", channelbase.ErrAgentDied, err)
			return
		case r.retryAfter > 0:
			_ = lanes.Sleep(ctx, clock, r.retryAfter)
		case r.status/100 == 4 && r.status != http.StatusTooManyRequests, errors.Is(err, bufio.ErrTooLong):
			f.turn.Abort(fmt.Errorf("reading the session's events: %w", err))
		case f.After > from:
			failures = 0
		case failures == 2:
			f.bridge.cfg.Logger.Warn("lost a session's events; trying again until the turn's deadline", "session", f.session.id, "error", err)
		}
	}
}

// listen reads one stream, from just after the last event that was handled.
func (f *follower) listen(ctx context.Context) error {
	api := f.bridge.api
	stream, hangUp := context.WithCancel(ctx)
	defer hangUp()
	source := &source{follower: f}
	defer source.watch(hangUp)()
	header := api.header.Clone()
	header.Set("Last-Event-ID", strconv.FormatInt(f.After, 10))
	header.Set("X-Qwen-Event-Epoch", f.Epoch)
	body, reply, err := api.web.Open(stream, api.url+f.session.path+"/events?maxQueued=2048", header)
	if err != nil {
		return err
	}
	if body == nil {
		return api.refusal(reply)
	}
	defer body.Close()
	defer f.wake()
	if epoch := reply.Header.Get("X-Qwen-Event-Epoch"); epoch != f.Epoch {
		f.Epoch, f.After, f.gap, f.restored = epoch, 0, true, true
	}
	source.body, f.replaying = body, true
	from := f.After
	for event, err := range sse.Read(source, &sse.ReadConfig{MaxEventSize: maxMessage}) {
		if err == nil {
			err = f.handle(ctx, event, from)
		}
		if err != nil || f.ended {
			return err
		}
	}
	return io.ErrUnexpectedEOF
}

func (f *follower) handle(ctx context.Context, event sse.Event, from int64) error {
	switch event.Type { // these two have no id
	case "state_resync_required":
		return f.resync(gjson.Get(event.Data, "data.reason").Str, from)
	case "replay_complete":
		return f.caughtUp(ctx)
	}
	id, _ := strconv.ParseInt(event.LastEventID, 10, 64)
	if id <= f.After {
		return nil
	}
	if err := f.take(ctx, event); err != nil {
		return err // and the event comes again
	}
	f.After = id
	return nil
}

func (f *follower) take(ctx context.Context, event sse.Event) error {
	if text, plain := f.layout.text(event.Data); plain {
		f.owed = !f.gap && f.turn.Text([]byte(text)) || f.owed
		return nil
	}
	ours, data := gjson.Get(event.Data, "promptId").Str == f.Prompt, gjson.Get(event.Data, "data")
	switch {
	case event.Type == "permission_request":
		f.requested(data, ours)
		return f.ask(ctx)
	case event.Type == "permission_resolved":
		f.resolved(data)
	case !ours:
	case event.Type == "session_update" && !f.gap:
		f.feed(data.Get("update"))
	case event.Type == "turn_complete":
		return f.end(ctx, data, "")
	case event.Type == "turn_error":
		return f.end(ctx, data, cmp.Or(data.Get("message").Str, "no reason was given"))
	}
	return nil
}

var errReplayCut = errors.New("the daemon replays only so much at once")

func (f *follower) resync(reason string, from int64) error {
	switch {
	case reason == "epoch_reset":
		f.gap, f.After = true, 0
	case reason != "replay_budget_exceeded":
		f.gap = true
	case f.After == from: // one event is too large by itself
		f.gap, f.After = true, from+1
		return errReplayCut
	default:
		return errReplayCut
	}
	return nil
}

// caughtUp follows a replay. If that had a gap, the prompt's end may lie in it.
func (f *follower) caughtUp(ctx context.Context) error {
	f.replaying = false
	if f.gap {
		status, err := f.bridge.api.get(ctx, f.session.path+"/turns/"+f.Prompt)
		if err != nil {
			return err
		}
		switch status.Get("state").Str {
		case "completed", "cancelled":
			return f.end(ctx, status, "")
		case "error":
			return f.end(ctx, status, cmp.Or(status.Get("error.message").Str, "no reason was given"))
		}
	}
	return f.ask(ctx)
}

// end notes how the prompt ended. An error or a cancel that came of the daemon's
// own going down is the agent's death, and not the prompt's fault.
func (f *follower) end(ctx context.Context, outcome gjson.Result, trouble string) error {
	if f.gap {
		if err := f.fill(ctx, "", outcome.Get("resultText").Str); err != nil {
			return err
		}
	}
	f.ended, f.outcome = true, outcome
	if trouble != "" {
		f.failure = errors.New(f.bridge.api.masker.Mask(trouble))
	}
	cut := trouble != "" || outcome.Get("stopReason").Str == string(channelbase.StopCancelled)
	if cut && f.turn.Context().Err() == nil && (f.restored || !f.sessionLives(ctx)) {
		f.failure = errors.Join(channelbase.ErrAgentDied, f.failure)
	}
	return nil
}

func (f *follower) sessionLives(ctx context.Context) bool {
	_, err := f.bridge.api.once(ctx, http.MethodGet, f.session.path+"/status", nil)
	return err == nil
}

func (f *follower) wake() {
	if f.owed {
		f.owed = false
		f.turn.Wake()
	}
}

// source is a stream's body. It wakes the turn once for all the text of a read,
// and notices silence.
type source struct {
	*follower
	body  io.Reader
	heard atomic.Bool
}

func (s *source) Read(p []byte) (int, error) {
	s.wake()
	n, err := s.body.Read(p)
	s.heard.Store(true)
	return n, err
}

func (s *source) watch(hangUp func()) (stop func()) {
	var stopped atomic.Bool
	var look func()
	var cancel atomic.Pointer[func() bool]
	arm := func() { cancel.Store(new(s.bridge.cfg.Clock.AfterFunc(maxSilence, look).Stop)) }
	look = func() {
		if s.heard.Swap(false) && !stopped.Load() {
			arm()
		} else {
			hangUp()
		}
	}
	arm()
	return func() {
		stopped.Store(true)
		(*cancel.Load())()
	}
}

// layout is how the daemon writes a plain chunk of text, as nearly every event
// is. Any other layout is parsed in full.
type layout struct{ before, after string }

func newLayout(session, prompt string) layout {
	return layout{
		before: `"v":1,"type":"session_update","data":{"sessionId":"` + session + `","update":{"content":{"text":"`,
		after:  `","type":"text"},"sessionUpdate":"agent_message_chunk"}},"promptId":"` + prompt + `"`,
	}
}

func (l layout) text(data string) (text string, ok bool) {
	rest, _ := strings.CutPrefix(data, `{"id":`)
	if rest, ok = strings.CutPrefix(strings.TrimLeft(rest, "0123456789"), ","); ok {
		rest, ok = strings.CutPrefix(rest, l.before)
	}
	end := strings.IndexByte(rest, '"')
	if !ok || end < 0 || !strings.HasPrefix(rest[end:], l.after) || strings.IndexByte(rest[:end], '\\') >= 0 {
		return "", false
	}
	return rest[:end], true
}
