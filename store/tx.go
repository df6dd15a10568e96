package store

import (
	"cmp"
	"context"
	"database/sql"

	"qtag/internal/guard"
)

// Tx is one write in progress. It is valid only inside the function given to
// [DB.Write].
type Tx struct {
	ctx        context.Context
	conn       *sql.Conn
	statements statements
	committed  []func()
	notices    []Notice
	owed       int   // the innermost calls of Try that have no savepoint yet
	broken     error // the transaction is in an unknown state and must not commit
}

// Exec runs a statement and returns how many rows it changed.
func (tx *Tx) Exec(query string, args ...any) (changed int64, err error) {
	if err := tx.ready(); err != nil {
		return 0, err
	}
	return tx.exec(query, args...)
}

func (tx *Tx) exec(query string, args ...any) (changed int64, err error) {
	statement, err := tx.statements.get(tx.ctx, query)
	if err != nil {
		return 0, err
	}
	result, err := statement.ExecContext(tx.ctx, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// ready sets the savepoints that Try has put off. With the transaction gone it
// fails, since a statement would then commit by itself.
func (tx *Tx) ready() error {
	for ; tx.owed > 0; tx.owed-- {
		tx.control("SAVEPOINT qtag")
	}
	return tx.broken
}

func (tx *Tx) control(statement string) {
	if tx.broken == nil {
		_, tx.broken = tx.exec(statement)
	}
}

// Do is [Tx.Exec] for callers that need no count.
func (tx *Tx) Do(query string, args ...any) error {
	_, err := tx.Exec(query, args...)
	return err
}

// Query runs a query that sees the transaction's own changes. Close the rows
// before the next statement.
func (tx *Tx) Query(query string, args ...any) (*sql.Rows, error) {
	if err := tx.ready(); err != nil {
		return nil, err
	}
	return view{tx.ctx, &tx.statements}.Query(query, args...)
}

// AfterCommit calls do once the write is durable, before Write returns, and
// never if the write fails. Such calls run one at a time in commit order, which
// keeps state in memory in step with the store. They must not block or panic.
func (tx *Tx) AfterCommit(do func()) { tx.committed = append(tx.committed, do) }

// Try runs part of a write. If the part fails or panics it alone is undone, and
// the write may go on.
func (tx *Tx) Try(part func(*Tx) error) error {
	if tx.broken != nil {
		return tx.broken
	}
	callbacks, notices := len(tx.committed), len(tx.notices)
	tx.owed++ // most hooks run no statement for most events
	err := tx.call(part)
	if err != nil {
		tx.committed, tx.notices = tx.committed[:callbacks], tx.notices[:notices]
	}
	if tx.owed > 0 {
		tx.owed--
		return err
	}
	if err != nil && tx.broken == nil {
		// A full disk makes SQLite drop the whole transaction, savepoint included.
		if tx.control("ROLLBACK TO SAVEPOINT qtag"); tx.broken != nil {
			tx.broken = err
		}
	}
	tx.control("RELEASE SAVEPOINT qtag")
	return cmp.Or(err, tx.broken)
}

func (tx *Tx) call(change func(*Tx) error) error {
	return guard.Call(func() error { return change(tx) })
}

// script runs statements that are used once, and so are not worth keeping.
func (tx *Tx) script(statements string) error {
	_, err := tx.conn.ExecContext(tx.ctx, statements)
	return err
}
