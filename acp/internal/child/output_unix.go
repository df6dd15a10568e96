//go:build unix

package child

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// After burst reads in a row that each found the pipe nearly empty within
	// rapid of the last, the reader pauses to let it fill.
	burst = 4
	rapid = 250 * time.Microsecond
	pause = 400 * time.Microsecond
	small = 16 << 10
)

// output reads a child's standard output. An agent writes each chunk of text by
// itself, and waking up for each costs many times more than parsing it. So the
// pipe is kept from Go's poller, which wakes on every write whether or not
// anyone is reading, and a burst is read in batches.
type output struct {
	pipe   int
	exited int // readable once finish has been called
	finish func()

	streak int
	last   time.Time
}

func newOutput() (*output, *os.File, error) {
	data, err := pipe()
	if err != nil {
		return nil, nil, err
	}
	exit, err := pipe()
	if err != nil {
		return nil, nil, errors.Join(err, unix.Close(data[0]), unix.Close(data[1]))
	}
	o := &output{pipe: data[0], exited: exit[0], finish: sync.OnceFunc(func() { _ = unix.Close(exit[1]) })}
	return o, os.NewFile(uintptr(data[1]), "stdout"), nil
}

func pipe() (ends [2]int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err = unix.Pipe(ends[:]); err == nil {
		unix.CloseOnExec(ends[0])
		unix.CloseOnExec(ends[1])
	}
	return ends, err
}

func (o *output) Read(p []byte) (int, error) {
	if o.streak >= burst {
		time.Sleep(pause)
		o.last = time.Now()
	}
	for {
		// A descendant that left the process group may hold the pipe open for ever.
		ready := [2]unix.PollFd{{Fd: int32(o.pipe), Events: unix.POLLIN}, {Fd: int32(o.exited), Events: unix.POLLIN}}
		n := 0
		_, err := unix.Poll(ready[:], -1)
		if err == nil && ready[0].Revents != 0 {
			n, err = unix.Read(o.pipe, p)
		}
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		}
		now := time.Now()
		switch {
		case now.Sub(o.last) > rapid:
			o.streak = 0
		case n < small:
			o.streak++
		default:
			o.streak = burst - 1
		}
		o.last = now
		return n, nil
	}
}

func (o *output) Close() error {
	o.finish()
	return errors.Join(unix.Close(o.pipe), unix.Close(o.exited))
}
