// Package child runs an agent so that nothing of it outlives its parent: not
// the processes behind a launcher, and not when the parent is killed.
package child

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// Process is a running agent. Its owner reads Stdout to the end.
type Process struct {
	Stdin io.WriteCloser
	// Stdout ends once the process has, and all that it wrote has been read.
	Stdout io.ReadCloser
	// PID is 0 for a function.
	PID int
	// Kill ends the process and its descendants at once.
	Kill func()
	// Wait waits for the process to end, kills what it left behind, and returns
	// why it ended. It is called once.
	Wait func() error
}

// Start runs a program.
func Start(command, env []string, stderr io.Writer) (*Process, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env, cmd.Stderr = env, stderr
	cmd.WaitDelay = 200 * time.Millisecond // a descendant may hold stderr open
	stdout, childOut, err := newOutput()
	if err != nil {
		return nil, err
	}
	defer childOut.Close()
	cmd.Stdout = childOut
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, errors.Join(err, stdout.Close())
	}
	family, err := startFamily(cmd)
	if err != nil {
		return nil, errors.Join(err, stdout.Close())
	}
	return &Process{Stdin: stdin, Stdout: stdout, PID: cmd.Process.Pid, Kill: family.kill, Wait: func() error {
		err := cmd.Wait()
		family.release()
		stdout.finish()
		return err
	}}, nil
}

// Missing reports whether an error from Start means that there is no such
// program to run.
func Missing(err error) bool {
	_, notFound := errors.AsType[*exec.Error](err)
	return notFound || errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission)
}

// StartFunc runs a function as if it were a program. Kill ends its context and its pipes.
func StartFunc(serve func(ctx context.Context, stdin io.Reader, stdout io.Writer) error) *Process {
	ctx, cancel := context.WithCancel(context.Background())
	childIn, stdin := io.Pipe()
	stdout, childOut := io.Pipe()
	kill := func() {
		cancel()
		_, _ = childIn.Close(), childOut.Close()
	}
	exit := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v", cause)
			}
			kill()
			exit <- err
		}()
		err = serve(ctx, childIn, childOut)
	}()
	return &Process{Stdin: stdin, Stdout: stdout, Kill: kill, Wait: func() error { return <-exit }}
}
