package channelbase

import (
	"context"
	"sync/atomic"
	"time"

	"qtag/store"
)

// callCount counts platform calls by calendar month. The count rides on writes
// that happen anyway, so a crash can lose the last few.
type callCount struct {
	*env
	unsaved atomic.Int64
}

func monthOf(t time.Time) string { return t.Format("2006-01") }

func (c *callCount) month() string { return monthOf(c.clock.Now().In(c.settings(Chat{}).Zone())) }

func (c *callCount) add() { c.unsaved.Add(1) }

func (c *callCount) flush(tx *store.Tx) error {
	calls := c.unsaved.Swap(0)
	if calls == 0 {
		return nil
	}
	return tx.Do(`INSERT INTO qtag_calls (channel, month, calls) VALUES ($1, $2, $3)
		ON CONFLICT (channel, month) DO UPDATE SET calls = qtag_calls.calls + excluded.calls`, c.name, c.month(), calls)
}

func (c *callCount) save(ctx context.Context) {
	if c.unsaved.Load() == 0 {
		return
	}
	if err := c.db.Write(ctx, c.flush); err != nil && ctx.Err() == nil {
		c.log.Warn("cannot store the count of platform calls", "error", err)
	}
}

func (c *callCount) thisMonth(r store.Reader) (int, error) {
	saved, _, err := store.One(r, store.Column[int], `SELECT calls FROM qtag_calls WHERE channel = $1 AND month = $2`, c.name, c.month())
	return saved + int(c.unsaved.Load()), err
}

// scarce reports whether what is left of the quota should be kept for answers.
func (c *callCount) scarce() bool {
	if c.terms().callQuota == 0 {
		return false
	}
	calls, err := c.thisMonth(c.read())
	return err != nil || 2*calls >= c.terms().callQuota
}
