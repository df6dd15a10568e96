package store

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync"
	"time"
)

// Reader runs queries, inside a transaction ([Tx]) or outside one ([DB.Read]).
// Each distinct query is prepared once and kept, so values belong in its
// parameters, never in its text.
type Reader interface {
	Query(query string, args ...any) (*sql.Rows, error)
}

// Row is one result of a query.
type Row interface {
	Scan(dest ...any) error
}

// Each calls visit for every row, in constant memory.
func Each(r Reader, visit func(Row) error, query string, args ...any) error {
	rows, err := r.Query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close() // a visit that panics must not keep one of the few connections
	for err == nil && rows.Next() {
		err = visit(rows)
	}
	return errors.Join(err, rows.Err(), rows.Close())
}

// All collects a query's rows.
func All[T any](r Reader, scan func(Row) (T, error), query string, args ...any) ([]T, error) {
	var all []T
	err := Each(r, func(row Row) error {
		value, err := scan(row)
		all = append(all, value)
		return err
	}, query, args...)
	if err != nil {
		return nil, err
	}
	return all, nil
}

// One returns the row of a query that has at most one.
func One[T any](r Reader, scan func(Row) (T, error), query string, args ...any) (value T, found bool, err error) {
	err = Each(r, func(row Row) (err error) {
		value, err = scan(row)
		found = true
		return err
	}, query, args...)
	return value, found && err == nil, err
}

// Column scans a row of a single column, for [All] and [One].
func Column[T any](row Row) (value T, err error) {
	err = row.Scan(&value)
	return value, err
}

// Text makes outside text fit for a TEXT column in every database, by replacing
// NUL and invalid UTF-8.
func Text[T ~string](text T) T {
	return T(strings.ToValidUTF8(strings.ReplaceAll(string(text), "\x00", "\uFFFD"), "\uFFFD"))
}

// Millis is how times are stored: Unix milliseconds, and 0 for the zero time.
// They come from the caller's clock, which the database's own would ignore.
func Millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// Time reverses [Millis].
func Time(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

type view struct {
	ctx        context.Context
	statements *statements
}

func (v view) Query(query string, args ...any) (*sql.Rows, error) {
	if err := v.ctx.Err(); err != nil {
		return nil, err
	}
	statement, err := v.statements.get(v.ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(v.ctx, args...)
}

// patientView makes a restart of the database a pause rather than a failure.
type patientView struct {
	view
	cluster Cluster
}

func (v patientView) Query(query string, args ...any) (*sql.Rows, error) {
	for {
		if rows, err := v.view.Query(query, args...); err == nil || !v.cluster.Outlast(v.ctx, err) {
			return rows, err
		}
	}
}

// statements prepares each query once: parsing costs more than most of them do.
type statements struct {
	source interface {
		PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	}
	prepared sync.Map // query → *sql.Stmt
}

func (s *statements) get(ctx context.Context, query string) (*sql.Stmt, error) {
	if known, ok := s.prepared.Load(query); ok {
		return known.(*sql.Stmt), nil
	}
	statement, err := s.source.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	if known, raced := s.prepared.LoadOrStore(query, statement); raced {
		return known.(*sql.Stmt), statement.Close()
	}
	return statement, nil
}

func (s *statements) close() {
	for _, statement := range s.prepared.Range {
		_ = statement.(*sql.Stmt).Close() // its connection is closed next
	}
	s.prepared.Clear()
}
