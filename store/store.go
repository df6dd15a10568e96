// Package store is the SQL handle that every stateful part of qtag shares:
// transactions, group commit and numbered migrations.
//
// Writes run one at a time, in the order they were submitted, so a write may
// read, decide and update with no further locking. Those that wait together
// share one commit and one disk sync, and each returns only once it is durable.
//
// Every package keeps its own qtag_* tables, in the SQL that SQLite and
// PostgreSQL share, with $1-style parameters. The drivers are subpackages.
package store

import (
	"context"
	"database/sql"
	"errors"
	"sync"
)

// ErrClosed is returned for a write after [DB.Close].
var ErrClosed = errors.New("store: closed")

// ErrDisk fails a write that the disk did not take. It is no fault of the change,
// which is worth trying again later.
var ErrDisk = errors.New("the disk is full or failing")

// Driver is what a database package gives to [New].
type Driver struct {
	// Handle is the connection pool. Writes keep one connection of it.
	Handle *sql.DB
	// Begin starts a transaction that excludes every other writer.
	Begin string
	// Cluster, if several processes share the database, takes the place of Begin.
	Cluster Cluster
	// Serial declares a primary key that rises and is never reused.
	Serial string
	// BlamesDisk, if set, picks out the database's errors that are [ErrDisk].
	BlamesDisk func(error) bool
	// Close releases the handle and whatever else the driver holds.
	Close func() error
}

// DB is an open store. It is safe for concurrent use.
type DB struct {
	driver Driver
	reads  statements
	writer writer
	close  func() error
}

// New wraps a database. Programs call a driver's Open instead.
func New(driver Driver) *DB {
	db := &DB{driver: driver}
	db.reads.source = driver.Handle
	db.writer.driver = driver
	if driver.Cluster != nil {
		driver.Cluster.Listen(db.writer.listeners.tell)
	}
	db.close = sync.OnceValue(func() error {
		db.writer.stop()
		db.reads.close()
		return driver.Close()
	})
	return db
}

// Close finishes the writes already submitted and closes the database.
func (db *DB) Close() error { return db.close() }

// Write runs change in a transaction and returns once that is committed. If
// change fails or panics, none of it is kept.
//
// Other writes wait for change, so it must be quick and must not call Write.
// A write that has been submitted is not abandoned when ctx ends, so that the
// caller always learns what became of it.
func (db *DB) Write(ctx context.Context, change func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return db.writer.submit(change)
}

// Insist is [DB.Write] for a change that may be called again: it is, if the
// write fails with [ErrInterrupted].
func (db *DB) Insist(ctx context.Context, change func(*Tx) error) error {
	const attempts = 3 // a change may itself be what breaks the connection
	for attempt := 1; ; attempt++ {
		if err := db.Write(ctx, change); attempt == attempts || !errors.Is(err, ErrInterrupted) {
			return err
		}
	}
}

// Exec is a [DB.Write] of one statement. It returns how many rows changed.
func (db *DB) Exec(ctx context.Context, query string, args ...any) (changed int64, err error) {
	err = db.Insist(ctx, func(tx *Tx) error {
		changed, err = tx.Exec(query, args...)
		return err
	})
	return changed, err
}

// Read returns a view of what has been committed. It never waits for a write.
func (db *DB) Read(ctx context.Context) Reader {
	if db.Shared() {
		return patientView{view{ctx, &db.reads}, db.driver.Cluster}
	}
	if ctx.Err() == nil {
		ctx = context.Background() // on a local file, watching ctx costs more than most queries
	}
	return view{ctx, &db.reads}
}
