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
	lanes.Every(ctx, b.config.Clock, time.Hour, b.prune, func(err error) {
		b.config.Logger.Error("cannot remove the expired history of spend", "error", err)
	})
	return nil
}

func (b *Budgets) prune(ctx context.Context) error {
	if b.config.Retention <= 0 {
		return nil
	}
	oldest := b.config.Clock.Now().Add(-max(b.config.Retention, spendKeptAtLeast))
	_, err := b.config.Store.Exec(ctx, `DELETE FROM qtag_spend WHERE day < $1`, oldest.UTC().Format(time.DateOnly))
	return err
}
