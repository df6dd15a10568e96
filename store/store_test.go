package store_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/store"
	"qtag/store/storetest"
)

var (
	notes      = store.Schema{Name: "notes", Steps: []string{`CREATE TABLE qtag_notes (id {{serial}}, note TEXT NOT NULL UNIQUE)`}}
	errRefused = errors.New("refused")
)

type change = func(*store.Tx) error

func withNotes(tb testing.TB, db *store.DB) *store.DB {
	tb.Helper()
	require.NoError(tb, db.Migrate(tb.Context(), notes))
	return db
}

func add(note string) change {
	return func(tx *store.Tx) error { return tx.Do(`INSERT INTO qtag_notes (note) VALUES ($1)`, note) }
}

func addThen(note string, next change) change {
	return func(tx *store.Tx) error {
		if err := add(note)(tx); err != nil {
			return err
		}
		return next(tx)
	}
}

func refuse(*store.Tx) error { return errRefused }

func explode(*store.Tx) error { panic("boom") }

func stored(t *testing.T, db *store.DB) []string {
	t.Helper()
	all, err := store.All(db.Read(t.Context()), store.Column[string], `SELECT note FROM qtag_notes ORDER BY id`)
	assert.NoError(t, err)
	return all
}

// hold occupies the writer, inside a synctest bubble, until release is called.
func hold(t *testing.T, db *store.DB) (release func()) {
	held := make(chan struct{})
	go func() { assert.NoError(t, db.Write(t.Context(), func(*store.Tx) error { <-held; return nil })) }()
	synctest.Wait()
	return func() {
		close(held)
		synctest.Wait()
	}
}

// together submits changes in order while the writer is busy, so they form a group.
func together(t *testing.T, db *store.DB, changes ...change) []error {
	release, results := hold(t, db), make([]error, len(changes))
	for i, next := range changes {
		go func() { results[i] = db.Write(t.Context(), next) }()
		synctest.Wait()
	}
	release()
	return results
}

func TestWaitingWritesShareACommitInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := withNotes(t, storetest.Open(t))
		var order []string
		step := func(note string) change {
			return addThen(note, func(tx *store.Tx) error {
				assert.Empty(t, stored(t, db), "nothing commits before the last write has run")
				tx.AfterCommit(func() {
					assert.Len(t, stored(t, db), 3)
					order = append(order, note)
				})
				return nil
			})
		}
		require.NoError(t, errors.Join(together(t, db, step("c"), step("a"), step("b"))...))
		assert.Equal(t, []string{"c", "a", "b"}, stored(t, db))
		assert.Equal(t, []string{"c", "a", "b"}, order)
	})
}

func TestAFailedWriteDoesNotSpoilItsGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := withNotes(t, storetest.Open(t))
		results := together(t, db, add("first"), addThen("refused", func(tx *store.Tx) error {
			tx.AfterCommit(func() { t.Error("AfterCommit ran for a failed write") })
			return errRefused
		}), addThen("panicked", explode), addThen("duplicate", add("first")), add("last"))
		assert.NoError(t, results[0])
		assert.ErrorIs(t, results[1], errRefused)
		assert.ErrorContains(t, results[2], "boom")
		assert.ErrorContains(t, results[3], "constraint")
		assert.NoError(t, results[4])
		assert.Equal(t, []string{"first", "last"}, stored(t, db))
	})
}

func TestAFailedLoneWriteKeepsNothing(t *testing.T) {
	db := withNotes(t, storetest.Open(t))
	assert.ErrorIs(t, db.Write(t.Context(), addThen("a", refuse)), errRefused)
	assert.ErrorContains(t, db.Write(t.Context(), addThen("b", explode)), "boom")
	require.NoError(t, db.Write(t.Context(), add("c")))
	assert.Equal(t, []string{"c"}, stored(t, db))
}

func TestTryUndoesOnlyItsPart(t *testing.T) {
	db := withNotes(t, storetest.Open(t))
	require.NoError(t, db.Write(t.Context(), addThen("before", func(tx *store.Tx) error {
		assert.ErrorContains(t, tx.Try(addThen("panicked", explode)), "boom")
		assert.ErrorIs(t, tx.Try(func(tx *store.Tx) error {
			assert.NoError(t, tx.Try(add("inside a failure")))
			tx.AfterCommit(func() { t.Error("AfterCommit ran for an undone part") })
			return errRefused
		}), errRefused)
		return tx.Try(add("after"))
	})))
	assert.Equal(t, []string{"before", "after"}, stored(t, db))
}

// A database may drop the whole transaction, as SQLite does on a full disk.
func TestNothingIsWrittenAfterATransactionIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := withNotes(t, storetest.Open(t))
		carryOn := func(tx *store.Tx) error {
			_ = tx.Try(func(tx *store.Tx) error { return errors.Join(tx.Do("ROLLBACK"), errRefused) })
			return add("stray")(tx)
		}
		assert.ErrorIs(t, db.Write(t.Context(), carryOn), errRefused)
		for _, err := range together(t, db, add("before"), carryOn, add("after")) {
			assert.ErrorIs(t, err, errRefused)
		}
		require.NoError(t, db.Write(t.Context(), add("recovered")))
		assert.Equal(t, []string{"recovered"}, stored(t, db))
	})
}

