package admin

import (
	"context"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"qtag/gateway/internal/archive"
	"qtag/store/sqlite"
)

// Backup streams a zip file of the state: the database as it stood at one moment,
// then the rooms' memory and files. A PostgreSQL database is left to pg_dump.
var Backup = Download[None]{"/workspace/backup", "application/zip", (*service).backup}

// BackupMark is the comment of a backup's zip file.
const BackupMark = "qtag backup 1"

func (s *service) backup(ctx context.Context, w io.Writer, _ None) error {
	if s.StateDir == "" {
		return &Error{http.StatusNotImplemented, "this API was given no state folder"}
	}
	out := archive.NewWriter(w)
	folders := []string{"memory", "rooms"}
	if s.Store.Shared() {
		// The mark ties these files to their database, which would refuse a folder without it.
		marks, _ := fs.Glob(os.DirFS(s.StateDir), ".qtag-replicas/volume-*") // fails only for a bad pattern
		folders = append(append(folders, marks...), "transcripts", "postgres.json")
	} else if err := s.addDatabase(ctx, out); err != nil {
		return err
	}
	for _, name := range folders {
		if err := out.Add(ctx, s.StateDir, name); err != nil {
			return err
		}
	}
	if err := out.SetComment(BackupMark); err != nil {
		return err
	}
	return out.Close()
}

func (s *service) addDatabase(ctx context.Context, out archive.Writer) error {
	left, _ := fs.Glob(os.DirFS(s.StateDir), ".backup-*/"+sqlite.FileName) // by a process that was killed
	for _, name := range left {
		if info, err := os.Stat(filepath.Join(s.StateDir, name)); err == nil && s.Clock.Since(info.ModTime()) > 12*time.Hour {
			_ = os.RemoveAll(filepath.Join(s.StateDir, filepath.Dir(name))) // Litter that stays does no harm.
		}
	}
	scratch, err := os.MkdirTemp(s.StateDir, ".backup-") // No agent may read it there.
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	path := filepath.Join(scratch, sqlite.FileName)
	if err := os.WriteFile(path, nil, 0o600); err != nil { // SQLite would let everyone read it.
		return err
	}
	if err := sqlite.Snapshot(ctx, s.Store, path); err != nil {
		return err
	}
	return out.Add(ctx, scratch, sqlite.FileName)
}
