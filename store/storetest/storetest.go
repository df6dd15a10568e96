// Package storetest gives tests a store that is removed when they end.
package storetest

import (
	"context"
	"testing"

	"qtag/store"
	"qtag/store/sqlite"
)

// State is stored data that outlives a handle, for tests of restarts.
type State struct {
	tb testing.TB
	// Dir is the state folder.
	Dir string
}

// New returns empty state.
func New(tb testing.TB) *State {
	tb.Helper()
	return &State{tb: tb, Dir: tb.TempDir()}
}

// Open opens the state. Close the handle before opening it again.
func (s *State) Open() *store.DB {
	s.tb.Helper()
	db, err := sqlite.Open(context.Background(), s.Dir)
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

// Open returns an empty store.
func Open(tb testing.TB) *store.DB {
	tb.Helper()
	return New(tb).Open()
}
