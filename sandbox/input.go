package sandbox

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mattn/go-isatty"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"qtag/channelbase"
	"qtag/internal/typed"
)

// maxLine leaves room for a name before the longest message.
const maxLine = channelbase.MaxTextBytes + 1024

var (
	errLineTooLong = fmt.Errorf("it is over %d KiB", channelbase.MaxTextBytes>>10)
	errNotUTF8     = errors.New("it is not UTF-8")
)

// inputKind is what lies behind [Config.Input].
type inputKind int

const (
	inputNone inputKind = iota
	inputTyped
	inputPiped
)

func kindOf(input io.Reader) inputKind {
	file, isFile := input.(*os.File)
	switch {
	case input == nil:
		return inputNone
	case !isFile:
		return inputPiped
	}
	switch info, err := file.Stat(); {
	case err != nil:
		return inputNone
	case info.Mode()&os.ModeCharDevice == 0:
		return inputPiped
	case isatty.IsTerminal(file.Fd()):
		return inputTyped
	}
	return inputNone
}

// converse says each line of the input, and returns when the last is answered.
func converse(ctx context.Context, r *room, input io.Reader) error {
	kind := kindOf(input)
	switch kind {
	case inputNone:
		r.terminal.notify("There is no input to read, so the page is served until the sandbox is stopped.")
		<-ctx.Done()
		return nil
	case inputTyped:
		r.terminal.notify(`Or type here, as in "Alice: hello". Ctrl-C quits.`)
	case inputPiped:
	}
	d := dialogue{room: r, piped: kind == inputPiped, speaker: firstMember}
	for lines := readLines(ctx, input); ; {
		select {
		case <-ctx.Done():
			return nil
		case line, more := <-lines:
			if !more {
				return d.finish(ctx)
			}
			if err := d.take(ctx, line); err != nil {
				return err
			}
		}
	}
}

// dialogue plays the members whose lines are in the input.
type dialogue struct {
	*room
	piped   bool
	speaker string
	// failure is the first line that could not be sent.
	failure error
}

func (d *dialogue) take(ctx context.Context, l line) error {
	if l.err != nil {
		err := fmt.Errorf("line %d was not sent: %w", l.number, l.err)
		if d.terminal.notify("%v", err); d.piped {
			d.failure = cmp.Or(d.failure, err)
		}
		return nil
	}
	name, text := cutSpeaker(l.text)
	if name == "" && text == "" {
		return nil
	}
	d.speaker = cmp.Or(name, d.speaker)
	if d.piped {
		open, err := d.watch.settle(ctx)
		if err != nil {
			return err
		}
		text = aimVote(text, open.id)
	}
	return d.say(ctx, d.speaker, text, nil)
}

var namesRequest = regexp.MustCompile(`^\[?a\d+\b`)

// aimVote names the request in a vote that names none. A script votes faster
// than anyone can read, and approvals would doubt which request it meant.
func aimVote(text, request string) string {
	name, args, _ := typed.Command(withoutMention(text))
	bare := args == "" && slices.Contains([]string{"approve", "批准", "同意", "允许", "通过", "deny", "reject", "拒绝", "驳回", "不同意"}, name)
	answers := !namesRequest.MatchString(typed.Fold(args)) && slices.Contains([]string{"answer", "回答", "答复"}, name)
	if request != "" && (bare || answers) {
		return strings.TrimSpace("/" + name + " " + request + " " + args)
	}
	return text
}

// finish waits for the last answers, and gives up on whatever waits for a person.
func (d *dialogue) finish(ctx context.Context) error {
	for {
		switch open, err := d.watch.settle(ctx); {
		case err != nil:
			return err
		case open.id != "":
			d.watch.withdraw(open)
		case d.unusable.Load():
			return errors.Join(d.failure, channelbase.ErrAgentUnusable)
		default:
			return d.failure
		}
	}
}

type line struct {
	number int
	text   string
	err    error
}

// readLines also takes UTF-16 with a byte order mark, which Windows PowerShell saves.
func readLines(ctx context.Context, input io.Reader) <-chan line {
	lines := make(chan line)
	go func() {
		defer close(lines)
		reader := bufio.NewReaderSize(transform.NewReader(input, unicode.BOMOverride(encoding.Nop.NewDecoder())), maxLine)
		for number, more := 1, true; more; number++ {
			l := line{number: number}
			l.text, more, l.err = readLine(reader)
			select {
			case lines <- l:
			case <-ctx.Done():
				return
			}
		}
	}()
	return lines
}

func readLine(reader *bufio.Reader) (text string, more bool, problem error) {
	data, err := reader.ReadSlice('\n')
	for errors.Is(err, bufio.ErrBufferFull) {
		problem = errLineTooLong
		_, err = reader.ReadSlice('\n')
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return "", false, err
	case problem == nil && !utf8.Valid(data):
		problem = errNotUTF8
	case problem == nil:
		text = strings.TrimRight(string(data), "\r\n")
	}
	return text, err == nil, problem
}
