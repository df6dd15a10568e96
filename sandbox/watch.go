package sandbox

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"qtag/channelbase"
	"qtag/governor"
	"qtag/store"
)

// stopGrace is short, since nothing that a turn could finish outlasts the sandbox.
const stopGrace = 100 * time.Millisecond

// watch is the feature by which piped input learns that it has been answered.
type watch struct {
	channel    atomic.Pointer[channelbase.ChannelBase]
	onUnusable func()

	mu       sync.Mutex
	requests map[channelbase.TurnID]*request
}

// request is an approval or a question that a turn is waiting on.
type request struct {
	id    string
	turn  channelbase.TurnID
	shown bool
}

func (w *watch) Attach(channel *channelbase.ChannelBase) channelbase.Hooks {
	w.channel.Store(channel)
	return channelbase.Hooks{Record: w.record}
}

// record runs ahead of the commit, so the store is never ahead of the watch.
func (w *watch) record(_ *store.Tx, event channelbase.Event) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch event.Kind {
	case governor.EventApprovalRequested:
		id, _, _ := strings.Cut(event.Detail, " ")
		w.requests[event.TurnID] = &request{id: id, turn: event.TurnID}
	case governor.EventApprovalVoted:
		delete(w.requests, event.TurnID)
	case channelbase.EventDecided:
		if !slices.Contains([]channelbase.Reason{channelbase.ReasonRoutine, governor.ReasonSafeRead, governor.ReasonRuleAllows}, event.Reason) {
			delete(w.requests, event.TurnID)
		}
	case channelbase.EventFinished:
		delete(w.requests, event.TurnID)
		if event.Reason == channelbase.ReasonAgentUnusable {
			w.onUnusable()
		}
	default:
	}
	return nil
}

// shown notes which requests a posted text has put to the room.
func (w *watch) shown(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.requests {
		r.shown = r.shown || strings.Contains(text, r.id)
	}
}

func (w *watch) open() (first request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.requests {
		if r.shown && (first.id == "" || r.turn < first.turn) {
			first = *r
		}
	}
	return first
}

// settle waits until the bot has said all that it will say unprompted. If that
// is because it waits for a person, it returns the request.
func (w *watch) settle(ctx context.Context) (request, error) {
	// No event tells that a command's reply has left the outbox, so this looks.
	const longestPause = 50 * time.Millisecond
	for pause := time.Millisecond; ; pause = min(2*pause, longestPause) {
		if open, settled, err := w.look(ctx); settled || err != nil {
			return open, err
		}
		select {
		case <-ctx.Done():
			return request{}, ctx.Err()
		case <-time.After(pause):
		}
	}
}

// look reads in the order that work moves, so that none can slip between two reads.
func (w *watch) look(ctx context.Context) (open request, settled bool, err error) {
	channel := w.channel.Load()
	turns, err := channel.Records().History(ctx, channelbase.Room{Channel: channel.Name(), Chat: channelbase.Chat{ID: Group}}, 1)
	if err != nil {
		return open, false, err
	}
	open = w.open()
	for _, turn := range turns {
		held := open.id != "" && turn.Origin != channelbase.OriginCommand && (turn.ID == open.turn || turn.State == channelbase.StateWaiting)
		if !turn.State.Final() && !held {
			return open, false, nil
		}
	}
	status, err := channel.Status(ctx)
	return open, status.Unsent == 0 && open == w.open(), err
}

// withdraw ends the turn that is waiting on a request.
func (w *watch) withdraw(open request) {
	w.mu.Lock()
	delete(w.requests, open.turn)
	w.mu.Unlock()
	for _, turn := range w.channel.Load().Running() {
		if turn.ID == open.turn {
			turn.Cancel(&channelbase.Refusal{Reason: channelbase.ReasonCancelled, Text: say.unanswered.With(open.id)})
		}
	}
}
