package sqlite

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// InUseError says that another process holds the state folder.
type InUseError struct {
	Dir string
	// Holder describes that process, as it described itself.
	Holder string
}

func (e *InUseError) Error() string {
	return fmt.Sprintf("the state in %s is in use by %s; stop it, or use another state folder", e.Dir, e.Holder)
}

// lockFolder takes a lock that the system releases if the process dies.
func lockFolder(dir string) (unlock func() error, err error) {
	if err := makePrivate(dir); err != nil {
		return nil, fmt.Errorf("create the state folder: %w", err)
	}
	// The holder's name has a file of its own: on Windows a locked file cannot be read.
	lock, note := flock.New(filepath.Join(dir, "qtag.lock")), filepath.Join(dir, "qtag.holder")
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the state folder: %w", err)
	}
	if !locked {
		holder, _ := os.ReadFile(note)
		return nil, &InUseError{Dir: dir, Holder: cmp.Or(string(holder), "another process")}
	}
	host, _ := os.Hostname()
	holder := fmt.Sprintf("%s (pid %d on %s)", filepath.Base(os.Args[0]), os.Getpid(), host)
	if err := os.WriteFile(note, []byte(holder), 0o600); err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return func() error {
		_ = os.Remove(note) // a stale note is overwritten by the next holder
		return lock.Unlock()
	}, nil
}

// makePrivate leaves the mode of a folder that holds other things alone. What
// qtag puts there is private in itself.
func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil || len(entries) > 0 {
		return err
	}
	if err := os.Chmod(dir, 0o700); !errors.Is(err, os.ErrPermission) { // a mounted volume is its owner's
		return err
	}
	return nil
}
