package postgres_test

import (
	"database/sql"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"qtag/store"
	"qtag/store/postgres"
	"qtag/store/sqlite"
	"qtag/store/storetest"
)

func TestWritesOfAllProcessesRunOneAtATime(t *testing.T) {
	a, b := pair(t)
	var writers errgroup.Group
	for i := range 100 {
		writers.Go(func() error {
			return []*store.DB{a, b}[i%2].Write(t.Context(), func(tx *store.Tx) error {
				count, _, err := store.One(tx, store.Column[string], `SELECT COUNT(*) FROM qtag_notes`)
				if err != nil {
					return err
				}
				return note(count)(tx)
			})
		})
	}
	require.NoError(t, writers.Wait())
	distinct, _, err := store.One(a.Read(t.Context()), store.Column[int], `SELECT COUNT(DISTINCT body) FROM qtag_notes`)
	require.NoError(t, err)
	assert.Equal(t, 100, distinct)
}

func TestAFailedStatementCostsOnlyItsOwnWrite(t *testing.T) {
	db, _ := pair(t)
	require.NoError(t, db.Write(t.Context(), func(tx *store.Tx) error {
		assert.Error(t, tx.Try(func(tx *store.Tx) error {
			_, err := store.All(tx, store.Column[int], `SELECT 1 / 0`)
			return err
		}))
		return note("kept")(tx)
	}))
	assert.Error(t, db.Write(t.Context(), func(tx *store.Tx) error {
		assert.NoError(t, note("dropped")(tx))
		assert.Error(t, tx.Do(`SELECT 1 / 0`))
		return nil
	}), "a write that hides an error is not reported as stored")
	assert.Equal(t, []string{"kept"}, noted(t, db))
}

func TestProcessesThatStartTogetherMigrateOnce(t *testing.T) {
	config := postgres.Config{URL: storetest.PostgresURL(t), SharedDirs: []string{t.TempDir()}}
	seeded := store.Schema{Name: notes.Name, Steps: append([]string{notes.Steps[0]}, `INSERT INTO qtag_notes (body) VALUES ('once')`)}
	dbs := make([]*store.DB, 4)
	var starts errgroup.Group
	for i := range dbs {
		starts.Go(func() (err error) {
			if dbs[i], err = postgres.Open(t.Context(), config); err != nil {
				return err
			}
			t.Cleanup(func() { dbs[i].Close() })
			return dbs[i].Migrate(t.Context(), seeded)
		})
	}
	require.NoError(t, starts.Wait())
	assert.Equal(t, []string{"once"}, noted(t, dbs[0]))

	assert.ErrorIs(t, dbs[0].Migrate(t.Context(), notes), store.ErrNewer)
	_, err := dbs[0].Exec(t.Context(), `UPDATE qtag_schemas SET version = 99`)
	require.NoError(t, err)
	_, err = postgres.Open(t.Context(), config)
	assert.ErrorIs(t, err, store.ErrNewer)
}

func TestTheHostsHandleIsLeftOpenAndAsItWas(t *testing.T) {
	handle, err := sql.Open("pgx", storetest.PostgresURL(t))
	require.NoError(t, err)
	defer handle.Close()
	handle.SetMaxOpenConns(3)
	_, err = postgres.Open(t.Context(), postgres.Config{Handle: handle})
	assert.ErrorContains(t, err, "needs 4")

	handle.SetMaxOpenConns(4)
	db := open(t, postgres.Config{Handle: handle})
	lease := join(t, db)
	require.NoError(t, db.Write(t.Context(), note("shared")))
	assert.Equal(t, []string{"shared"}, noted(t, db))
	lease.Release()
	require.NoError(t, db.Close())

	assert.Zero(t, handle.Stats().InUse)
	var timeout string
	require.NoError(t, handle.QueryRowContext(t.Context(), `SHOW idle_in_transaction_session_timeout`).Scan(&timeout))
	assert.Equal(t, "0", timeout)
}

func TestABadConfigIsRefusedWithoutItsPassword(t *testing.T) {
	const password = "hunter2hunter2"
	refusing := newWire(t)
	refusing.Down.Store(true)
	address, err := url.Parse(refusing.URL)
	require.NoError(t, err)
	address.User = url.UserPassword("qtag", password)
	other, err := sql.Open("sqlite", ":memory:")
	require.NoError(t, err)
	defer other.Close()
	for want, config := range map[string]postgres.Config{
		"give one of URL and Handle": {},
		"not pgx's":                  {Handle: other},
		"LeaseTime":                  {URL: address.String(), LeaseTime: 10},
		"failed to connect":          {URL: address.String()},
		"URL cannot be read":         {URL: "postgres://qtag:" + password + "/x@127.0.0.1:port"},
		"should look like":           {URL: "password='" + password},
		"no schema":                  {URL: strings.Replace(refusing.Direct, "search_path=", "search_path=missing", 1)},
		"no state":                   {URL: refusing.Direct, Existing: true, SharedDirs: []string{t.TempDir()}},
	} {
		_, err := postgres.Open(t.Context(), config)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), password)
	}
}

func TestImportCopiesEveryTableOnceAndKeepsIDsRising(t *testing.T) {
	to, _ := pair(t)
	from, err := sqlite.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	defer from.Close()
	flags := store.Schema{Name: "host", Steps: []string{
		`CREATE TABLE qtag_flags (name TEXT PRIMARY KEY, raised BOOLEAN NOT NULL DEFAULT FALSE);
		CREATE UNIQUE INDEX qtag_flags_one ON qtag_flags (raised) WHERE raised;
		INSERT INTO qtag_flags VALUES ('红', TRUE), ('it''s', FALSE)`,
		`ALTER TABLE qtag_flags ADD COLUMN since BIGINT`,
	}}
	require.NoError(t, from.Migrate(t.Context(), notes))
	require.NoError(t, from.Migrate(t.Context(), flags))
	require.NoError(t, from.Write(t.Context(), func(tx *store.Tx) error {
		for i := range 101 {
			assert.NoError(t, note(string(rune('一'+i)))(tx))
		}
		return tx.Do(`DELETE FROM qtag_notes WHERE id = 101`)
	}))

	lease := join(t, to)
	_, err = postgres.Import(t.Context(), to, from)
	assert.ErrorIs(t, err, postgres.ErrNotEmpty, "a replica is running")
	lease.Release()
	rows, err := postgres.Import(t.Context(), to, from)
	require.NoError(t, err)
	assert.Equal(t, 100+2+2, rows)
	assert.Equal(t, noted(t, from), noted(t, to))
	require.NoError(t, to.Migrate(t.Context(), flags))

	raised, _, err := store.One(to.Read(t.Context()), store.Column[string], `SELECT name FROM qtag_flags WHERE raised AND since IS NULL`)
	require.NoError(t, err)
	assert.Equal(t, "红", raised)
	_, err = to.Exec(t.Context(), `UPDATE qtag_flags SET raised = TRUE`)
	assert.ErrorContains(t, err, "qtag_flags_one")
	require.NoError(t, to.Write(t.Context(), note("next")))
	next, _, err := store.One(to.Read(t.Context()), store.Column[int], `SELECT MAX(id) FROM qtag_notes`)
	require.NoError(t, err)
	assert.Equal(t, 102, next)

	_, err = postgres.Import(t.Context(), to, from)
	assert.ErrorIs(t, err, postgres.ErrNotEmpty)
	assert.Len(t, noted(t, to), 101)
}
