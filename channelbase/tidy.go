package channelbase

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"qtag/store"
)

const (
	// keepRefused outlasts every platform's redeliveries.
	keepRefused = 48 * time.Hour
	keepTurns   = 7 * 24 * time.Hour
	// purgeBatch keeps each write short, since messages wait behind it.
	purgeBatch = 500
)

// tidy is the channel's only standing timer.
func (c *ChannelBase) tidy(ctx context.Context) {
	ticker := c.env.clock.NewTicker(time.Minute)
	defer ticker.Stop()
	for minutes := 0; ; minutes++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.Chan():
		}
		c.runner.sessions.closeIdle(ctx, sessionIdleLimit)
		c.outbox.pacer.forgetIdle()
		c.outbox.calls.save(ctx)
		if minutes%60 != 0 {
			continue
		}
		if err := c.env.purge(ctx); err != nil && ctx.Err() == nil {
			c.env.log.Error("cannot remove expired records", "error", err)
		}
	}
}

// purge removes what is past retention. Unfinished work is never removed.
func (e *env) purge(ctx context.Context) error {
	ago := func(d time.Duration) int64 { return store.Millis(e.clock.Now().Add(-d)) }
	_, err := e.db.Exec(ctx, `DELETE FROM qtag_outbox WHERE channel = $1 AND failed_at > 0 AND failed_at < $2`, e.name, ago(keepTurns))
	if err == nil {
		_, err = e.db.Exec(ctx, `DELETE FROM qtag_cards WHERE channel = $1 AND created_at < $2`, e.name, ago(keepTurns))
	}
	if err == nil {
		err = e.purgeFiles(e.clock.Now().Add(-keepTurns))
	}
	for after := int64(0); err == nil; {
		// channel || '' makes the database walk the ids once, rather than sort a channel's rows for each batch.
		var expired []int64
		expired, err = store.All(e.db.Read(ctx), store.Column[int64], `SELECT id FROM qtag_inbox WHERE id > $1 AND channel || '' = $2 AND finished_at > 0
			AND (finished_at < $3 OR state = 'refused' AND finished_at < $4) ORDER BY id LIMIT $5`, after, e.name, ago(keepTurns), ago(keepRefused), purgeBatch)
		if len(expired) == 0 {
			break
		}
		after = expired[len(expired)-1]
		err = e.db.Write(ctx, func(tx *store.Tx) (err error) {
			for _, id := range expired {
				err = errors.Join(err, tx.Do(`DELETE FROM qtag_inbox WHERE id = $1`, id))
			}
			return err
		})
	}
	return err
}

// purgeFiles removes old attachments and unsent copies, and never a workspace's files.
func (e *env) purgeFiles(before time.Time) error {
	rooms := filepath.Join(e.terms().folders.state, "rooms", e.name)
	attached, _ := fs.Glob(os.DirFS(rooms), "*/files/*") // fails only for a bad pattern
	unsent, _ := fs.Glob(os.DirFS(rooms), "*/outgoing/*")
	var err error
	for _, name := range append(attached, unsent...) {
		path := filepath.Join(rooms, name)
		if info, missing := os.Lstat(path); missing == nil && info.ModTime().Before(before) {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}
