package postgres_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"qtag/store"
	"qtag/store/postgres"
)

func TestAWriteLearnsWhatBecameOfItsCommit(t *testing.T) {
	w := newWire(t)
	db := open(t, postgres.Config{URL: w.URL})
	w.LoseReply.Store(true)
	committed := false
	require.NoError(t, db.Write(t.Context(), func(tx *store.Tx) error {
		tx.AfterCommit(func() { committed = true })
		return note("reply lost")(tx)
	}))
	assert.True(t, committed)
	assert.False(t, w.LoseReply.Load())

	w.LoseCommit.Store(true)
	assert.ErrorIs(t, db.Write(t.Context(), note("commit lost")), store.ErrInterrupted)
	w.LoseCommit.Store(true)
	require.NoError(t, db.Insist(t.Context(), note("insisted")))
	assert.Equal(t, []string{"reply lost", "insisted"}, noted(t, db))
}

func TestALostConnectionIsNotBlamedOnTheChange(t *testing.T) {
	w := newWire(t)
	db := open(t, postgres.Config{URL: w.URL})
	symptom := errors.New("a hook failed")
	hook := func(tx *store.Tx) error {
		assert.NoError(t, note("begun")(tx))
		w.Cut()
		return errors.Join(symptom, note("cut")(tx))
	}
	inGroup := func(tx *store.Tx) error {
		assert.Error(t, tx.Try(hook))
		return nil
	}
	for _, change := range []func(*store.Tx) error{hook, inGroup} {
		err := db.Write(t.Context(), change)
		assert.ErrorIs(t, err, store.ErrInterrupted)
		assert.NotErrorIs(t, err, symptom)
	}
}

func TestAReplicaWaitsOutAShortOutageAndSaysWhy(t *testing.T) {
	w := newWire(t)
	db := open(t, postgres.Config{URL: w.URL})
	lease := join(t, db)
	w.Down.Store(true)
	w.Cut()
	var during errgroup.Group
	during.Go(func() error { return db.Write(t.Context(), note("waited")) })
	during.Go(func() error {
		_, err := store.All(db.Read(t.Context()), store.Column[int], `SELECT 1`)
		return err
	})
	assert.ErrorContains(t, db.Check(t.Context()), "the database cannot be reached")
	for range 8 {
		<-w.Refused
	}
	w.Down.Store(false)

	require.NoError(t, during.Wait())
	assert.True(t, lease.Valid())
	assert.Equal(t, []string{"waited"}, noted(t, db))
	_, err := store.All(db.Read(t.Context()), store.Column[int], `SELECT 1 FROM missing`)
	assert.ErrorContains(t, err, "missing", "a bad statement is no outage")
}

func TestNoticesReachOtherProcessesAndAGapIsMadeKnown(t *testing.T) {
	w := newWire(t)
	a, b := open(t, postgres.Config{URL: w.Direct}), open(t, postgres.Config{URL: w.URL})
	heard := make(chan string, 16)
	defer b.Subscribe("it's a topic", func(detail string) { heard <- detail })()
	w.Cut()
	assert.Empty(t, <-heard)

	tell := func(detail string, outcome error) {
		assert.Equal(t, outcome, a.Write(t.Context(), func(tx *store.Tx) error {
			tx.Notify("it's a topic", detail)
			return outcome
		}))
	}
	const awkward = "'; \\ \x00 \xff 群"
	tell("undone", errors.New("no"))
	tell(awkward, nil)
	detail := <-heard
	for detail == "" { // it may have begun to listen twice
		tell(awkward, nil)
		detail = <-heard
	}
	assert.Equal(t, awkward, detail)
	tell(string(make([]byte, 10_000)), nil)
	for detail != "" {
		assert.Equal(t, awkward, detail)
		detail = <-heard
	}
}
