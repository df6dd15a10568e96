package acp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"qtag/acp/internal/relay"
	"qtag/channelbase"
	"qtag/router"
)

// maxImageBytes keeps a prompt, in base64, under the line limit that ACP's SDKs have too.
const maxImageBytes = 20 << 20

var errIgnoredCancel = errors.New("the agent ignored a cancel and did not close the session")

// Prompt implements [channelbase.Bridge].
func (b *Bridge) Prompt(ctx context.Context, id router.SessionID, prompt channelbase.Prompt, events channelbase.TurnEvents) (channelbase.Result, error) {
	cancelled := channelbase.Result{Stop: channelbase.StopCancelled}
	if ctx.Err() != nil {
		return cancelled, nil
	}
	s := b.find(id)
	if s == nil {
		return channelbase.Result{}, fmt.Errorf("acp: session %s is not open: %w", id, channelbase.ErrAgentDied)
	}
	turn, err := s.begin(ctx, events)
	if err != nil {
		return channelbase.Result{}, fmt.Errorf("acp: %w", err)
	}
	defer s.end(turn)

	result, err := s.run(ctx, turn, prompt)
	switch failure := turn.Failure(); {
	case failure != nil && ctx.Err() != nil:
		return cancelled, nil
	case failure != nil:
		err = failure
	case says(err, saysGone): // the agent dropped it on its own, and may yet restore it
		b.forget(s)
		err = fmt.Errorf("%w: %w", channelbase.ErrAgentDied, err)
	case err == nil:
		s.agent.worked.Store(true)
		return result, nil
	}
	return channelbase.Result{}, fmt.Errorf("acp: %w", err)
}

func (s *session) begin(ctx context.Context, events channelbase.TurnEvents) (*relay.Turn, error) {
	a, b := s.agent, s.agent.bridge
	a.mu.Lock()
	defer a.mu.Unlock()
	if s.turn != nil || s.stuck != nil {
		return nil, fmt.Errorf("session %s is still running a prompt", s.id)
	}
	cfg := relay.Config{Events: events, Logger: b.cfg.Logger, Model: s.models.current, Home: b.plan.Home, Excluded: b.cfg.ExcludeTools}
	if a.qwen {
		cfg.Model, cfg.Transcript = relay.QwenModel(cfg.Model), s.transcript
	}
	s.turn = relay.NewTurn(ctx, cfg)
	a.turns++
	return s.turn, nil
}

func (s *session) end(turn *relay.Turn) {
	turn.Close()
	a := s.agent
	a.mu.Lock()
	defer a.mu.Unlock()
	s.turn = nil
	if a.turns--; a.turns == 0 && a.trouble != nil {
		a.stop()
	}
}

type promptParams struct {
	SessionID string        `json:"sessionId"`
	Prompt    []relay.Block `json:"prompt"`
}

// run sends the prompt and delivers events until it has ended, one way or another.
func (s *session) run(ctx context.Context, turn *relay.Turn, prompt channelbase.Prompt) (channelbase.Result, error) {
	var response gjson.Result
	var refusal error
	answered := make(chan struct{})
	err := s.agent.conn.Start(ctx, "session/prompt", promptParams{s.wireID, s.blocks(prompt)}, func(result gjson.Result, err error) {
		response, refusal = gjson.Parse(strings.Clone(result.Raw)), err
		close(answered)
		turn.End()
	})
	if err != nil {
		return channelbase.Result{}, s.agent.explain(err)
	}
	// The cancel goes out from another goroutine, as this one may be held up in
	// an event. It is waited for, so that it cannot hit the next turn.
	settled := make(chan struct{})
	context.AfterFunc(turn.Context(), func() { s.cancel(answered, settled) })
	defer func() {
		turn.Close() // in case an event panicked
		<-settled
	}()
	for {
		select {
		case <-turn.Ready():
		case <-settled:
			if !isClosed(answered) {
				turn.Deliver()
				return channelbase.Result{}, errIgnoredCancel
			}
			turn.End()
		}
		if turn.Deliver() {
			break
		}
	}
	if refusal != nil {
		return channelbase.Result{}, s.agent.explain(refusal)
	}
	return turn.Finish(ctx, response), nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// cancel stops a prompt by ever stronger means, and closes settled when the
// session can be opened again.
func (s *session) cancel(answered <-chan struct{}, settled chan<- struct{}) {
	defer close(settled)
	if isClosed(answered) {
		return
	}
	a, b := s.agent, s.agent.bridge
	patience, stop := b.withTimeout(context.Background(), grace, errNoAnswer)
	defer stop()
	_ = a.conn.Notify(patience, "session/cancel", object{"sessionId": s.wireID}) // failing is as good as being ignored
	select {
	case <-answered:
		return
	case <-patience.Done():
	}
	b.cfg.Logger.Warn("the agent ignored a cancel, so the session is being closed", "session", s.id)
	if !a.spare && s.close(b.life) == nil {
		b.forget(s)
		return
	}
	a.mu.Lock()
	s.stuck = answered
	a.mu.Unlock()
	a.retire(errIgnoredCancel)
}

func (s *session) blocks(prompt channelbase.Prompt) []relay.Block {
	if len(prompt.Images) > 0 && !s.agent.can("promptCapabilities.image") {
		prompt.Images = nil
	}
	return relay.Blocks(prompt, maxImageBytes, s.agent.bridge.cfg.Logger)
}
