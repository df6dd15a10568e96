package memory

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"qtag/memory/internal/bm25"
)

// document is a room's text, parsed. It is immutable.
type document struct {
	text  string
	items []item // oldest first
	index func() *bm25.Index
}

func newDocument(text string) *document {
	d := &document{text: text, items: parse(text)}
	d.index = sync.OnceValue(func() *bm25.Index {
		return bm25.New(len(d.items), func(i int) string { return d.inContext(d.items[i]) })
	})
	return d
}

// inContext is an item's text under its heading, which may say what it is about.
func (d *document) inContext(it item) string {
	if it.heading < 0 {
		return it.text
	}
	return cut(d.items[it.heading].text, 200) + ": " + it.text
}

func (d *document) search(query string, limit int) []int { return d.index().Search(query, limit) }

// where lists the positions of the items that match.
func (d *document) where(match func(item) bool) (positions []int) {
	for i, it := range d.items {
		if match(it) {
			positions = append(positions, i)
		}
	}
	return positions
}

func (d *document) ids() idSet {
	ids := make([]itemID, len(d.items))
	for i, it := range d.items {
		ids[i] = it.id
	}
	return idSet(nil).with(ids...)
}

func revisionOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// newline is the line break that the text uses.
func (d *document) newline() string {
	if first := lineAt(d.text, 0); strings.HasSuffix(d.text[:first.end], "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// badLine returns the number of the first line that is not UTF-8, or 0.
func badLine(text string) int {
	if utf8.ValidString(text) {
		return 0
	}
	return 1 + slices.IndexFunc(strings.Split(text, "\n"), func(line string) bool { return !utf8.ValidString(line) })
}

// appended returns the text with entries at its end.
func (d *document) appended(entries []Entry) string {
	var text strings.Builder
	text.WriteString(d.text)
	newline := d.newline()
	if len(entries) > 0 && strings.TrimPrefix(d.text, byteOrderMark) != "" && !strings.HasSuffix(d.text, "\n") {
		text.WriteString(newline)
	}
	for _, entry := range entries {
		text.WriteString(entry.markdown(newline))
	}
	return text.String()
}

// spliced returns the text with the items at some positions replaced by other
// lines, or by none.
func (d *document) spliced(replacements map[int]string) string {
	var text strings.Builder
	text.Grow(len(d.text))
	done := int32(0)
	for i, it := range d.items {
		if replacement, ok := replacements[i]; ok {
			text.WriteString(d.text[done:it.start])
			text.WriteString(replacement)
			done = it.end
		}
	}
	text.WriteString(d.text[done:])
	return text.String()
}

// cut shortens text to about so many bytes.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
