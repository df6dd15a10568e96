package postgres_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/store"
	"qtag/store/postgres"
	"qtag/store/storetest"
)

func TestAReplicaThatIsStruckOffWritesNothingUntilItJoinsAnew(t *testing.T) {
	a, b := pair(t)
	lease := join(t, a)
	require.NoError(t, a.Write(t.Context(), note("before")))
	_, err := b.Exec(t.Context(), `DELETE FROM qtag_replicas`)
	require.NoError(t, err)

	assert.ErrorIs(t, a.Write(t.Context(), note("fenced")), store.ErrLeaseLost)
	assert.ErrorIs(t, a.Check(t.Context()), store.ErrLeaseLost)
	assert.ErrorIs(t, context.Cause(lease.Context()), store.ErrLeaseLost)
	assert.False(t, lease.Valid())

	lease.Release()
	assert.NotEqual(t, lease.ID(), join(t, a).ID())
	require.NoError(t, a.Write(t.Context(), note("after")))
	assert.NoError(t, a.Check(t.Context()))
	assert.Equal(t, []string{"before", "after"}, noted(t, b))
}

func TestHoldersShareALeaseAndItsReleaseFailsNoWrite(t *testing.T) {
	a, b := pair(t)
	first, second := join(t, a), join(t, a)
	assert.Equal(t, first.ID(), second.ID())
	first.Release()
	replicas, err := a.Replicas(t.Context())
	require.NoError(t, err)
	require.Len(t, replicas, 1)
	assert.True(t, replicas[0].Self)

	require.NoError(t, a.Write(t.Context(), func(tx *store.Tx) error {
		second.Release()
		return note("kept")(tx)
	}))
	replicas, err = b.Replicas(t.Context())
	require.NoError(t, err)
	assert.Empty(t, replicas)
	assert.Empty(t, a.Replica())
}

func TestASilentReplicaIsEvictedAndLeavesItsDeadConnectionsBehind(t *testing.T) {
	w := newWire(t)
	a, b := open(t, postgres.Config{URL: w.URL, LeaseTime: shortLease}), open(t, postgres.Config{URL: w.Direct})
	silent, living := join(t, a), join(t, b)
	w.Silence()
	assert.ErrorIs(t, a.Write(t.Context(), note("unheard")), store.ErrLeaseLost)
	assert.False(t, silent.Valid())
	for listed := true; listed; { // each round waits in the database
		var err error
		_, listed, err = store.One(b.Read(t.Context()), store.Column[string], `SELECT id FROM qtag_replicas, pg_sleep(0.2) WHERE id = $1`, silent.ID())
		require.NoError(t, err)
	}
	assert.True(t, living.Valid())

	silent.Release()
	join(t, a)
	require.NoError(t, a.Write(t.Context(), note("back")))
	assert.Equal(t, []string{"back"}, noted(t, b))
}

func TestAWriterThatFreezesGivesUpTheLockAndCommitsNothing(t *testing.T) {
	url := storetest.PostgresURL(t)
	a, b := open(t, postgres.Config{URL: url, LeaseTime: shortLease}), open(t, postgres.Config{URL: url})
	err := a.Write(t.Context(), func(tx *store.Tx) error {
		assert.NoError(t, note("frozen")(tx))
		assert.NoError(t, b.Write(t.Context(), note("living")))
		return nil
	})
	assert.ErrorIs(t, err, store.ErrInterrupted)
	assert.Equal(t, []string{"living"}, noted(t, a))
}

func TestReplicasMustSeeOneVolume(t *testing.T) {
	url, volume := storetest.PostgresURL(t), t.TempDir()
	on := func(dirs ...string) postgres.Config { return postgres.Config{URL: url, SharedDirs: dirs} }
	first := join(t, open(t, on(volume)))
	join(t, open(t, on(volume))).Release()

	_, err := postgres.Open(t.Context(), on(t.TempDir()))
	assert.ErrorIs(t, err, postgres.ErrNotShared, "an empty volume")
	_, err = open(t, on(volume, t.TempDir())).Join(t.Context())
	assert.ErrorIs(t, err, postgres.ErrNotShared, "a folder that the other lacks")

	moved := filepath.Join(t.TempDir(), "moved")
	require.NoError(t, os.CopyFS(moved, os.DirFS(volume)))
	elsewhere := open(t, on(moved))
	_, err = elsewhere.Join(t.Context())
	assert.ErrorContains(t, err, first.ID()+" does not share "+moved)
	first.Release()
	assert.True(t, join(t, elsewhere).Valid(), "the volume may move while no replica runs")
}
