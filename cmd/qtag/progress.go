package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"
)

// progress keeps one line of a terminal up to date, once work has lasted a second.
type progress struct {
	text atomic.Pointer[string]
	// stop clears the line. It can be called again.
	stop func()
}

func startProgress(cmd *cobra.Command, text string) *progress {
	if out, ok := cmd.ErrOrStderr().(*os.File); ok && isatty.IsTerminal(out.Fd()) {
		return showProgress(out, text)
	}
	return &progress{stop: func() {}}
}

func showProgress(out io.Writer, text string) *progress {
	p, done, began := &progress{}, make(chan struct{}), time.Now()
	p.say("%s", text)
	var drawing sync.WaitGroup
	drawing.Go(func() {
		const clearLine = "\r\x1b[K"
		for pause, last := time.Second, ""; ; pause, last = 250*time.Millisecond, clearLine {
			select {
			case <-done:
				fmt.Fprint(out, last)
				return
			case <-time.After(pause):
				fmt.Fprintf(out, "%s%.60s (%v)", clearLine, harmless(*p.text.Load()), time.Since(began).Truncate(time.Second))
			}
		}
	})
	p.stop = sync.OnceFunc(func() {
		close(done)
		drawing.Wait()
	})
	return p
}

func (p *progress) say(format string, args ...any) { p.text.Store(new(fmt.Sprintf(format, args...))) }

func (p *progress) counting(verb string) func(done, total int) {
	return func(done, total int) { p.say("%s %d of %d", verb, done+1, total) }
}
