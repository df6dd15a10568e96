package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"qtag/gateway"
	"qtag/gateway/admin"
	"qtag/internal/atomicfile"
	"qtag/internal/paths"
)

// savedBackup is what "qtag backup" made.
type savedBackup struct {
	File  string `json:"file"`
	Bytes uint64 `json:"bytes"`
	// Database is false if it is PostgreSQL, and so not in the file.
	Database bool `json:"database"`

	working *progress
}

func (b *savedBackup) Write(data []byte) (int, error) {
	b.Bytes += uint64(len(data))
	b.working.say("Saved %s", humanize.Bytes(b.Bytes))
	return len(data), nil
}

func backupCommand() *cobra.Command {
	cmd := command("backup <file>", "Save the database, the memory and the rooms' files to a new zip file")
	cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		saved := &savedBackup{File: args[0], working: startProgress(cmd, "Copying the database")}
		err := saved.make(cmd)
		if saved.working.stop(); err != nil {
			return err
		}
		return present(cmd, saved, func(s *screen, b *savedBackup) {
			s.line("Saved %s to %s.", humanize.Bytes(b.Bytes), b.File)
			if !b.Database {
				s.line("The database is PostgreSQL, and is not in it: save that with pg_dump.")
			}
		})
	}
	return cmd
}

func (b *savedBackup) make(cmd *cobra.Command) error {
	state, err := stateDir(cmd)
	if err == nil {
		b.File, err = filepath.Abs(b.File)
	}
	if err = errors.Join(err, refuseExisting(b.File)); err != nil {
		return err
	}
	if paths.Within(paths.Resolve(state), paths.Resolve(b.File)) {
		return errors.New("a backup belongs outside the state folder")
	}
	err = connected(cmd, func(client *admin.Client) error {
		body, err := admin.Backup.Open(cmd.Context(), client, admin.None{})
		if err != nil {
			return err
		}
		defer body.Close()
		return atomicfile.Write(b.File, func(w io.Writer) error {
			_, err := io.Copy(io.MultiWriter(w, b), body)
			return err
		})
	})
	if err != nil {
		return fmt.Errorf("no backup was made: %w", err)
	}
	b.Database = gateway.HasDatabase(state)
	return nil
}

func refuseExisting(paths ...string) error {
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s exists already, and was left as it is", path)
		}
	}
	return nil
}

func restoreCommand() *cobra.Command {
	cmd := command("restore <file>", "Unpack a backup into a folder that holds no state")
	cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var restored struct {
			State   string `json:"state"`
			Entries int    `json:"entries"`
		}
		if restored.State, err = stateDir(cmd); err != nil {
			return err
		}
		working := startProgress(cmd, "Restoring")
		restored.Entries, err = gateway.Restore(cmd.Context(), args[0], restored.State, working.counting("Restoring"))
		if working.stop(); err != nil {
			return err
		}
		return present(cmd, any(restored), func(s *screen, _ any) {
			s.line("Restored %d files and folders to %s.", restored.Entries, restored.State)
		})
	}
	return cmd
}
