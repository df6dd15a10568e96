package channelbase

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"qtag/internal/markdown"
	"qtag/store"
)

// NoReply is the answer with which a proactive turn posts nothing.
const NoReply = "NO_REPLY"

var errTimedOut = errors.New("the turn's deadline passed")

// ending is how a turn ended, and what the room is told.
type ending struct {
	Outcome
	text Text
}

func failed(reason Reason, text Text) ending {
	return ending{Outcome{State: StateFailed, Reason: reason}, text}
}

// declined is the ending of a turn that was not allowed to start.
func (r *runner) declined(turn *Turn, err error) ending {
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok {
		return r.faulted(turn, err)
	}
	end := ending{Outcome: Outcome{State: StateDeclined, Reason: refusal.Reason, Detail: refusal.Text.EN, Until: refusal.Until}}
	if turn.Attended() {
		end.text = refusal.Text
	}
	return end
}

func (r *runner) faulted(turn *Turn, err error) (end ending) {
	retry := r.channel.CommandName("retry")
	refusal, refused := errors.AsType[*Refusal](err)
	_, agent := errors.AsType[agentError](err)
	switch {
	case refused:
		return ending{Outcome{State: StateCancelled, Reason: refusal.Reason, Detail: refusal.Text.EN, Until: refusal.Until}, refusal.Text}
	case errors.Is(err, errTimedOut):
		return failed(ReasonTimedOut, say.timedOut.With(r.describeTask(turn), r.terms().TurnTimeout, retry, turn.ID))
	case errors.Is(err, ErrAgentUnusable):
		end = failed(ReasonAgentUnusable, say.agentUnusable.With(r.describeTask(turn), retry, turn.ID))
	case agent:
		end = failed(ReasonAgentError, say.agentFailed.With(r.describeTask(turn), retry, turn.ID))
	default:
		end = failed(ReasonError, say.failed.With(r.describeTask(turn), retry, turn.ID))
	}
	end.Detail = err.Error()
	return end
}

// ending judges a turn that ran.
func (r *runner) ending(t *RunningTurn, heard *transcript, err error) (end ending) {
	if err != nil {
		end = r.faulted(t.Turn, err)
	} else {
		end = answered(t, heard)
	}
	end.Usage, end.Exchanged = heard.usage, heard.exchanged
	for _, d := range t.denied() {
		end.Denied = append(end.Denied, d.what)
	}
	return end
}

func answered(t *RunningTurn, heard *transcript) (end ending) {
	closed, answer, denials := heard.closed(), heard.answer(), t.denied()
	var reasons []Text
	for _, d := range denials {
		if !slices.Contains(reasons, d.why) {
			reasons = append(reasons, d.why)
		}
	}
	switch {
	case heard.stop == StopRefusal:
		end = failed(ReasonRefusal, say.refused.With(t.ID))
	case heard.stop == StopMaxTokens || heard.stop == StopMaxRequests:
		end = failed(ReasonAgentLimit, say.agentLimit.With(t.ID))
	case len(denials) > 0 && !closed:
		end = failed(ReasonToolDenied, say.toolDenied.With(markdown.Code(denials[len(denials)-1].what), t.ID))
	case answer == "" || heard.stop == StopCancelled:
		end = failed(ReasonNoText, say.noText.With(t.ID))
	case !t.Attended() && strings.EqualFold(strings.Trim(answer, " \n`*\"'.。"), NoReply):
		return ending{Outcome: Outcome{State: StateAnswered, Reason: ReasonNoReply}}
	default:
		end.State = StateAnswered
	}
	end.Answer = answer
	end.text = Paragraphs(append([]Text{Verbatim(answer), end.text}, reasons...)...)
	return end
}

// conclude ends a turn: its outcome, what the room is told and what features
// make of it are one write.
func (r *runner) conclude(tx *store.Tx, turn *Turn, end ending) error {
	end.Turn, end.Detail = turn.ID, r.masker.Mask(end.Detail)
	tx.AfterCommit(func() { r.logEnding(turn, end.Outcome) }) // before the room can quote its reference
	purpose := purposeNotice
	if end.State == StateAnswered {
		purpose = purposeAnswer
	}
	told := turn.letter(purpose, end.text)
	if turn.carded && turn.Attended() && r.adapter.cards != nil {
		told.closes = &closing{Owner: turn.ID.String(), Failed: end.State != StateAnswered}
		if end.text.IsZero() {
			told.closes.Status = say.cardStopped
		}
	}
	if turn.Origin != OriginUpkeep {
		if err := r.outbox.add(tx, told); err != nil {
			return err
		}
		if purpose == purposeAnswer && !end.text.IsZero() {
			end.Delivery = DeliveryPending
		}
	}
	stored := end.Outcome
	if stored.Answer = ""; !turn.Attended() {
		stored.Answer = r.masker.Mask(end.Answer)
	}
	if err := r.close(tx, stored); err != nil {
		return err
	}
	event := turn.Event(EventFinished)
	event.Outcome, event.Reason = &end.Outcome, end.Reason
	r.report(tx, event)
	tx.AfterCommit(func() { r.progress.finished(turn.ID) })
	if !turn.Attended() {
		tx.Notify(turn.ID.String(), "")
	}
	return nil
}

func (r *runner) logEnding(turn *Turn, outcome Outcome) {
	level := slog.LevelInfo
	switch outcome.State {
	case StateAnswered:
		level = slog.LevelDebug
	case StateFailed, StateInterrupted:
		level = slog.LevelWarn
	default:
	}
	if ctx := context.Background(); r.log.Enabled(ctx, level) {
		r.log.Log(ctx, level, "turn ended", "ref", turn.ID, "state", outcome.State, "reason", outcome.Reason,
			"detail", outcome.Detail, "chat", turn.Room.ID, "sender", turn.Requester().ID)
	}
}
