package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// ErrNewer is returned for state that a later version of qtag wrote.
var ErrNewer = errors.New("the state was written by a newer version of qtag; upgrade qtag, or use another state")

// Schema is one package's tables.
type Schema struct {
	// Name is unique to the package.
	Name string
	// Steps are SQL scripts: step n takes the tables from version n-1 to n. A
	// released step is never edited. {{serial}} declares a rising primary key.
	Steps []string
}

// Migrate brings tables up to date, wholly or not at all. It changes nothing,
// and returns [ErrNewer], if they are past the last step.
func (db *DB) Migrate(ctx context.Context, schema Schema) error {
	return db.Write(ctx, func(tx *Tx) error {
		err := tx.Do(`CREATE TABLE IF NOT EXISTS qtag_schemas (name TEXT PRIMARY KEY, version BIGINT NOT NULL)`)
		if err != nil {
			return err
		}
		version, _, err := One(tx, Column[int], `SELECT version FROM qtag_schemas WHERE name = $1`, schema.Name)
		switch {
		case err != nil || version == len(schema.Steps):
			return err
		case version > len(schema.Steps):
			return fmt.Errorf("%s tables are at version %d and this build knows %d: %w", schema.Name, version, len(schema.Steps), ErrNewer)
		}
		for ; version < len(schema.Steps); version++ {
			if err := tx.script(strings.ReplaceAll(schema.Steps[version], "{{serial}}", db.driver.Serial)); err != nil {
				return fmt.Errorf("migrate %s tables to version %d: %w", schema.Name, version+1, err)
			}
		}
		return tx.Do(`INSERT INTO qtag_schemas (name, version) VALUES ($1, $2)
			ON CONFLICT (name) DO UPDATE SET version = excluded.version`, schema.Name, version)
	})
}
