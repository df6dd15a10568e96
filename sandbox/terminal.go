package sandbox

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"
)

// terminal keeps the bot's words apart from everything else.
type terminal struct{ output, notices io.Writer }

func newTerminal(config Config) *terminal {
	turn := new(sync.Mutex)
	return &terminal{
		output:  sharedWriter{turn, cmp.Or(config.Output, io.Discard)},
		notices: sharedWriter{turn, cmp.Or(config.Notices, io.Discard)},
	}
}

// sharedWriter lets the log, notices and answers go to one writer.
type sharedWriter struct {
	turn *sync.Mutex
	to   io.Writer
}

func (w sharedWriter) Write(p []byte) (int, error) {
	w.turn.Lock()
	defer w.turn.Unlock()
	return w.to.Write(p)
}

func (t *terminal) print(posted string) error {
	if posted == "" {
		return nil
	}
	_, err := io.WriteString(t.output, printable(strings.TrimRight(posted, "\r\n"))+"\n")
	return err
}

func (t *terminal) notify(format string, args ...any) {
	_, _ = fmt.Fprintf(t.notices, format+"\n", args...) // There is nowhere else to complain.
}

func (t *terminal) welcome(url string, practice bool) {
	agent := "Qwen Code, which asks before it runs or changes anything"
	if practice {
		agent = "a practice script, not a model (with qwen on PATH it can be Qwen Code)"
	}
	t.notify("qtag sandbox: a DingTalk group on this machine. Nothing is kept.\n  Page:  %s\n  Agent: %s", url, agent)
}

// printable keeps chat text from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}
