//go:build unix

package child

import (
	"os/exec"
	"sync"
	"syscall"
)

// watch waits for its input to end, as it does however the parent dies, and
// then ends its own process group. A parent-death signal would not do: it is
// Linux's alone, and reaches only the first of a chain of launchers.
const watch = `trap '' TERM HUP INT; read -r _; kill -s TERM 0; sleep 2; kill -s KILL 0`

// family is a process group, with a watchdog in it.
type family struct {
	watchdog *exec.Cmd
	// kill works once, so that it cannot hit a later group of the same number.
	kill func()
}

func startFamily(cmd *exec.Cmd) (*family, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	group := cmd.Process.Pid
	watchdog := exec.Command("/bin/sh", "-c", watch)
	watchdog.Env = []string{"PATH=/usr/bin:/bin"}
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	// In an image with no shell the agent still sees its own input end.
	if _, err := watchdog.StdinPipe(); err == nil {
		_ = watchdog.Start()
	}
	return &family{watchdog, sync.OnceFunc(func() { _ = syscall.Kill(-group, syscall.SIGKILL) })}, nil
}

func (f *family) release() {
	f.kill()
	_ = f.watchdog.Wait()
}
