package sqlite_test

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/store"
	"qtag/store/sqlite"
)

var schema = store.Schema{Name: "test", Steps: []string{`CREATE TABLE qtag_rows (body TEXT)`}}

func open(t *testing.T, dir string) *store.DB {
	t.Helper()
	db, err := sqlite.Open(t.Context(), dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	require.NoError(t, db.Migrate(t.Context(), schema))
	return db
}

func run(t *testing.T, db *store.DB, query string) {
	t.Helper()
	_, err := db.Exec(t.Context(), query)
	require.NoError(t, err)
}

func ask(t *testing.T, db *store.DB, query string) string {
	t.Helper()
	answer, _, err := store.One(db.Read(t.Context()), store.Column[string], query)
	require.NoError(t, err)
	return answer
}

// digests leaves out the lock and SQLite's shared memory, which hold no state.
func digests(t *testing.T, dir string) map[string][sha256.Size]byte {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	files := map[string][sha256.Size]byte{}
	for _, entry := range entries {
		if name := entry.Name(); name != "qtag.lock" && name != "qtag.holder" && !strings.HasSuffix(name, "-shm") {
			content, err := os.ReadFile(filepath.Join(dir, name))
			require.NoError(t, err)
			files[name] = sha256.Sum256(content)
		}
	}
	return files
}

func TestCommitsAreSynced(t *testing.T) {
	db := open(t, t.TempDir())
	assert.Equal(t, "wal", ask(t, db, "PRAGMA journal_mode"))
	assert.Equal(t, "2", ask(t, db, "PRAGMA synchronous"), "FULL")
}

func TestAFullDatabaseFailsWritesAndRecovers(t *testing.T) {
	db := open(t, t.TempDir())
	run(t, db, `INSERT INTO qtag_rows VALUES ('kept')`)
	const large = `INSERT INTO qtag_rows VALUES (hex(zeroblob(100000)))`
	// The limit belongs to a connection, so each write sets its own.
	limited := func(pages int, change func(*store.Tx) error) error {
		return db.Write(t.Context(), func(tx *store.Tx) error {
			assert.NoError(t, tx.Do(fmt.Sprintf("PRAGMA max_page_count = %d", pages)))
			assert.NoError(t, tx.Do(`INSERT INTO qtag_rows VALUES ('small')`))
			return change(tx)
		})
	}
	fill := func(tx *store.Tx) error { return tx.Do(large) }
	assert.ErrorIs(t, limited(10, fill), store.ErrDisk)
	assert.NotErrorIs(t, limited(10, func(tx *store.Tx) error { return tx.Do(`DELETE FROM qtag_missing`) }), store.ErrDisk)
	assert.ErrorContains(t, limited(10, func(tx *store.Tx) error {
		assert.ErrorContains(t, tx.Try(fill), "full")
		return tx.Do(`INSERT INTO qtag_rows VALUES ('stray')`)
	}), "full")
	assert.Equal(t, "kept", ask(t, db, `SELECT group_concat(body) FROM qtag_rows`))
	require.NoError(t, limited(1000, fill))
	assert.Equal(t, "3", ask(t, db, `SELECT count(*) FROM qtag_rows`))
}

func TestNewerTablesAreLeftUntouched(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir)
	run(t, db, `UPDATE qtag_schemas SET version = 7`)
	require.NoError(t, db.Close())
	before := digests(t, dir)
	db, err := sqlite.Open(t.Context(), dir)
	require.NoError(t, err)
	assert.ErrorIs(t, db.Migrate(t.Context(), schema), store.ErrNewer)
	require.NoError(t, db.Close())
	assert.Equal(t, before, digests(t, dir))
}

func TestANewerFormatIsLeftUntouched(t *testing.T) {
	closed, crashed := t.TempDir(), t.TempDir()
	db := open(t, closed)
	run(t, db, `PRAGMA user_version = 99`)
	for _, name := range []string{sqlite.FileName, sqlite.FileName + "-wal"} { // as a crash would leave them
		content, err := os.ReadFile(filepath.Join(closed, name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(crashed, name), content, 0o600))
	}
	require.NoError(t, db.Close())
	for _, dir := range []string{closed, crashed} {
		before := digests(t, dir)
		for range 2 { // a refusal releases the lock
			_, err := sqlite.Open(t.Context(), dir)
			assert.ErrorIs(t, err, store.ErrNewer)
		}
		assert.Equal(t, before, digests(t, dir))
	}
}

func TestADamagedFileIsNamedAndLeftUntouched(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"overwritten": func([]byte) []byte { return []byte(strings.Repeat("not a database ", 500)) },
		"truncated":   func(content []byte) []byte { return content[:len(content)/2] },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			require.NoError(t, open(t, dir).Close())
			path := filepath.Join(dir, sqlite.FileName)
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, damage(content), 0o600))
			before := digests(t, dir)
			_, err = sqlite.Open(t.Context(), dir)
			assert.ErrorContains(t, err, path)
			assert.ErrorContains(t, err, "damaged")
			assert.Equal(t, before, digests(t, dir))
		})
	}
}

func TestOddFolderNames(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"my state", "a?mode=memory", "a#b", "100%", "%41", "状态/目录", "a&b=c'"} {
		if runtime.GOOS == "windows" && strings.Contains(name, "?") {
			continue
		}
		require.NoError(t, open(t, name).Close())
		info, err := os.Stat(filepath.Join(name, sqlite.FileName))
		require.NoError(t, err)
		assert.Positive(t, info.Size(), name)
	}
}

func TestStateIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	empty := t.TempDir()
	require.NoError(t, os.Chmod(empty, 0o755))
	for _, dir := range []string{empty, filepath.Join(t.TempDir(), "new")} {
		open(t, dir)
		files, err := filepath.Glob(filepath.Join(dir, "*"))
		require.NoError(t, err)
		assert.Contains(t, files, filepath.Join(dir, sqlite.FileName+"-wal"))
		for _, path := range append(files, dir) {
			info, err := os.Stat(path)
			require.NoError(t, err)
			assert.Zero(t, info.Mode().Perm()&0o077, path)
		}
	}
}

// The test runs itself as the child, which prints a count after each commit.
func TestCommittedWritesSurviveAKill(t *testing.T) {
	const childDir = "QTAG_TEST_CHILD_STATE"
	if dir := os.Getenv(childDir); dir != "" {
		db := open(t, dir)
		for count := 1; ; count++ {
			run(t, db, `INSERT INTO qtag_rows VALUES ('one'), ('two')`)
			fmt.Println(count)
		}
	}
	dir := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childDir+"="+dir)
	out, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	acknowledged := 0
	for lines := bufio.NewScanner(out); lines.Scan(); {
		acknowledged, err = strconv.Atoi(lines.Text())
		require.NoError(t, err)
		if acknowledged == 25 {
			_, err := sqlite.Open(t.Context(), dir)
			var held *sqlite.InUseError
			require.ErrorAs(t, err, &held)
			assert.ErrorContains(t, err, fmt.Sprintf("pid %d ", child.Process.Pid))
			require.NoError(t, child.Process.Kill())
		}
	}
	require.Error(t, child.Wait())
	require.GreaterOrEqual(t, acknowledged, 25)

	db := open(t, dir) // the lock died with its holder
	whole := []string{strconv.Itoa(2 * acknowledged), strconv.Itoa(2*acknowledged + 2)}
	assert.Contains(t, whole, ask(t, db, `SELECT count(*) FROM qtag_rows`))
	assert.Equal(t, "ok", ask(t, db, "PRAGMA integrity_check"))
}
