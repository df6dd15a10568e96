package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"qtag/store"
)

// ErrNotEmpty is returned by [Import] for a database that is, or has been, in use.
var ErrNotEmpty = errors.New("the database already holds a state of qtag's; use an empty database or schema")

const (
	sqliteSerial = "INTEGER PRIMARY KEY AUTOINCREMENT"
	// importBatch rows of the widest table stay under the limit on parameters.
	importBatch = 32
)

// Import copies every qtag_* table of a SQLite store, a host's own included,
// into a PostgreSQL one, wholly or not at all. It returns the number of rows.
func Import(ctx context.Context, to, from *store.DB) (rows int, err error) {
	if !to.Shared() || from.Shared() {
		return 0, errors.New("postgres: Import copies from SQLite to PostgreSQL")
	}
	c := &copier{from: from.Read(ctx)}
	err = to.Write(ctx, func(tx *store.Tx) error {
		c.to = tx
		if err := c.clear(); err != nil {
			return err
		}
		return c.copyAll()
	})
	if err != nil {
		return 0, fmt.Errorf("postgres: import: %w", err)
	}
	return c.rows, nil
}

type copier struct {
	from store.Reader
	to   *store.Tx
	rows int
}

func quoteName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// clear drops the tables that were made and never used.
func (c *copier) clear() error {
	tables, err := store.All(c.to, store.Column[string], `SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()
		AND tablename LIKE 'qtag\_%' AND tablename NOT IN ('qtag_schemas', 'qtag_volumes', 'qtag_commits')`)
	if err != nil {
		return err
	}
	for _, table := range tables {
		switch _, used, err := store.One(c.to, store.Column[int], `SELECT 1 FROM `+quoteName(table)+` LIMIT 1`); {
		case err != nil:
			return err
		case used:
			return fmt.Errorf("%s has rows: %w", table, ErrNotEmpty)
		case table == "qtag_replicas":
		default:
			if err := c.to.Do(`DROP TABLE ` + quoteName(table)); err != nil {
				return err
			}
		}
	}
	return c.to.Do(`DELETE FROM qtag_schemas WHERE name <> $1`, schema.Name)
}

// copyAll makes the tables from SQLite's own record of their SQL, which both databases read.
func (c *copier) copyAll() error {
	type object struct{ kind, name, sql string }
	objects, err := store.All(c.from, func(row store.Row) (o object, err error) {
		err = row.Scan(&o.kind, &o.name, &o.sql)
		return o, err
	}, `SELECT type, name, sql FROM sqlite_master WHERE tbl_name LIKE 'qtag\_%' ESCAPE '\' AND sql IS NOT NULL ORDER BY type = 'index', rowid`)
	if err != nil {
		return err
	}
	for _, o := range objects {
		if o.name != "qtag_schemas" {
			err = c.to.Do(strings.ReplaceAll(o.sql, sqliteSerial, serial))
		}
		if err == nil && o.kind == "table" {
			err = c.copyTable(o.name)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", o.name, err)
		}
	}
	return nil
}

type column struct {
	name, kind string
	serial     bool
}

func (c *copier) copyTable(table string) error {
	columns, err := store.All(c.to, func(row store.Row) (col column, err error) {
		err = row.Scan(&col.name, &col.kind, &col.serial)
		return col, err
	}, `SELECT attname::text, atttypid::regtype::text, attidentity <> '' FROM pg_attribute
		WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, quoteName(table))
	if err != nil {
		return err
	}
	if err := c.copyRows(quoteName(table), columns); err != nil {
		return err
	}
	i := slices.IndexFunc(columns, func(col column) bool { return col.serial })
	if i < 0 {
		return nil
	}
	// The ids of rows that have been removed are not used again either.
	last, _, err := store.One(c.from, store.Column[int64], `SELECT seq FROM sqlite_sequence WHERE name = $1`, table)
	if err != nil {
		return err
	}
	return c.to.Do(`SELECT setval(pg_get_serial_sequence($1, $2), $3, false)`, quoteName(table), columns[i].name, last+1)
}

func (c *copier) copyRows(table string, columns []column) error {
	names := make([]string, len(columns))
	for i, col := range columns {
		names[i] = quoteName(col.name)
	}
	list := strings.Join(names, ", ")
	var batch []any
	flush := func() error {
		defer func() { batch = batch[:0] }()
		if len(batch) == 0 {
			return nil
		}
		return c.to.Do(`INSERT INTO `+table+` (`+list+`) VALUES `+placeholders(len(batch), len(columns)), batch...)
	}
	err := store.Each(c.from, func(row store.Row) error {
		values, err := scanFor(columns, row)
		if c.rows, batch = c.rows+1, append(batch, values...); err != nil || len(batch) < importBatch*len(columns) {
			return err
		}
		return flush()
	}, `SELECT `+list+` FROM `+table)
	if err != nil {
		return err
	}
	return flush()
}

func scanFor(columns []column, row store.Row) ([]any, error) {
	values, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	err := row.Scan(targets...)
	for i, col := range columns {
		if number, ok := values[i].(int64); ok && col.kind == "boolean" {
			values[i] = number != 0
		}
	}
	return values, err
}

// placeholders gives "($1, $2), ($3, $4)" for four values in rows of two.
func placeholders(values, width int) string {
	var text strings.Builder
	for i := range values {
		if i > 0 && i%width == 0 {
			text.WriteString("), (")
		} else if i > 0 {
			text.WriteString(", ")
		}
		fmt.Fprintf(&text, "$%d", i+1)
	}
	return "(" + text.String() + ")"
}
