package memory

import (
	"context"
	"encoding/json"
	"time"

	"qtag/channelbase"
	"qtag/store"
)

// intentPatience is how long a write, perhaps another process's, may be under way.
const intentPatience = 10 * time.Minute

// The text and the store cannot commit together. So a change's event is stored
// first, as an intent, under the revision that the text is about to have. Whoever
// finds the text at that revision and takes the intent away raises the event:
// the writer, or after a crash the next writer or [Memory.Run].

func (w writer) intend(ctx context.Context, revision string, done change) error {
	event := w.event
	event.Turn = nil // its prompt is not for keeping
	event.Reason, event.Detail, event.At = done.action, w.mask(done.detail), w.config.Clock.Now()
	body, err := json.Marshal(event)
	if err != nil {
		return err
	}
	_, err = w.db.Exec(ctx, `INSERT INTO qtag_memory_intents (channel, chat, revision, made_at, event) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (channel, chat, revision) DO UPDATE SET made_at = excluded.made_at, event = excluded.event`,
		event.Room.Channel, event.Room.ID, revision, store.Millis(event.At), string(body))
	return err
}

// fulfil raises the event of the change that led to a revision, unless that has
// been done, and returns the turn that made it.
func (w writer) fulfil(tx *store.Tx, revision string) (channelbase.TurnID, error) {
	body, found, err := store.One(tx, store.Column[[]byte],
		`DELETE FROM qtag_memory_intents WHERE channel = $1 AND chat = $2 AND revision = $3 RETURNING event`, w.event.Room.Channel, w.event.Room.ID, revision)
	if !found || err != nil {
		return 0, err
	}
	var event channelbase.Event
	if err := json.Unmarshal(body, &event); err != nil {
		return 0, err
	}
	if event.TurnID == w.event.TurnID {
		event.Turn = w.event.Turn
	}
	if w.channel != nil {
		err = w.channel.Emit(tx, event)
	} else if w.config.Record != nil {
		err = w.config.Record(tx, event)
	}
	return event.TurnID, err
}

// catchUp fulfils the intent that made a text, if a crash came between them.
func (w writer) catchUp(ctx context.Context, text string) (turn channelbase.TurnID, err error) {
	_, owed, err := store.One(w.db.Read(ctx), store.Column[string], `SELECT revision FROM qtag_memory_intents WHERE channel = $1 AND chat = $2 LIMIT 1`,
		w.event.Room.Channel, w.event.Room.ID)
	if !owed {
		return 0, err
	}
	revision := revisionOf(text)
	err = w.db.Write(ctx, func(tx *store.Tx) (err error) {
		turn, err = w.fulfil(tx, revision)
		return err
	})
	return turn, err
}
