package gateway

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"qtag/gateway/admin"
	"qtag/gateway/internal/archive"
	"qtag/internal/atomicfile"
	"qtag/store/sqlite"
)

// Restore unpacks a file that [admin.Backup] made into a folder that holds no
// state, and returns the number of entries. Progress hears how far it has come.
func Restore(ctx context.Context, backup, stateDir string, progress func(done, total int)) (entries int, err error) {
	source, err := zip.OpenReader(backup)
	if err != nil {
		return 0, fmt.Errorf("%s is not a whole backup: %w", backup, err)
	}
	defer source.Close()
	if source.Comment != admin.BackupMark {
		return 0, fmt.Errorf("%s is not a backup that this version of qtag can read", backup)
	}
	// The database goes last: without it there is no state, so a restore that is cut short cannot pass for one.
	parts := []string{"memory", "rooms", "transcripts", ".qtag-replicas", databaseNote, sqlite.FileName}
	for _, name := range append(parts, sqlite.FileName+"-wal") {
		if exists(stateDir, name) {
			return 0, fmt.Errorf("%s holds %s already; stop qtag and move the folder away, or restore into another", stateDir, name)
		}
	}
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return 0, err
	}
	scratch, err := os.MkdirTemp(stateDir, "restore-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	if err := archive.Unpack(ctx, &source.Reader, scratch, progress); err != nil {
		return 0, fmt.Errorf("nothing was restored from %s: %w", backup, err)
	}
	for _, name := range parts {
		if !exists(scratch, name) {
			continue
		}
		if err := os.Rename(filepath.Join(scratch, name), filepath.Join(stateDir, name)); err != nil {
			return 0, err
		}
	}
	return len(source.File), atomicfile.SyncDir(stateDir)
}

// HasDatabase reports whether a state folder holds its own database, which a backup then includes.
func HasDatabase(stateDir string) bool { return exists(stateDir, sqlite.FileName) }
