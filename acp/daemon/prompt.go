package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"qtag/acp/internal/relay"
	"qtag/channelbase"
	"qtag/internal/lanes"
	"qtag/router"
)

// maxImageBytes keeps a prompt, in base64, under the daemon's limit of 10 MB.
const maxImageBytes = 6 << 20

// receipt is the daemon's acceptance of a prompt: its id, and where in the
// session's events it starts.
type receipt struct {
	Prompt string `json:"promptId"`
	After  int64  `json:"lastEventId"`
	Epoch  string `json:"eventEpoch"`
}

func parseReceipt(text string) (r receipt, err error) {
	if json.Unmarshal([]byte(text), &r) != nil || r.Prompt == "" {
		return r, fmt.Errorf("%w: the prompt has no id", channelbase.ErrAgentDied)
	}
	return r, nil
}

// Prompt implements [channelbase.Bridge].
func (b *Bridge) Prompt(ctx context.Context, id router.SessionID, prompt channelbase.Prompt, events channelbase.TurnEvents) (channelbase.Result, error) {
	if ctx.Err() != nil {
		return channelbase.Result{Stop: channelbase.StopCancelled}, nil
	}
	return b.exchange(ctx, id, events, func(s *session) (string, error) {
		accepted, err := b.send(ctx, s, object{"prompt": relay.Blocks(prompt, maxImageBytes, b.cfg.Logger)})
		if err == nil && prompt.Sent != nil {
			prompt.Sent(accepted)
		}
		return accepted, err
	})
}

// Rejoin implements [channelbase.Rejoiner].
func (b *Bridge) Rejoin(ctx context.Context, id router.SessionID, receipt string, events channelbase.TurnEvents) (channelbase.Result, error) {
	b.rouse(b.find(id)).close() // it is past the prompt's start
	return b.exchange(ctx, id, events, func(*session) (string, error) { return receipt, nil })
}

// exchange follows the prompt that begin names.
func (b *Bridge) exchange(ctx context.Context, id router.SessionID, events channelbase.TurnEvents, begin func(*session) (string, error)) (result channelbase.Result, err error) {
	s := b.find(id)
	switch {
	case s == nil:
		return result, fmt.Errorf("daemon: session %s is not open: %w", id, channelbase.ErrAgentDied)
	case s.busy.Swap(true):
		return result, fmt.Errorf("daemon: session %s is still running a prompt", id)
	}
	defer s.busy.Store(false)
	var accepted receipt
	roused := b.rouse(s)
	text, err := begin(s)
	if err == nil {
		accepted, err = parseReceipt(text)
	}
	if err != nil || roused != nil && roused.epoch != accepted.Epoch {
		roused.close()
		roused = nil
	}
	if err == nil {
		result, err = b.run(ctx, s, accepted, roused, events)
	}
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return channelbase.Result{Stop: channelbase.StopCancelled}, nil
	case errors.Is(err, channelbase.ErrAgentDied):
		b.forget(id)
	}
	return channelbase.Result{}, fmt.Errorf("daemon: %w", err)
}

// send hands the daemon a prompt, and returns its receipt.
func (b *Bridge) send(ctx context.Context, s *session, body object) (string, error) {
	if s.stale { // the new prompt would queue behind it
		if _, err := b.api.post(ctx, s.path+"/cancel", object{}); err != nil {
			return "", fmt.Errorf("%w: cancelling an earlier prompt: %w", channelbase.ErrAgentDied, err)
		}
		s.stale = false
	}
	// A request that is under way gets a moment more, as it may start a prompt that must be cancelled.
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() {
		_ = lanes.Sleep(sending, b.cfg.Clock, grace)
		cancel()
	})()
	for {
		reply, err := b.api.once(sending, http.MethodPost, s.path+"/prompt", body)
		switch r := refused(err); {
		case err == nil:
			return reply.Raw, nil
		case r.retryAfter > 0:
			if err := lanes.Sleep(ctx, b.cfg.Clock, r.retryAfter); err != nil {
				return "", err
			}
		case r.status == 0 || r.status == http.StatusNotFound || r.status >= http.StatusBadGateway:
			s.stale = true // it may have arrived
			return "", fmt.Errorf("%w: %w", channelbase.ErrAgentDied, err)
		default:
			return "", err
		}
	}
}

// run delivers a prompt's events until it has ended, one way or another.
func (b *Bridge) run(ctx context.Context, s *session, accepted receipt, roused *stream, events channelbase.TurnEvents) (channelbase.Result, error) {
	bound := &binder{TurnEvents: events, grants: &b.grants, route: s.spec.Route}
	defer bound.releaseAll()
	turn := relay.NewTurn(ctx, relay.Config{
		Events: bound, Logger: b.cfg.Logger, Model: s.model, Home: b.plan.Home,
		Transcript: func(ctx context.Context) ([]gjson.Result, error) { return b.latest(ctx, s) },
	})
	f := newFollower(b, s, accepted, roused, turn)
	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	over, settled := make(chan struct{}), make(chan struct{})
	s.stale = true
	go func() {
		f.follow(following)
		close(over)
		turn.End()
	}()
	// The cancel goes out from another goroutine, as this one may be held up in
	// an event. It is waited for, so that it cannot hit the next turn.
	context.AfterFunc(turn.Context(), func() {
		defer close(settled)
		if turn.Failure() != nil && !channelbase.Stopping(turn.Context()) {
			b.cancel(ctx, s, over)
		}
		stopFollowing()
		<-over
	})
	defer func() {
		turn.Close() // in case an event panicked
		<-settled
	}()
	for ended := false; !ended; ended = turn.Deliver() {
		<-turn.Ready()
	}
	if s.stale = !f.ended; len(f.fed.calls) > 0 { // a tool may change the mode without a word
		s.mode.Store(nil)
	}
	if err := errors.Join(turn.Failure(), f.failure); err != nil {
		return channelbase.Result{}, err
	}
	return turn.Finish(ctx, f.outcome), nil
}

// cancel stops a prompt by ever stronger means.
func (b *Bridge) cancel(ctx context.Context, s *session, over <-chan struct{}) {
	patience, stop := b.withGrace(ctx)
	defer stop()
	_, _ = b.api.post(patience, s.path+"/cancel", object{}) // failing is as good as being ignored
	select {
	case <-over:
		return
	case <-patience.Done():
	}
	b.cfg.Logger.Warn("the daemon ignored a cancel, so the session is being closed", "session", s.id)
	patience, stop = b.withGrace(ctx)
	defer stop()
	if err := b.Close(patience, s.id); err != nil {
		b.cfg.Logger.Warn("a cancelled prompt may still be running", "session", s.id, "error", err)
	}
}
