package channelbase

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"qtag/internal/guard"
	"qtag/internal/markdown"
	"qtag/store"
)

type denial struct {
	call string // its id
	what string
	why  Text
}

// Summary describes a call on one short line of plain text.
func (c ToolCall) Summary() string {
	subject := strings.TrimSpace(cmp.Or(c.Name, c.Title, string(c.Kind)) + " " + strings.Join(c.Paths, " "))
	return markdown.Excerpt(cmp.Or(c.Command, subject), 120)
}

// summary masks before it shortens, since half a secret would not be found.
func (t *RunningTurn) summary(call ToolCall) string {
	call.Command, call.Title = t.env.masker.Mask(call.Command), t.env.masker.Mask(call.Title)
	call.Paths = []string{t.env.masker.Mask(strings.Join(call.Paths, " "))}
	return call.Summary()
}

// decide judges a call and stores the decision, with the mark that forbids
// running the turn again, before the tool can run.
func (t *RunningTurn) decide(ctx context.Context, request PermissionRequest, reach Reach) Decision {
	decision := Decision{Verdict: Deny, Reason: ReasonPrivatePath, Why: say.privatePath}
	if reach != ReachPrivate {
		decision = t.consult(ctx, request)
	}
	if ctx.Err() != nil || t.ctx.Err() != nil {
		decision = Decision{Verdict: Deny, Reason: ReasonCancelled}
	}
	sideEffects := decision.Verdict == Allow && request.Call.Kind.HasSideEffects()
	if t.env.watched() || t.needsMark(sideEffects) {
		event, recorded := t.Event(EventDecided), decision
		event.Tool, event.Decision, event.Reason = &request.Call, &recorded, decision.Reason
		err := t.env.db.Insist(context.WithoutCancel(ctx), func(tx *store.Tx) error {
			if err := t.mark(tx, sideEffects); err != nil {
				return err
			}
			return t.env.emit(tx, event)
		})
		if err != nil {
			t.cancel(err)
			decision = Decision{Verdict: Deny, Reason: ReasonError}
		}
	}
	if decision.Verdict != Allow {
		t.env.log.Info("tool denied", "ref", t.ID, "tool", request.Call.Name, "reason", decision.Reason)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.denials = append(t.denials, denial{request.Call.ID, t.summary(request.Call), decision.Why})
	}
	return decision
}

func (t *RunningTurn) consult(ctx context.Context, request PermissionRequest) (decision Decision) {
	for _, hooks := range t.env.hooks {
		if hooks.Permit == nil {
			continue
		}
		err := guard.Call(func() (err error) {
			decision, err = hooks.Permit(ctx, t, request)
			return err
		})
		switch {
		case err != nil:
			if ctx.Err() == nil {
				t.cancel(err)
			}
			return Decision{Verdict: Deny, Reason: ReasonError}
		case decision.Verdict != Abstain:
			return decision
		}
	}
	if request.Routine {
		return Decision{Verdict: Allow, Reason: ReasonRoutine}
	}
	return Decision{Verdict: Deny, Reason: ReasonNoApprover, Why: say.noApprover}
}

func (t *RunningTurn) needsMark(sideEffects bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return sideEffects && !t.sideEffects
}

// mark stores that the turn has had side effects, if it has.
func (t *RunningTurn) mark(tx *store.Tx, sideEffects bool) error {
	if !t.needsMark(sideEffects) {
		return nil
	}
	tx.AfterCommit(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.sideEffects = true
	})
	return changeOne(tx, `UPDATE qtag_inbox SET side_effects = TRUE WHERE id = $1 AND state = 'running'`, t.ID)
}

func (t *RunningTurn) denied() []denial {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.denials)
}

func (t *RunningTurn) wasDenied(call string) bool {
	return slices.ContainsFunc(t.denied(), func(d denial) bool { return d.call == call })
}
