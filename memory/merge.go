package memory

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"qtag/channelbase"
)

// merge is one change that the agent proposes.
type merge struct {
	// Notes count from 1, among those offered.
	Notes []int `json:"notes"`
	// Into is empty to drop them. It is a pointer so that a misspelt key drops nothing.
	Into *string `json:"into"`
}

// readMerges takes an answer whole or not at all.
func readMerges(outcome channelbase.Outcome, offered int) (merges []merge, err error) {
	if err := outcome.Err(); err != nil || outcome.Reason == channelbase.ReasonNoReply {
		return nil, err
	}
	// Models like to put a fence or a sentence around it.
	start, end := strings.Index(outcome.Answer, "["), strings.LastIndex(outcome.Answer, "]")
	if start < 0 || end < start {
		return nil, errors.New("the answer holds no JSON array")
	}
	if err := json.Unmarshal([]byte(outcome.Answer[start:end+1]), &merges); err != nil {
		return nil, fmt.Errorf("the answer is not the JSON that was asked for: %w", err)
	}
	named, kept := map[int]bool{}, false
	for _, m := range merges {
		if len(m.Notes) == 0 || m.Into == nil {
			return nil, errors.New(`a change lacks "notes" or "into"`)
		}
		*m.Into = tidy(*m.Into)
		kept = kept || *m.Into != ""
		for _, n := range m.Notes {
			if n < 1 || n > offered || named[n] {
				return nil, fmt.Errorf("note %d was not offered, or is named twice", n)
			}
			named[n] = true
		}
	}
	if len(named) == offered && !kept {
		return nil, errors.New("the answer drops every note")
	}
	return merges, nil
}

// merge applies each change whose entries are all still there, and that saves
// space. What was added in the meantime stays.
func (w writer) merge(c compaction, merges []merge) operation {
	return func(doc *document) (change, error) {
		positions := map[itemID][]int{}
		offered := idSet(nil).with(c.Offered...)
		for _, i := range doc.where(func(it item) bool { return offered.has(it.id) && c.Rights.cover(it) }) {
			positions[doc.items[i].id] = append(positions[doc.items[i].id], i)
		}
		done, replacements := change{action: "compact"}, map[int]string{}
		for _, m := range merges {
			parts, size := c.locate(doc, positions, m.Notes)
			if len(parts) == 0 {
				continue
			}
			last, line := parts[len(parts)-1], ""
			if *m.Into != "" {
				if err := w.vet(*m.Into); err != nil {
					return change{}, err
				}
				if len(*m.Into) >= size {
					continue
				}
				line = w.merged(*m.Into, parts).markdown(doc.newline())
				done.added = append(done.added, placed{item{text: *m.Into}, last.position})
			}
			for _, part := range parts {
				replacements[part.position] = ""
			}
			replacements[last.position], done.removed = line, append(done.removed, parts...)
		}
		done.Edit = Edit{doc.spliced(replacements), true}
		done.detail = fmt.Sprintf("%d added, %d removed", len(done.added), len(done.removed))
		return done, nil
	}
}

// locate finds notes in the order of the document, or nothing if one has gone.
func (c compaction) locate(doc *document, positions map[itemID][]int, notes []int) (parts []placed, size int) {
	for _, n := range notes {
		id := c.Offered[n-1]
		copyNumber := 0 // a note may have been written twice by hand
		for _, earlier := range c.Offered[:n-1] {
			if earlier == id {
				copyNumber++
			}
		}
		if copyNumber >= len(positions[id]) {
			return nil, 0
		}
		i := positions[id][copyNumber]
		parts, size = append(parts, placed{doc.items[i], i}), size+len(doc.inContext(doc.items[i]))+1
	}
	slices.SortFunc(parts, func(a, b placed) int { return a.position - b.position })
	return parts, size
}

// merged credits an entry to the author of its parts, or if they are several to the agent.
func (w writer) merged(text string, parts []placed) Entry {
	last := parts[len(parts)-1].entry()
	if slices.ContainsFunc(parts, func(part placed) bool { return part.entry().By.ID != last.By.ID }) {
		last.By = channelbase.Member{}
	}
	return Entry{text, last.By, cmp.Or(last.At, w.config.Clock.Now())}
}
