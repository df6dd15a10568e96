package memory

import (
	"context"
	"errors"
	"time"

	"qtag/channelbase"
	"qtag/internal/lanes"
	"qtag/store"
)

// Run finishes what a crash cut short, now and every minute until ctx ends: it
// raises the event of a change that has none, and applies a compaction whose turn
// is over. Without it, those wait for the room's next write or compaction. Call
// it once the channels are made.
func (m *Memory) Run(ctx context.Context) error {
	finish := func(ctx context.Context) error { return errors.Join(m.settleCompactions(ctx), m.fulfilIntents(ctx)) }
	lanes.Every(ctx, m.config.Clock, time.Minute, finish, func(err error) {
		m.config.Logger.Error("cannot finish a change to a memory; trying again", "error", err)
	})
	return nil
}

func scanRoom(row store.Row) (room channelbase.Room, err error) {
	err = row.Scan(&room.Channel, &room.ID)
	return room, err
}

func (m *Memory) fulfilIntents(ctx context.Context) error {
	rooms, err := store.All(m.db.Read(ctx), scanRoom, `SELECT DISTINCT channel, chat FROM qtag_memory_intents`)
	for _, room := range rooms {
		_, failure := m.writerFor(room, channelbase.Member{}).write(ctx, leave)
		if failure == nil { // what is left never reached the text
			_, failure = m.db.Exec(ctx, `DELETE FROM qtag_memory_intents WHERE channel = $1 AND chat = $2 AND made_at < $3`,
				room.Channel, room.ID, store.Millis(m.config.Clock.Now().Add(-intentPatience)))
		}
		err = errors.Join(err, failure)
	}
	return err
}

func (m *Memory) settleCompactions(ctx context.Context) error {
	rooms, err := store.All(m.db.Read(ctx), scanRoom, `SELECT channel, chat FROM qtag_memory_compactions WHERE turn <> 0`)
	for _, room := range rooms {
		channel := m.channel(room.Channel)
		if channel == nil {
			continue
		}
		c, failure := latestCompaction(m.db.Read(ctx), room)
		if failure == nil && c.turn != 0 {
			_, failure = (&feature{Memory: m, channel: channel}).settle(ctx, room, c)
		}
		err = errors.Join(err, failure)
	}
	return err
}
