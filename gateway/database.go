package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"qtag/gateway/settings"
	"qtag/internal/atomicfile"
	"qtag/store"
	"qtag/store/postgres"
	"qtag/store/sqlite"
)

// databaseNote marks a state folder whose store is PostgreSQL, and holds a
// [settings.StoreSource] for commands.
const databaseNote = "postgres.json"

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

// openStore never starts on an empty store while the state is in the other kind.
func (c Config) openStore(ctx context.Context) (db *store.DB, release func() error, err error) {
	url, release := c.Settings.Store.URL, func() error { return db.Close() }
	shared := url != "" || c.Database != nil || c.Store != nil && c.Store.Shared()
	switch {
	case url != "" && c.Database != nil || c.Store != nil && (url != "" || c.Database != nil):
		err = errors.New(`gateway: give only one of Config.Store, Config.Database and the settings' "store.url"`)
	case shared && exists(c.StateDir, sqlite.FileName):
		err = fmt.Errorf(`%s holds a SQLite state; copy it to PostgreSQL with "qtag migrate", or move %s away to start afresh`, c.StateDir, sqlite.FileName)
	case !shared && exists(c.StateDir, databaseNote):
		err = fmt.Errorf(`the state in %s is kept in PostgreSQL; set "store.url", or remove %s to start afresh on SQLite`, c.StateDir, databaseNote)
	case c.Store != nil:
		db, release, err = c.Store, func() error { return nil }, os.MkdirAll(c.StateDir, 0o700)
	case shared:
		db, err = c.openPostgres(ctx)
	default:
		db, err = takeState(ctx, c.StateDir, c.Clock)
	}
	if err == nil && shared {
		if err = c.noteDatabase(); err != nil {
			err = errors.Join(err, release())
		}
	}
	return db, release, err
}

func (c Config) openPostgres(ctx context.Context) (*store.DB, error) {
	return postgres.Open(ctx, postgres.Config{
		URL: c.Settings.Store.URL, Handle: c.Database, LeaseTime: time.Duration(c.Settings.Store.Lease),
		SharedDirs: sharedDirs(c.Settings, c.StateDir), Logger: c.Logger,
	})
}

func (c Config) noteDatabase() error {
	source, err := json.Marshal(c.Settings.StoreSource())
	if err != nil {
		return err
	}
	return atomicfile.Rewrite(filepath.Join(c.StateDir, databaseNote), append(source, '\n'))
}

// openNoted opens the database of a state folder that has a note, for a command.
func openNoted(ctx context.Context, stateDir string) (*store.DB, error) {
	source, err := os.ReadFile(filepath.Join(stateDir, databaseNote))
	if err != nil {
		return nil, err
	}
	url, err := settings.FindDatabase(source, os.Environ())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", stateDir, err)
	}
	return postgres.Open(ctx, postgres.Config{URL: url, SharedDirs: []string{stateDir}, Existing: true})
}
