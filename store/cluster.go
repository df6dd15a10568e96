package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

// ErrLeaseLost ends a [Lease], and fails every write from then until it has
// been released.
var ErrLeaseLost = errors.New("this replica's lease has run out")

// ErrInterrupted fails a write that a shared database dropped with its
// connection. None of it was kept.
var ErrInterrupted = errors.New("the connection to the database was lost")

// ErrUnreachable is one of the answers of [DB.Check].
var ErrUnreachable = errors.New("the database cannot be reached")

// Cluster is what a [Driver] adds if several processes share its database. It
// keeps a table qtag_replicas with an id for each process whose lease stands.
type Cluster interface {
	// Begin starts a transaction that excludes the writers of every process, and
	// fails if this one's lease has been lost.
	Begin(conn *sql.Conn) (Transaction, error)
	// Listen passes on the notices of other processes. After a gap in which some
	// may have been missed, it passes the zero Notice.
	Listen(hear func(Notice))
	// Outlast reports, after a pause, whether to try again what failed with err:
	// the database is away, and may be back before this process's lease ends.
	Outlast(ctx context.Context, err error) bool
	Join(ctx context.Context) (Lease, error)
	Replica() string
	Replicas(ctx context.Context) ([]Replica, error)
}

// Transaction is a [Cluster]'s side of one group of writes.
type Transaction interface {
	// Context bounds its statements.
	Context() context.Context
	// Commit also tells the other processes the notices. It returns
	// [ErrInterrupted] only if it knows that nothing was committed.
	Commit(notices []Notice) error
}

// Lease is a process's standing among those that share a database. While it
// holds, no other takes over what is recorded under its ID.
type Lease interface {
	// ID is never used again. It is empty where the store is not shared.
	ID() string
	// Context ends, with [ErrLeaseLost], if the lease does.
	Context() context.Context
	// Valid reads the clock, and so is right even just after the process has been
	// frozen. Ask it before doing anything outside the store.
	Valid() bool
	// Release says that the holder has stopped acting under the lease.
	Release()
}

// Replica is a process that holds a lease.
type Replica struct {
	ID string `json:"id"`
	// Self says that it is this process.
	Self      bool      `json:"self,omitempty"`
	JoinedAt  time.Time `json:"joinedAt"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// Shared reports whether other processes may be using the store too.
func (db *DB) Shared() bool { return db.driver.Cluster != nil }

// Join returns the process's lease, taking one if need be. If the last was lost,
// it first waits for all its holders to release it. Where the store is not
// shared, the lease never ends.
func (db *DB) Join(ctx context.Context) (Lease, error) {
	if !db.Shared() {
		return soleLease{}, nil
	}
	return db.driver.Cluster.Join(ctx)
}

// Replica returns the ID of this process's lease. It is empty if there is none.
func (db *DB) Replica() string {
	if !db.Shared() {
		return ""
	}
	return db.driver.Cluster.Replica()
}

// Replicas lists the processes that hold a lease, oldest first. There are none
// where the store is not shared.
func (db *DB) Replicas(ctx context.Context) ([]Replica, error) {
	if !db.Shared() {
		return nil, nil
	}
	return db.driver.Cluster.Replicas(ctx)
}

// Check says why the database cannot be reached, or why the latest group of
// writes could not be committed and another cannot be now.
func (db *DB) Check(ctx context.Context) error {
	if err := db.driver.Handle.PingContext(ctx); err != nil {
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	if !db.writer.failing.Load() {
		return nil
	}
	_, err := db.Exec(ctx, `UPDATE qtag_schemas SET version = version`)
	return err
}

type soleLease struct{}

func (soleLease) ID() string               { return "" }
func (soleLease) Context() context.Context { return context.Background() }
func (soleLease) Valid() bool              { return true }
func (soleLease) Release()                 {}
