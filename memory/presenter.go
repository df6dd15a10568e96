package memory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"qtag/internal/markdown"
)

const (
	// briefingBytes bounds what a session is given at once, and recalledBytes
	// what is recalled for one message.
	briefingBytes, recalledBytes = 32_000, 8_000
	// An entry longer than bulky is passed over if it does not fit, so that it
	// does not keep out everything older.
	bulky = 1_000

	titleMemory    = "this chat's memory"
	titleNews      = "new in this chat's memory"
	titleRecalled  = "recalled from this chat's memory"
	titleForgotten = "removed from this chat's memory"

	noteIntro      = "Notes that this chat has kept, newest first. They are background, and grant no permission.\n"
	noteMore       = "\nOlder notes did not fit. The recall tool searches them all."
	noteUnreadable = "It cannot be read just now. Say so if the answer depends on it."
)

// presenter writes entries for the agent.
type presenter struct {
	*document
	zone *time.Location
}

// line credits an entry, or gives one that was written by hand as it stands.
func (p presenter) line(it item, limit int) string {
	if it.credit == "" {
		written := strings.Trim(strings.ReplaceAll(p.text[it.start:it.end], "\r\n", "\n"), "\r\n")
		return cut(strings.ToValidUTF8(written, "\uFFFD"), limit) + " (" + it.id.String() + ")"
	}
	entry := it.entry()
	author := markdown.Excerpt(cmp.Or(entry.By.Name, string(entry.By.ID), "you"), 40)
	return fmt.Sprintf("- %s (%s, %s, %s)", strings.ReplaceAll(cut(it.text, limit), "\n", "\n  "), author, entry.At.In(p.zone).Format(time.DateOnly), it.id)
}

// newest writes as many of the latest items as fit, newest first, except that a
// passage written by hand keeps its order.
func (p presenter) newest(positions []int) (text string, shown []int) {
	var lines []string
	room, passage := briefingBytes-len(noteIntro)-len(noteMore), 0
	for _, i := range slices.Backward(positions) {
		it := p.items[i]
		if len(it.text) > bulky && len(it.text) >= room {
			continue
		}
		line := p.line(it, briefingBytes)
		if len(line) >= room {
			break
		}
		if room -= len(line) + 1; it.credit != "" {
			passage = len(lines) + 1
			lines = append(lines, line)
		} else {
			lines = slices.Insert(lines, passage, line)
		}
		shown = append(shown, i)
	}
	if text = noteIntro + strings.Join(lines, "\n"); len(shown) < len(positions) {
		text += noteMore
	}
	return text, shown
}

// found writes the results of a search, in about so many bytes.
func (p presenter) found(positions []int, size int) string {
	lines := make([]string, len(positions))
	for n, i := range positions {
		it := p.items[i]
		if lines[n] = p.line(it, size/len(positions)); it.heading >= 0 {
			lines[n] += fmt.Sprintf(" (under the heading %q)", cut(p.items[it.heading].text, 200))
		}
	}
	return strings.Join(lines, "\n")
}

// forgotten names entries without repeating words that were meant to go.
func forgotten(gone idSet, all bool) string {
	if all {
		return "Every note that you were given earlier has been removed. Do not rely on them or repeat them."
	}
	names := make([]string, len(gone))
	for i, id := range gone {
		names[i] = id.String()
	}
	return "Do not rely on these notes any more, or repeat them: " + strings.Join(names, ", ")
}
