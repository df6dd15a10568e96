package channelbase

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"qtag/router"
	"qtag/store"
)

// Rejoiner is a [Bridge] whose agent carries on while qtag is down. Its Prompt
// calls [Prompt.Sent], and the channel asks for that prompt again before it
// treats a turn as interrupted. If [Stopping] holds when ctx ends, Prompt and
// Rejoin leave the prompt running and its permission requests open.
type Rejoiner interface {
	// Rejoin is Prompt for a prompt that was sent before, whether it is still
	// running or over. It follows an Open. Events come again from the first,
	// apart from permission requests that have been answered. It returns
	// [ErrAgentDied] if the agent has lost the prompt.
	Rejoin(ctx context.Context, id router.SessionID, receipt string, events TurnEvents) (Result, error)
}

// Stopping reports whether a turn's context ended because its channel is stopping.
func Stopping(ctx context.Context) bool { return errors.Is(context.Cause(ctx), errStopping) }

// checkpoint is stored with a turn whose prompt can be rejoined.
type checkpoint struct {
	Receipt string `json:"receipt"`
	// Stored counts the prompt's events that are in the store.
	Stored map[EventKind]int `json:"stored"`

	heard map[EventKind]int
}

// isNew counts an event of the prompt, and reports whether it is yet to be stored.
func (c *checkpoint) isNew(kind EventKind) bool {
	if c == nil {
		return true
	}
	if c.heard[kind]++; c.heard[kind] <= c.Stored[kind] {
		return false
	}
	c.Stored[kind] = c.heard[kind]
	return true
}

func newCheckpoint(receipt string) *checkpoint {
	return &checkpoint{Receipt: receipt, Stored: map[EventKind]int{}, heard: map[EventKind]int{}}
}

func (t *RunningTurn) saveCheckpoint(tx *store.Tx) error {
	if t.checkpoint == nil {
		return nil
	}
	data, err := json.Marshal(t.checkpoint)
	if err != nil {
		return err
	}
	return tx.Do(`UPDATE qtag_inbox SET checkpoint = $1 WHERE id = $2`, string(data), t.ID)
}

// sent is [Prompt.Sent].
func (t *RunningTurn) sent(receipt string) {
	t.checkpoint = newCheckpoint(receipt)
	if err := t.env.persist(t.ctx, t.saveCheckpoint); err != nil {
		t.cancel(err)
	}
}

// rejoin takes up a stored prompt again. That is not another run: it is neither
// admitted nor counted.
func (r *runner) rejoin(ctx context.Context, e *entry) error {
	if e.reason != "" { // cancelled, but the agent may not have heard
		session, err := r.router.Session(ctx, e.Route)
		if err != nil {
			return err
		}
		r.sessions.closeInAgent(ctx, r.terms().Bridge, session.ID)
		return r.recover(ctx, e)
	}
	stored := newCheckpoint("")
	if err := json.Unmarshal([]byte(e.checkpoint), stored); err != nil {
		return fmt.Errorf("stored turn %s: %w", e.ID, err)
	}
	release, err := r.slots.acquire(ctx, &e.Turn, false)
	if err != nil {
		return err
	}
	defer release()
	turn := r.newRunningTurn(&e.Turn, release)
	turn.checkpoint, turn.rejoined = stored, true
	defer r.retire(turn)
	err = r.db.Write(ctx, func(tx *store.Tx) error { // a write, so that no cancel falls in between
		r.enlist(tx, turn)
		return changeOne(tx, `UPDATE qtag_inbox SET state = 'running' WHERE id = $1 AND state = 'running' AND reason = ''`, e.ID)
	})
	if err == nil {
		r.run(turn)
	}
	return err
}
