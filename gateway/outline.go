package gateway

import (
	"context"

	"qtag/gateway/settings"
	"qtag/store"
)

// The outline of the latest settings is stored, so that commands know the
// channels and their limits with neither the file nor its variables.
var schema = store.Schema{Name: "gateway", Steps: []string{
	`CREATE TABLE qtag_gateway (name TEXT PRIMARY KEY, body TEXT NOT NULL)`,
}}

func saveOutline(ctx context.Context, db *store.DB, file *settings.File) error {
	outline, err := file.Outline()
	if err != nil {
		return err
	}
	if err := db.Migrate(ctx, schema); err != nil {
		return err
	}
	_, err = db.Exec(ctx, `INSERT INTO qtag_gateway (name, body) VALUES ('outline', $1)
		ON CONFLICT (name) DO UPDATE SET body = excluded.body`, string(outline))
	return err
}

func loadOutline(ctx context.Context, db *store.DB) (*settings.File, error) {
	if err := db.Migrate(ctx, schema); err != nil {
		return nil, err
	}
	outline, _, err := store.One(db.Read(ctx), store.Column[[]byte], `SELECT body FROM qtag_gateway WHERE name = 'outline'`)
	if err != nil {
		return nil, err
	}
	return settings.ParseOutline(outline)
}
