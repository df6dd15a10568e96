package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/width"
)

// screen prints for a terminal. Names, titles and prompts come from chats, so
// all that passes through it is made harmless.
type screen struct {
	out *bufio.Writer
	err error
}

func newScreen(out io.Writer) *screen { return &screen{out: bufio.NewWriter(out)} }

func (s *screen) flush() error { return cmp.Or(s.err, s.out.Flush()) }

func (s *screen) line(format string, args ...any) {
	fmt.Fprintln(s.out, harmless(fmt.Sprintf(format, args...)))
}

func (s *screen) json(value any, indent string) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	s.err = cmp.Or(s.err, encoder.Encode(value))
	// JSON leaves some control characters bare. Escaped, they read back the same.
	fmt.Fprint(s.out, harmlessLines(text.String()))
}

// copy prints a document, whose tabs and line ends stay as they are.
func (s *screen) copy(document io.Reader) {
	for lines := bufio.NewReader(document); s.err == nil; {
		line, err := lines.ReadString('\n')
		text := strings.TrimSuffix(line, "\r\n")
		_, s.err = s.out.WriteString(harmlessLines(text) + line[len(text):])
		if errors.Is(err, io.EOF) {
			return
		}
		s.err = cmp.Or(s.err, err)
	}
}

// table prints a row for each item under tab-separated headings, or else empty.
func table[T any](s *screen, items []T, empty, headings string, row func(T) []any) {
	if len(items) == 0 {
		s.line("%s", empty)
		return
	}
	rows := [][]string{strings.Split(headings, "\t")}
	for _, item := range items {
		var cells []string
		for _, value := range row(item) {
			cells = append(cells, cmp.Or(harmless(cell(value)), "-"))
		}
		rows = append(rows, cells)
	}
	widths := make([]int, len(rows[0]))
	for _, cells := range rows {
		for i, text := range cells {
			widths[i] = max(widths[i], columns(text))
		}
	}
	for _, cells := range rows {
		for i, text := range cells[:len(cells)-1] {
			fmt.Fprint(s.out, text, strings.Repeat(" ", widths[i]-columns(text)+2))
		}
		fmt.Fprintln(s.out, cells[len(cells)-1])
	}
}

func cell(value any) string {
	switch at, isTime := value.(time.Time); {
	case !isTime:
		return fmt.Sprint(value)
	case at.IsZero():
		return ""
	default:
		return at.Local().Format(time.DateTime)
	}
}

// columns counts a Chinese character as two, which text/tabwriter does not.
func columns(text string) (n int) {
	for _, r := range text {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n++
		}
		n++
	}
	return n
}

// harmless spells out whatever could move the cursor, start a line or reorder text.
func harmless(text string) string { return escapeControls(text, "") }

// harmlessLines is harmless for text whose lines and tabs are to be kept.
func harmlessLines(text string) string { return escapeControls(text, "\n\t") }

func escapeControls(text, keep string) string {
	var safe strings.Builder
	for _, r := range text {
		if (unicode.IsControl(r) || r > unicode.MaxASCII && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)) && !strings.ContainsRune(keep, r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
