package memory

import (
	"context"

	"qtag/channelbase"
	"qtag/store"
)

// replier words a command's answer, inside the write that records its change.
type replier func(*store.Tx, change) (channelbase.Text, error)

// obey carries out a command that may change the memory. The text and the store
// cannot commit together, so the command's intent is stored first: if a crash
// comes between the two, its second run finds nothing to do, and records what
// the first did.
func (f *feature) obey(ctx context.Context, call *channelbase.Invocation, apply operation, reply replier) error {
	text, err := f.storage.Read(ctx, call.Room)
	if err != nil {
		return err
	}
	planned, err := apply(f.document(keyOf(call.Room), text))
	if err != nil {
		return err
	}
	var unrecorded change
	if planned.Text == text {
		unrecorded, err = f.intentOf(ctx, call)
	} else {
		_, err = f.db.Exec(ctx, `INSERT INTO qtag_memory_intents (channel, chat, turn, action, detail) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (channel, chat) DO UPDATE SET turn = excluded.turn, action = excluded.action, detail = excluded.detail`,
			call.Room.Channel, call.Room.ID, call.ID, planned.action, f.channel.Mask(planned.detail))
	}
	if err != nil {
		return err
	}
	w := f.writer(call.Event(EventChanged))
	w.commit = func(ctx context.Context, done change, record func(*store.Tx) error) error {
		return call.Commit(ctx, func(tx *store.Tx) (channelbase.Text, error) {
			err := tx.Do(`DELETE FROM qtag_memory_intents WHERE channel = $1 AND chat = $2`, call.Room.Channel, call.Room.ID)
			if err == nil {
				err = w.record(tx, unrecorded)
			}
			if err == nil {
				err = record(tx)
			}
			if err != nil {
				return channelbase.Text{}, err
			}
			return reply(tx, done)
		})
	}
	_, err = w.write(ctx, func(doc *document) (change, error) {
		if doc.text == text {
			return planned, nil
		}
		return apply(doc)
	})
	return err
}

// intentOf returns the change that an earlier run of a command set out to make, if any.
func (f *feature) intentOf(ctx context.Context, call *channelbase.Invocation) (change, error) {
	intent, _, err := store.One(f.db.Read(ctx), func(row store.Row) (c change, err error) {
		c.changed = true
		err = row.Scan(&c.action, &c.detail)
		return c, err
	}, `SELECT action, detail FROM qtag_memory_intents WHERE channel = $1 AND chat = $2 AND turn = $3`, call.Room.Channel, call.Room.ID, call.ID)
	return intent, err
}
