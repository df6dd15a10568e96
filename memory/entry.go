package memory

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"

	"qtag/channelbase"
	"qtag/internal/typed"
)

// Entry is one thing that a room remembers.
type Entry struct {
	Text string `json:"text"`
	// By and At are zero for what was written by hand. By alone is zero for what
	// the agent noted of its own accord.
	By channelbase.Member `json:"by,omitzero"`
	At time.Time          `json:"at,omitzero"`
}

// item is an entry as it stands in a document.
type item struct {
	id         itemID
	text       string
	credit     string // the JSON in its closing comment, decoded only when needed
	start, end int32  // its bytes, whole lines
	heading    int32  // the item that heads its section, or -1
	isHeading  bool
}

// itemID is a hash of an item's words and heading, so it survives edits elsewhere.
type itemID uint64

func identify(heading, text string) itemID {
	sum := sha256.Sum256([]byte(heading + "\x00" + text))
	return itemID(binary.BigEndian.Uint64(sum[:]))
}

// String is how the agent refers to an item.
func (id itemID) String() string { return fmt.Sprintf("m%010x", uint64(id)>>24) }

// An entry's author and time follow it in a comment, which Markdown viewers hide.
const creditOpen, creditClose = " <!-- qtag ", " -->"

type credit struct {
	Name string             `json:"by,omitempty"`
	ID   channelbase.UserID `json:"id,omitempty"`
	At   time.Time          `json:"at,omitzero"`
}

func (it item) entry() Entry {
	var c credit
	_ = json.Unmarshal([]byte(it.credit), &c) // with none that can be read, it counts as written by hand
	return Entry{Text: it.text, By: channelbase.Member{ID: c.ID, Name: c.Name}, At: c.At}
}

func cutCredit(line string) (rest, credit string) {
	if body, closed := strings.CutSuffix(strings.TrimRight(line, " \t"), creditClose); closed {
		if i := strings.LastIndex(body, creditOpen); i >= 0 {
			return body[:i], body[i+len(creditOpen):]
		}
	}
	return line, ""
}

// markdown writes an entry as one list item. Nothing in its text can start
// another, or pass for a credit.
func (e Entry) markdown(newline string) string {
	encoded, _ := json.Marshal(credit{e.By.Name, e.By.ID, e.At.UTC().Truncate(time.Second)}) // escapes "<" and ">"
	text := strings.NewReplacer("<!-- qtag", `<!-- \qtag`, `<!-- \`, `<!-- \\`, "\n", newline+"  ").Replace(e.Text)
	return "- " + text + creditOpen + string(encoded) + creditClose + newline
}

func unescape(text string) string { return strings.ReplaceAll(text, `<!-- \`, "<!-- ") }

// tidy gives a fact the form in which it is stored and read back.
func tidy(fact string) string {
	fact = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.ToValidUTF8(fact, "\uFFFD"))
	lines := strings.Split(strings.Map(func(r rune) rune {
		if r == '\ufeff' || unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, fact), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRightFunc(line, isBlank)
	}
	return strings.TrimFunc(strings.Join(lines, "\n"), isBlank)
}

// gist is the same for facts that differ only in case, width, spacing, a bullet
// or a full stop.
func gist(fact string) string {
	words := strings.Join(strings.Fields(typed.Fold(fact)), " ")
	return strings.TrimRight(strings.TrimPrefix(words, "- "), ".。")
}
