package daemon

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"qtag/acp/internal/relay"
	"qtag/channelbase"
	"qtag/internal/lanes"
	"qtag/internal/redial"
)

// follower feeds one prompt's events to a turn, each once.
type follower struct {
	bridge  *Bridge
	session *session
	turn    *relay.Turn
	receipt         // After moves on with each event
	roused  *stream // of the session's last turn, until it is used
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

func newFollower(b *Bridge, s *session, accepted receipt, roused *stream, turn *relay.Turn) *follower {
	return &follower{bridge: b, session: s, turn: turn, receipt: accepted, roused: roused, layout: newLayout(string(s.id), accepted.Prompt)}
}

// follow returns when the prompt is over or lost, or ctx ends.
func (f *follower) follow(ctx context.Context) {
	defer func() { f.roused.close() }()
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
func (f *follower) listen(ctx context.Context) (err error) {
	st := f.roused
	if f.roused, f.replaying = nil, st == nil; st == nil {
		if st, err = f.bridge.connect(ctx, f.session, f.receipt); err != nil {
			return err
		}
	}
	spare := context.AfterFunc(ctx, st.hangUp)
	defer func() {
		if f.wake(); spare() && f.ended && f.failure == nil && !f.gap {
			f.bridge.rest(f.session, st)
		} else {
			st.hangUp()
		}
	}()
	if st.rested != nil {
		<-st.rested
	}
	if st.epoch != f.Epoch {
		f.Epoch, f.After, f.gap, f.restored = st.epoch, 0, true, true
	}
	st.waiting = f.wake // once for all the text of a read
	for from := f.After; err == nil && !f.ended; {
		var e event
		if e, err = st.read(); err == nil {
			err = f.handle(ctx, e, from)
		}
	}
	return err
}

func (f *follower) handle(ctx context.Context, e event, from int64) error {
	if text, plain := f.layout.text(e.data); plain && e.id > f.After {
		f.owed, f.After = !f.gap && f.turn.Text(text) || f.owed, e.id
		return nil
	}
	switch e.kind { // these two have no id
	case "state_resync_required":
		return f.resync(gjson.GetBytes(e.data, "data.reason").Str, from)
	case "replay_complete":
		return f.caughtUp(ctx)
	}
	if f.session.observe(e); e.id <= f.After {
		return nil
	}
	if err := f.take(ctx, e.kind, gjson.ParseBytes(e.data)); err != nil {
		return err // and the event comes again
	}
	f.After = e.id
	return nil
}

func (f *follower) take(ctx context.Context, kind string, envelope gjson.Result) error {
	ours, data := envelope.Get("promptId").Str == f.Prompt, envelope.Get("data")
	switch {
	case kind == "permission_request":
		f.requested(data, ours)
		return f.ask(ctx)
	case kind == "permission_resolved":
		f.resolved(data)
	case !ours:
	case kind == sessionUpdate && !f.gap:
		f.feed(data.Get("update"))
	case kind == "turn_complete":
		return f.end(ctx, data, "")
	case kind == "turn_error":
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
