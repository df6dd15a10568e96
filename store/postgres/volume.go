package postgres

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"qtag/internal/atomicfile"
	"qtag/store"
)

// presenceDir holds, in each shared folder, a file for every replica and one
// that marks the folder as this database's.
const presenceDir = ".qtag-replicas"

// stateVolume is the state folder's name in qtag_volumes.
const stateVolume = "state"

// ErrNotShared is returned by a replica that does not see the others' files.
var ErrNotShared = errors.New("every replica must mount the same volume at the same path")

func presence(dir, name string) string { return filepath.Join(dir, presenceDir, name) }

// showPresence leaves a file, with the folder's path in it, for later replicas to look for.
func (c *cluster) showPresence(id string) error {
	for _, dir := range c.SharedDirs {
		if err := os.WriteFile(presence(dir, id), []byte(dir), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// checkVolumes catches a process that starts alone on the wrong, or an empty, volume.
func (c *cluster) checkVolumes(ctx context.Context) error {
	for i, dir := range c.SharedDirs {
		name := dir
		if i == 0 { // wherever it is mounted
			name = stateVolume
		}
		if err := c.checkVolume(ctx, name, dir); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) checkVolume(ctx context.Context, name, dir string) error {
	offered := "volume-" + rand.Text()
	if err := os.MkdirAll(presence(dir, ""), 0o700); err != nil {
		return err
	}
	if err := atomicfile.Rewrite(presence(dir, offered), nil); err != nil {
		return err
	}
	var mark string
	err := c.handle.QueryRowContext(ctx, `INSERT INTO qtag_volumes VALUES ($1, $2)
		ON CONFLICT (dir) DO UPDATE SET mark = qtag_volumes.mark RETURNING mark`, name, offered).Scan(&mark)
	if err != nil || mark == offered {
		return err
	}
	if _, missing := os.Stat(presence(dir, mark)); missing != nil {
		err = fmt.Errorf("%s is not the folder that this database has been used with: %w. To start afresh there, create the file %s",
			dir, ErrNotShared, presence(dir, mark))
	}
	return errors.Join(err, os.Remove(presence(dir, offered)))
}

// checkExisting changes nothing.
func (c *cluster) checkExisting(ctx context.Context) error {
	r := reader{ctx, c.handle}
	used, _, err := store.One(r, store.Column[bool], `SELECT to_regclass('qtag_volumes') IS NOT NULL`)
	if used {
		_, used, err = store.One(r, store.Column[string], `SELECT mark FROM qtag_volumes WHERE dir = $1`, stateVolume)
	}
	if err == nil && !used {
		return errors.New("this database holds no state of qtag's")
	}
	return err
}

// checkPresence catches a copy of the volume, and another path to it.
func (c *cluster) checkPresence(ctx context.Context) error {
	replicas, err := c.Replicas(ctx)
	for _, dir := range c.SharedDirs {
		for _, replica := range replicas {
			if theirs, _ := os.ReadFile(presence(dir, replica.ID)); string(theirs) == dir {
				continue
			}
			now, err := c.Replicas(ctx) // it may just have left
			if err != nil {
				return err
			}
			if slices.ContainsFunc(now, func(r store.Replica) bool { return r.ID == replica.ID }) {
				return fmt.Errorf("replica %s does not share %s: %w", replica.ID, dir, ErrNotShared)
			}
		}
	}
	return err
}

func (c *cluster) removePresence(id string) {
	for _, dir := range c.SharedDirs {
		_ = os.Remove(presence(dir, id)) // one that stays is never looked for
	}
}

// reader queries outside the store's writer.
type reader struct {
	ctx    context.Context
	handle interface {
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
}

func (r reader) Query(query string, args ...any) (*sql.Rows, error) {
	return r.handle.QueryContext(r.ctx, query, args...)
}