func TestASubmittedWriteOutlivesItsContextAndClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		state := storetest.New(t)
		db := withNotes(t, state.Open())
		ctx, cancel := context.WithCancel(t.Context())
		release := hold(t, db)
		go func() { assert.NoError(t, db.Write(ctx, add("submitted"))) }()
		synctest.Wait()
		cancel()
		assert.ErrorIs(t, db.Write(ctx, add("cancelled")), context.Canceled)
		go func() { assert.NoError(t, db.Close()) }()
		synctest.Wait()
		assert.ErrorIs(t, db.Write(t.Context(), add("late")), store.ErrClosed)
		release()
		require.NoError(t, db.Close())
		assert.Equal(t, []string{"submitted"}, stored(t, state.Open()))
	})
}

func TestQueries(t *testing.T) {
	db := withNotes(t, storetest.Open(t))
	changed, err := db.Exec(t.Context(), `INSERT INTO qtag_notes (note) VALUES ($1), ($2)`, "a", "'; --中")
	require.NoError(t, err)
	assert.EqualValues(t, 2, changed)
	for note, want := range map[string]bool{"'; --中": true, "absent": false} {
		_, found, err := store.One(db.Read(t.Context()), store.Column[int], `SELECT id FROM qtag_notes WHERE note = $1`, note)
		require.NoError(t, err)
		assert.Equal(t, want, found)
	}
	visits := 0
	assert.ErrorIs(t, store.Each(db.Read(t.Context()), func(store.Row) error { visits++; return errRefused }, `SELECT id FROM qtag_notes`), errRefused)
	assert.Equal(t, 1, visits)
	_, err = store.All(db.Read(t.Context()), store.Column[int], `SELECT note FROM qtag_notes`)
	assert.ErrorContains(t, err, "Scan")
}

func TestAPanickingVisitorReleasesItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // the bubble reports a wait for a leaked connection
		db := withNotes(t, storetest.Open(t))
		for range 50 {
			assert.Panics(t, func() {
				_ = store.Each(db.Read(context.WithoutCancel(t.Context())), func(store.Row) error { panic("boom") }, `SELECT 1`)
			})
		}
	})
}

func TestSerialKeysAreNeverReused(t *testing.T) {
	db := withNotes(t, storetest.Open(t))
	require.NoError(t, db.Write(t.Context(), addThen("a", func(tx *store.Tx) error { return tx.Do(`DELETE FROM qtag_notes`) })))
	require.NoError(t, db.Write(t.Context(), add("b")))
	id, _, err := store.One(db.Read(t.Context()), store.Column[int], `SELECT id FROM qtag_notes`)
	require.NoError(t, err)
	assert.Equal(t, 2, id)
}

func TestTimesRoundTrip(t *testing.T) {
	for _, moment := range []time.Time{{}, time.UnixMilli(1_700_000_000_123)} {
		assert.Equal(t, moment, store.Time(store.Millis(moment)))
	}
}

func TestMigrate(t *testing.T) {
	db := withNotes(t, storetest.Open(t))
	later := func(last string) store.Schema {
		return store.Schema{Name: notes.Name, Steps: []string{notes.Steps[0], `INSERT INTO qtag_notes (note) VALUES ('two')`, last}}
	}
	assert.ErrorContains(t, db.Migrate(t.Context(), later(`CREATE TABLE qtag_more (id BIGINT); NOT SQL`)), "notes tables to version 3")
	assert.Empty(t, stored(t, db), "a failed migration keeps none of its steps")
	for range 2 {
		require.NoError(t, db.Migrate(t.Context(), later(`CREATE TABLE qtag_more (id BIGINT)`)))
	}
	assert.Equal(t, []string{"two"}, stored(t, db), "each step runs once")
	assert.ErrorIs(t, db.Migrate(t.Context(), notes), store.ErrNewer)
}

func BenchmarkWrite(b *testing.B) {
	for name, writersPerCPU := range map[string]int{"alone": 0, "grouped": 100} {
		b.Run(name, func(b *testing.B) {
			db := storetest.Open(b)
			require.NoError(b, db.Migrate(b.Context(), store.Schema{Name: "log", Steps: []string{`CREATE TABLE qtag_log (id {{serial}}, line TEXT)`}}))
			write := func() {
				_, err := db.Exec(b.Context(), `INSERT INTO qtag_log (line) VALUES ($1)`, "a line")
				assert.NoError(b, err)
			}
			b.ResetTimer()
			if writersPerCPU == 0 {
				for range b.N {
					write()
				}
				return
			}
			b.SetParallelism(writersPerCPU)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					write()
				}
			})
		})
	}
}

func TestAnyTextCanBeStored(t *testing.T) {
	db := withNotes(t, storetest.Open(t))
	require.NoError(t, db.Write(t.Context(), add(store.Text("部署\x00a\xff"))))
	stored, err := store.All(db.Read(t.Context()), store.Column[string], `SELECT note FROM qtag_notes`)
	require.NoError(t, err)
	assert.Equal(t, []string{"部署\uFFFDa\uFFFD"}, stored)
}
