package sqlite

import (
	"context"
	"fmt"

	"qtag/store"
)

// Snapshot writes the database as it stands at one moment to a new file. Writes go on meanwhile.
func Snapshot(ctx context.Context, db *store.DB, path string) error {
	if err := store.Each(db.Read(ctx), func(store.Row) error { return nil }, `VACUUM INTO $1`, path); err != nil {
		return fmt.Errorf("copy the database: %w", explain(err))
	}
	return nil
}
