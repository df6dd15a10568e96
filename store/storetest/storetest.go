// Package storetest gives tests a store that is removed when they end.
//
// The store is SQLite, unless QTAG_TEST_POSTGRES holds the URL of a PostgreSQL
// database; each test then gets a schema of its own there. Running a package's
// tests both ways shows that its SQL suits both.
package storetest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // registers the driver

	"qtag/store"
	"qtag/store/sqlite"
)

// PostgresVariable names the environment variable that holds the URL.
const PostgresVariable = "QTAG_TEST_POSTGRES"

// State is stored data that outlives a handle, for tests of restarts.
type State struct {
	tb testing.TB
	// Dir is the state folder.
	Dir string
	url string // empty for SQLite
}

// New returns empty state.
func New(tb testing.TB) *State {
	tb.Helper()
	s := &State{tb: tb, Dir: tb.TempDir()}
	if os.Getenv(PostgresVariable) != "" {
		s.url = PostgresURL(tb)
	}
	return s
}

// Open opens the state. Close the handle before opening it again.
func (s *State) Open() *store.DB {
	s.tb.Helper()
	db, err := s.open()
	if err != nil {
		s.tb.Fatal(err)
	}
	s.tb.Cleanup(func() {
		if err := db.Close(); err != nil {
			s.tb.Error(err)
		}
	})
	return db
}

func (s *State) open() (*store.DB, error) {
	if s.url == "" {
		return sqlite.Open(context.Background(), s.Dir)
	}
	// Not package postgres, whose lease and listener would stop virtual time.
	handle, err := sql.Open("pgx", s.url)
	if err != nil {
		return nil, err
	}
	handle.SetMaxOpenConns(4)
	handle.SetMaxIdleConns(4)
	return store.New(store.Driver{Handle: handle, Begin: "BEGIN", Serial: "BIGSERIAL PRIMARY KEY", Close: handle.Close}), nil
}

// Open returns an empty store.
func Open(tb testing.TB) *store.DB {
	tb.Helper()
	return New(tb).Open()
}

// PostgresURL returns the URL of an empty schema, or skips the test if there is
// no database.
func PostgresURL(tb testing.TB) string {
	tb.Helper()
	address, err := url.Parse(os.Getenv(PostgresVariable))
	if err != nil {
		tb.Fatal(err)
	}
	if address.Scheme == "" {
		tb.Skipf("set %s to a postgres:// URL to run this", PostgresVariable)
	}
	database, schema := address.String(), "test_"+strings.ToLower(rand.Text())
	run := func(statement string) {
		handle, err := sql.Open("pgx", database)
		if err == nil {
			defer handle.Close()
			_, err = handle.ExecContext(context.Background(), statement)
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	run("CREATE SCHEMA " + schema)
	tb.Cleanup(func() { run("DROP SCHEMA " + schema + " CASCADE") })
	query := address.Query()
	query.Set("search_path", schema)
	address.RawQuery = query.Encode()
	return address.String()
}
