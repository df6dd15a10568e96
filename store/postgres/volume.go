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

	"qtag/store"
)

// presenceDir holds, in each shared folder, a file for every replica and one
// that marks the folder as this database's.
const presenceDir = ".qtag-replicas"

// ErrNotShared is returned by a replica that does not see the others' files.
var ErrNotShared = errors.New("every replica must mount the same volume at the same path")

func presence(dir, name string) string { return filepath.Join(dir, presenceDir, name) }

// showPresence leaves a file for later replicas to look for.
func (c *cluster) showPresence(ctx context.Context, id string) error {
	for _, dir := range c.SharedDirs {
		if err := os.MkdirAll(presence(dir, ""), 0o700); err != nil {
			return err
		}
		if err := c.checkVolume(ctx, dir); err != nil {
			return err
		}
		if err := os.WriteFile(presence(dir, id), nil, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// checkVolume catches a replica that starts alone on the wrong, or an empty, volume.
func (c *cluster) checkVolume(ctx context.Context, dir string) error {
	offered := "volume-" + rand.Text()
	if err := os.WriteFile(presence(dir, offered), nil, 0o600); err != nil {
		return err
	}
	var mark string
	err := c.handle.QueryRowContext(ctx, `INSERT INTO qtag_volumes VALUES ($1, $2)
		ON CONFLICT (dir) DO UPDATE SET mark = qtag_volumes.mark RETURNING mark`, dir, offered).Scan(&mark)
	if err != nil || mark == offered {
		return err
	}
	if _, missing := os.Stat(presence(dir, mark)); missing != nil {
		err = fmt.Errorf("%s is not the folder that this database has been used with: %w. To start afresh there, create the file %s",
			dir, ErrNotShared, presence(dir, mark))
	}
	return errors.Join(err, os.Remove(presence(dir, offered)))
}

// checkPresence catches a copy of the volume, and another path to it.
func (c *cluster) checkPresence(ctx context.Context) error {
	replicas, err := c.Replicas(ctx)
	for _, dir := range c.SharedDirs {
		for _, replica := range replicas {
			if _, missing := os.Stat(presence(dir, replica.ID)); missing == nil {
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
	handle *sql.DB
}

func (r reader) Query(query string, args ...any) (*sql.Rows, error) {
	return r.handle.QueryContext(r.ctx, query, args...)
}
