package channelbase

import (
	"context"
	"errors"
	"slices"

	"qtag/internal/guard"
	"qtag/store"
)

// agentError marks a failure of the agent, as against one of qtag or a hook.
type agentError struct{ error }

func (e agentError) Unwrap() error { return e.error }

// run holds a claimed turn's conversation and stores its end. It reports whether
// the turn was instead left for recovery.
func (r *runner) run(t *RunningTurn) (unfinished bool) {
	heard := &transcript{turn: t}
	if t.streamed {
		r.progress.finished(t.ID) // the card takes over from the reaction
		r.outbox.streams.begin(t, heard)
	}
	s, err := r.sessions.hold(t.ctx, t.Route)
	if err == nil {
		defer r.letGo(t, s)
		err = guard.Call(func() error { return r.converse(t, s, heard) })
	}
	// An answer that was complete before a cancel took effect is still delivered.
	if cause := context.Cause(t.ctx); cause != nil && (err != nil || heard.stop == StopCancelled || !heard.closed()) {
		err = cause
	}
	t.end()
	switch {
	case errors.Is(err, errStopping) || errors.Is(err, store.ErrLeaseLost):
		return true
	case errors.Is(err, ErrAgentDied) || errors.Is(err, ErrSessionGone):
		r.log.Warn("the agent stopped during a turn", "ref", t.ID, "error", err)
		err = r.persist(r.working, func(tx *store.Tx) error {
			if t.rejoined { // and found nothing, so it is recovered like any other
				return tx.Do(`UPDATE qtag_inbox SET checkpoint = '' WHERE id = $1`, t.ID)
			}
			// Closing an isolated session would end a prompt that is left to be rejoined.
			return tx.Do(`UPDATE qtag_inbox SET isolated = $1 WHERE id = $2`, errors.Is(err, ErrAgentDied) && r.rejoiner == nil, t.ID)
		})
		unfinished = true
	default:
		err = r.finish(t, s, heard, r.ending(t, heard, err))
	}
	if err != nil {
		r.log.Error("cannot store the end of a turn; it will be recovered", "ref", t.ID, "error", err)
	}
	return unfinished
}

func (r *runner) letGo(t *RunningTurn, s *session) {
	if t.isolated {
		r.sessions.close(t.ctx, s)
	} else {
		r.sessions.release(s)
	}
}

func (r *runner) converse(t *RunningTurn, s *session, heard *transcript) error {
	r.sessions.move(t.ctx, s)
	if err := r.sessions.load(t.ctx, s); err != nil {
		return err
	}
	spec, err := r.sessionSpec(t, s)
	if err != nil {
		return err
	}
	if err := r.sessions.open(t.ctx, s, t.Turn, spec); err != nil {
		return agentError{err}
	}
	t.fresh, t.briefing = !s.Primed, newBriefing(r.settings(r.home(t.Room).Chat).Instructions, s.Session)
	if err := r.firstPrompt(t, s, heard); err != nil {
		return err
	}
	// Some agents end the turn at a denial, and here nobody is around to ask again.
	if !t.Attended() && len(t.denied()) > 0 && !heard.closed() && heard.stop == StopEndTurn {
		return r.prompt(t, s, heard, Prompt{Text: finishWithoutTool})
	}
	return nil
}

func (r *runner) sessionSpec(t *RunningTurn, s *session) (SessionSpec, error) {
	spec := SessionSpec{Route: t.Route, Resume: s.ID, Cwd: t.workspace, Mode: t.mode, MCPServers: slices.Clip(s.agent.servers), Isolated: t.isolated}
	if home := r.home(t.Room); s.Cwd != t.workspace {
		if err := r.terms().folders.prepareWorkspace(home, r.settings(home.Chat).Cwd); err != nil {
			return spec, err
		}
	}
	for _, hooks := range r.hooks {
		if hooks.Session == nil {
			continue
		}
		if err := hooks.Session(t.ctx, t.Turn, &spec); err != nil {
			return spec, err
		}
	}
	return spec, nil
}

func (r *runner) firstPrompt(t *RunningTurn, s *session, heard *transcript) error {
	if t.rejoined {
		t.prompted.Store(true)
		return heard.ended(r.rejoiner.Rejoin(t.ctx, s.ID, t.checkpoint.Receipt, heard))
	}
	prompt, err := t.prompt()
	if err != nil {
		return err
	}
	return r.prompt(t, s, heard, prompt)
}

func (r *runner) prompt(t *RunningTurn, s *session, heard *transcript, prompt Prompt) error {
	if t.ctx.Err() != nil {
		return context.Cause(t.ctx)
	}
	if !r.owner.valid() {
		return store.ErrLeaseLost
	}
	t.prompted.Store(true)
	heard.exchanged += len(prompt.Text)
	if r.rejoiner != nil {
		prompt.Sent = t.sent
	}
	return heard.ended(s.agent.bridge.Prompt(t.ctx, s.ID, prompt, heard))
}

func (h *transcript) ended(result Result, err error) error {
	if h.stop = result.Stop; err != nil {
		return agentError{err}
	}
	return nil
}

// finish stores a turn's outcome and its answer together.
func (r *runner) finish(t *RunningTurn, s *session, heard *transcript, end ending) error {
	primes := (t.fresh || t.briefing.text != "") && heard.reachedModel() && r.agentCommand(t.Turn) == ""
	if primes {
		s.Primed, s.Instructions = true, t.briefing.digest
	}
	return r.persist(r.working, func(tx *store.Tx) error {
		if primes {
			if err := r.sessions.bind(tx, s); err != nil {
				return err
			}
		}
		return r.conclude(tx, t.Turn, end)
	})
}
