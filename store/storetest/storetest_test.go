package storetest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/store"
	"qtag/store/storetest"
)

func TestStateOutlivesAHandleAndIsItsOwn(t *testing.T) {
	const create = `CREATE TABLE qtag_marks (id BIGINT)`
	state := storetest.New(t)
	for _, db := range []*store.DB{state.Open(), storetest.Open(t)} {
		_, err := db.Exec(t.Context(), create)
		require.NoError(t, err)
		require.NoError(t, db.Close())
	}
	_, err := state.Open().Exec(t.Context(), create)
	assert.ErrorContains(t, err, "already exists")
}

func TestAStoreIsClosedWhenItsTestEnds(t *testing.T) {
	var db *store.DB
	t.Run("owner", func(t *testing.T) { db = storetest.Open(t) })
	_, err := db.Exec(t.Context(), `SELECT 1`)
	assert.ErrorIs(t, err, store.ErrClosed)
}
