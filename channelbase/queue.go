package channelbase

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"qtag/router"
	"qtag/store"
)

// entry is a row of the inbox.
type entry struct {
	Turn
	state State
	// reason, on a running entry, is a cancellation that is yet to take effect.
	reason      Reason
	runs        int
	sideEffects bool
	isolated    bool
	checkpoint  string
	finishedAt  time.Time
}

const selectEntry = `SELECT id, state, reason, runs, side_effects, isolated, checkpoint, created_at, finished_at, body FROM qtag_inbox `

func scanEntry(row store.Row) (*entry, error) {
	var (
		e                 entry
		created, finished int64
		body              []byte
	)
	if err := row.Scan(&e.ID, &e.state, &e.reason, &e.runs, &e.sideEffects, &e.isolated, &e.checkpoint, &created, &finished, &body); err != nil {
		return nil, err
	}
	e.QueuedAt, e.finishedAt = store.Time(created), store.Time(finished)
	e.carded = e.runs > 0
	if err := json.Unmarshal(body, &e.Turn); err != nil {
		return nil, fmt.Errorf("stored turn %s: %w", e.ID, err)
	}
	return &e, nil
}

// Messages and proactive turns have key spaces of their own, so that neither
// can pass for a repeat of the other.
func messageKey(id MessageID) string { return "m:" + store.Text(string(id)) }
func proactiveKey(key string) string { return "p:" + store.Text(key) }
func clickKey(id string) string      { return "c:" + store.Text(id) }
func retryKey(id TurnID) string      { return "r:" + id.String() }

func (e *env) findKey(r store.Reader, key string) (id TurnID, seen bool, err error) {
	return store.One(r, store.Column[TurnID], `SELECT id FROM qtag_inbox WHERE channel = $1 AND dedupe_key = $2`, e.name, key)
}

// insert stores a turn and sets its ID, unless its key has been seen.
func (e *env) insert(tx *store.Tx, key string, turn *Turn, state State, reason Reason) (fresh bool, err error) {
	body, err := json.Marshal(turn)
	if err != nil {
		return false, err
	}
	turn.QueuedAt = e.clock.Now()
	now, finished := store.Millis(turn.QueuedAt), int64(0)
	if state.Final() {
		finished = now
	}
	turn.ID, fresh, err = store.One(tx, store.Column[TurnID], `
		INSERT INTO qtag_inbox (channel, dedupe_key, chat, route, origin, state, reason, created_at, finished_at, body)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (dedupe_key, channel) DO NOTHING RETURNING id`,
		e.name, key, string(turn.Room.ID), string(turn.Route), string(turn.Origin), string(state), string(reason), now, finished, string(body))
	return fresh, err
}

// checkRoom returns a refusal if the turn's room can queue no more. Commands
// are counted apart, so that a full room can still be cleared.
func (e *env) checkRoom(r store.Reader, turn *Turn) (*Refusal, error) {
	waiting, _, err := store.One(r, store.Column[int], `SELECT COUNT(*) FROM qtag_inbox
		WHERE channel = $1 AND chat = $2 AND finished_at = 0 AND state = 'waiting' AND (origin = 'command') = $3`,
		e.name, string(turn.Room.ID), turn.Origin == OriginCommand)
	if waiting >= MaxWaiting {
		return &Refusal{Reason: ReasonQueueFull, Text: say.queueFull.With(MaxWaiting)}, nil
	}
	return nil, err
}

const routeQueue = selectEntry + `WHERE channel = $1 AND route = $2 AND finished_at = 0 AND origin <> 'command' ORDER BY id`

// head returns a route's oldest unfinished entry, and whether others follow.
func (e *env) head(r store.Reader, route router.Key) (first *entry, more bool, err error) {
	err = store.Each(r, func(row store.Row) (err error) {
		if more = first != nil; !more {
			first, err = scanEntry(row)
		}
		return err
	}, routeQueue+` LIMIT 2`, e.name, string(route))
	return first, more, err
}

// followers returns the entries after a route's head, for as long as take
// accepts them.
func (e *env) followers(r store.Reader, head *entry, take func(*entry) bool) (entries []*entry, err error) {
	enough := errors.New("enough")
	err = store.Each(r, func(row store.Row) error {
		switch next, err := scanEntry(row); {
		case err != nil || next.ID <= head.ID:
			return err
		case take(next):
			entries = append(entries, next)
			return nil
		}
		return enough
	}, routeQueue, e.name, string(head.Route))
	if errors.Is(err, enough) {
		err = nil
	}
	return entries, err
}

// pending returns a room's running and waiting turns, oldest first, without their
// payloads, which could come to 400 MiB.
func (e *env) pending(r store.Reader, chat ChatID) ([]*entry, error) {
	return store.All(r, func(row store.Row) (*entry, error) {
		e, err := scanEntry(row)
		if err == nil {
			e.Requests[0].Payload = ""
		}
		return e, err
	}, selectEntry+`WHERE channel = $1 AND chat = $2 AND finished_at = 0 AND origin <> 'command' ORDER BY id`, e.name, chat)
}

// errOvertaken says that an entry changed, by a /cancel say, after it was read.
var errOvertaken = errors.New("the turn is no longer as it was read")

// close gives an entry its final state.
func (e *env) close(tx *store.Tx, outcome Outcome) error {
	stored, err := json.Marshal(outcome)
	if err != nil {
		return err
	}
	return changeOne(tx, `UPDATE qtag_inbox SET state = $1, reason = $2, outcome = $3, finished_at = $4 WHERE id = $5 AND finished_at = 0`,
		string(outcome.State), string(outcome.Reason), string(stored), e.now(), int64(outcome.Turn))
}

func changeOne(tx *store.Tx, statement string, args ...any) error {
	changed, err := tx.Exec(statement, args...)
	if err == nil && changed == 0 {
		return errOvertaken
	}
	return err
}
