// Package sqlite keeps qtag's state in one file, in pure Go.
//
// The database runs in WAL mode with synchronous=FULL: a committed write
// survives kill -9 and power loss. One process holds the folder at a time.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // registers the driver

	"qtag/store"
)

// FileName is the database's name inside the state folder.
const FileName = "qtag.db"

// format is kept in user_version. It covers the layout of the folder and the
// store's own bookkeeping; each package versions its tables itself.
const format = 1

// connections is the writer and the readers. Each has a page cache of its own.
const connections = 4

// Open creates the state folder if need be, locks it and opens its database.
// It returns an [*InUseError] if another process, or another Open, holds it, and
// [store.ErrNewer] for state from a later version.
func Open(ctx context.Context, dir string) (*store.DB, error) {
	unlock, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, FileName)
	handle, err := connect(ctx, path)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), unlock())
	}
	return store.New(store.Driver{
		Handle: handle,
		Begin:  "BEGIN IMMEDIATE",
		Serial: "INTEGER PRIMARY KEY AUTOINCREMENT",
		Close:  func() error { return errors.Join(handle.Close(), unlock()) },
	}), nil
}

func connect(ctx context.Context, path string) (*sql.DB, error) {
	// SQLite would let everyone read a file that it made. Its logs copy this mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	source := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: url.Values{"_pragma": {
		"busy_timeout(5000)", "synchronous(FULL)", "fullfsync(1)", "temp_store(MEMORY)", "cache_size(-1024)", "journal_size_limit(8388608)",
	}}.Encode()}
	handle, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	handle.SetMaxOpenConns(connections)
	handle.SetMaxIdleConns(connections)
	if err := adopt(ctx, handle); err != nil {
		return nil, errors.Join(err, handle.Close())
	}
	return handle, nil
}

// adopt checks the format before anything is written.
func adopt(ctx context.Context, handle *sql.DB) error {
	var found int
	if err := handle.QueryRowContext(ctx, "PRAGMA user_version").Scan(&found); err != nil {
		return err
	}
	if found > format {
		return fmt.Errorf("its format is %d and this build knows %d: %w", found, format, store.ErrNewer)
	}
	setup := "PRAGMA journal_mode = WAL"
	if found < format {
		setup += fmt.Sprintf("; PRAGMA user_version = %d", format)
	}
	_, err := handle.ExecContext(ctx, setup)
	return err
}
