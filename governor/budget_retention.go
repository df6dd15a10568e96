package governor

import (
	"context"
	"time"

	"qtag/internal/lanes"
)

// spendKeptAtLeast lets last month be charged back until this one ends.
const spendKeptAtLeast = 63 * 24 * time.Hour

// Run removes the history of spend that is past retention, now and every hour
// until ctx ends.
func (b *Budgets) Run(ctx context.Context) error {
	for {
		if b.config.Retention > 0 {
			oldest := b.config.Clock.Now().Add(-max(b.config.Retention, spendKeptAtLeast)).UTC().Format(time.DateOnly)
			if _, err := b.config.Store.Exec(ctx, `DELETE FROM qtag_spend WHERE day < $1`, oldest); err != nil && ctx.Err() == nil {
				b.config.Logger.Error("cannot remove the expired history of spend", "error", err)
			}
		}
		if lanes.Sleep(ctx, b.config.Clock, time.Hour) != nil {
			return nil
		}
	}
}
