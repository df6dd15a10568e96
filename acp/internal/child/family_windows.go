package child

import (
	"errors"
	"os"
	"os/exec"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// family is a job object, whose processes die when its handle is closed.
type family struct{ kill func() }

func startFamily(cmd *exec.Cmd) (*family, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	f := &family{sync.OnceFunc(func() { _ = windows.CloseHandle(job) })}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		f.kill()
		return nil, err
	}
	handleErr := cmd.Process.WithHandle(func(process uintptr) {
		err = windows.AssignProcessToJobObject(job, windows.Handle(process))
	})
	if err = errors.Join(handleErr, err); err != nil {
		f.kill()
		return nil, errors.Join(err, cmd.Process.Kill(), cmd.Wait())
	}
	return f, nil
}

func (f *family) release() { f.kill() }

// output ends by itself, as no process can leave the job.
type output struct{ *os.File }

func newOutput() (output, *os.File, error) {
	r, w, err := os.Pipe()
	return output{r}, w, err
}

func (output) finish() {}
