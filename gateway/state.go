package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/jonboulle/clockwork"

	"qtag/gateway/settings"
	"qtag/internal/paths"
	"qtag/store"
	"qtag/store/sqlite"
)

// DefaultStateDir is $QTAG_HOME, or else ~/.qtag.
func DefaultStateDir() (string, error) {
	home, _ := os.UserHomeDir() // AbsolutePath says so if it is needed and missing.
	if dir := os.Getenv("QTAG_HOME"); dir != "" {
		return settings.AbsolutePath(dir, home)
	}
	return settings.AbsolutePath("~/.qtag", home)
}

// checkStateDir keeps the state out of Qwen Code's home.
func checkStateDir(dir string, getenv func(string) string) error {
	for _, home := range []string{getenv("HOME"), getenv("USERPROFILE")} {
		for _, qwenHome := range []string{"~/.qwen", getenv("QWEN_HOME")} {
			resolved, err := settings.AbsolutePath(qwenHome, home)
			if qwenHome != "" && err == nil && paths.Within(paths.Resolve(resolved), paths.Resolve(dir)) {
				return fmt.Errorf("the state cannot be in %s, which is Qwen Code's own folder; choose another, such as ~/.qtag", resolved)
			}
		}
	}
	return nil
}

// servedError says that the holder of a state folder answers on its control socket.
type servedError struct{ *sqlite.InUseError }

func (e servedError) Unwrap() error { return e.InUseError }

// takeState opens the store. A holder with no control socket is a command that
// is about to finish, or a gateway that is starting or stopping, and is waited for.
func takeState(ctx context.Context, dir string, clock clockwork.Clock) (*store.DB, error) {
	const patience, pause = 5 * time.Second, 20 * time.Millisecond
	for start := clock.Now(); ; {
		db, err := sqlite.Open(ctx, dir)
		held, ok := errors.AsType[*sqlite.InUseError](err)
		if !ok || clock.Since(start) > patience {
			return db, err
		}
		if conn, err := dialControl(ctx, dir); err == nil {
			return nil, errors.Join(servedError{held}, conn.Close())
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-clock.After(pause):
		}
	}
}

// The socket has a folder of its own, which is private even if the state's is not.
const controlFolder, controlName = "control", "qtag.sock"

func listenControl(ctx context.Context, stateDir string, shared bool) (net.Listener, error) {
	if shared {
		return listenAsReplica(ctx, stateDir)
	}
	return listenSocket(filepath.Join(stateDir, controlFolder))
}

// listenSocket is called for a folder of this process's own, so a socket already there is stale.
func listenSocket(folder string) (net.Listener, error) {
	if err := errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o700)); err != nil {
		return nil, fmt.Errorf("make the control socket: %w", err)
	}
	listener, err := atSocket(folder, func(path string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	})
	if err != nil {
		return nil, fmt.Errorf("make the control socket in %s: %w", folder, err)
	}
	listener.SetUnlinkOnClose(false)
	return controlListener{listener, folder}, nil
}

type controlListener struct {
	net.Listener
	folder string
}

func (l controlListener) Close() error {
	return errors.Join(l.Listener.Close(), os.RemoveAll(l.folder))
}

func dialControl(ctx context.Context, stateDir string) (net.Conn, error) {
	return dialSocket(ctx, filepath.Join(stateDir, controlFolder))
}

func dialSocket(ctx context.Context, folder string) (net.Conn, error) {
	return atSocket(folder, func(path string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", path)
	})
}

// atSocket calls use with a path to the socket in folder. A socket's path is
// limited to 103 bytes on some systems, so a longer one goes by a passing link.
func atSocket[T any](folder string, use func(path string) (T, error)) (result T, err error) {
	if path := filepath.Join(folder, controlName); len(path) < 104 {
		return use(path)
	}
	short, err := os.MkdirTemp("", "qtag")
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(short)
	link := filepath.Join(short, "s")
	if err := os.Symlink(folder, link); err != nil {
		return result, err
	}
	return use(filepath.Join(link, controlName))
}
