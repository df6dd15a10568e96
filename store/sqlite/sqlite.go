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

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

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
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, explain(err)), unlock())
	}
	return store.New(store.Driver{
		Handle:     handle,
		Begin:      "BEGIN IMMEDIATE",
		Serial:     "INTEGER PRIMARY KEY AUTOINCREMENT",
		BlamesDisk: blamesDisk,
		Close:      func() error { return errors.Join(handle.Close(), unlock()) },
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
	// Closing a writable handle would fold the log of a crashed, newer qtag into its file.
	if _, err := os.Stat(path + "-wal"); err == nil {
		if err := inspect(ctx, source.String()+"&mode=ro"); err != nil {
			return nil, err
		}
	}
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

func explain(err error) error {
	cause, ok := errors.AsType[*sqlite.Error](err)
	if ok && (cause.Code() == codes.SQLITE_CORRUPT || cause.Code() == codes.SQLITE_NOTADB) {
		return fmt.Errorf("the file is damaged; restore it from a backup, or move it away to start afresh: %w", err)
	}
	return err
}

func blamesDisk(err error) bool {
	const primary = 0xff // the rest of a code tells which call failed
	cause, ok := errors.AsType[*sqlite.Error](err)
	return ok && (cause.Code()&primary == codes.SQLITE_FULL || cause.Code()&primary == codes.SQLITE_IOERR)
}

func inspect(ctx context.Context, source string) error {
	handle, err := sql.Open("sqlite", source)
	if err != nil {
		return err
	}
	_, err = checkFormat(ctx, handle)
	return errors.Join(err, handle.Close())
}

func checkFormat(ctx context.Context, handle *sql.DB) (found int, err error) {
	err = handle.QueryRowContext(ctx, "PRAGMA user_version").Scan(&found)
	if found > format {
		err = fmt.Errorf("its format is %d and this build knows %d: %w", found, format, store.ErrNewer)
	}
	return found, err
}

// adopt checks the format before anything is written.
func adopt(ctx context.Context, handle *sql.DB) error {
	found, err := checkFormat(ctx, handle)
	if err != nil {
		return err
	}
	setup := "PRAGMA journal_mode = WAL"
	if found < format {
		setup += fmt.Sprintf("; PRAGMA user_version = %d", format)
	}
	_, err = handle.ExecContext(ctx, setup)
	return err
}
