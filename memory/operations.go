package memory

import (
	"cmp"
	"fmt"

	"qtag/channelbase"
	"qtag/internal/markdown"
)

// rights say whose entries someone may remove.
type rights struct {
	Member   channelbase.UserID `json:"member"`
	Operator bool               `json:"operator"`
}

func (r rights) cover(it item) bool {
	return r.Operator || r.Member != "" && it.entry().By.ID == r.Member
}

// vet refuses new text that is too much, or that holds a credential.
func (w writer) vet(texts ...string) error {
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	if size > MaxWriteBytes {
		return refuse(channelbase.ReasonTooLarge, say.tooLarge.With((size+1023)>>10, MaxWriteBytes>>10))
	}
	for _, text := range texts {
		if w.mask(text) != text || looksLikeCredential(text) {
			return refuse(ReasonCredential, say.credential)
		}
	}
	return nil
}

// checkEncoding keeps UTF-8 from being mixed into a text in another encoding.
func checkEncoding(text string) error {
	if line := badLine(text); line > 0 {
		return refuse(ReasonNotUTF8, say.notUTF8.With(line))
	}
	return nil
}

func (w writer) add(entries []Entry) operation {
	return func(doc *document) (change, error) {
		facts := make([]string, len(entries))
		for i, entry := range entries {
			if facts[i] = tidy(entry.Text); gist(facts[i]) == "" {
				return change{}, refuse(channelbase.ReasonEmpty, say.noFact.With(w.commandName("remember")))
			}
		}
		if err := cmp.Or(checkEncoding(doc.text), w.vet(facts...)); err != nil {
			return change{}, err
		}
		done := change{action: "append"}
		known := doc.find(facts)
		var fresh []Entry
		for i, fact := range facts {
			if there := known[gist(fact)]; there.text != "" {
				done.present = append(done.present, there)
				continue
			}
			added := placed{item{id: identify("", fact), text: fact}, len(doc.items) + len(fresh)}
			known[gist(fact)], done.added = added, append(done.added, added)
			fresh = append(fresh, Entry{fact, entries[i].By, cmp.Or(entries[i].At, w.config.Clock.Now())})
		}
		done.Text, done.detail = doc.appended(fresh), summarise(done.added)
		return done, nil
	}
}

// find maps the gist of each fact to the item that has it, or to the zero value.
func (d *document) find(facts []string) map[string]placed {
	found := map[string]placed{}
	for _, fact := range facts {
		found[gist(fact)] = placed{}
	}
	for i, it := range d.items {
		key := gist(it.text)
		if _, wanted := found[key]; wanted {
			found[key] = placed{it, i}
		}
	}
	return found
}

func (w writer) replace(text, revision string) operation {
	return func(doc *document) (change, error) {
		switch {
		case text == doc.text:
			return leave(doc)
		case revision != "" && revision != revisionOf(doc.text):
			return change{}, refuse(ReasonConflict, say.conflict)
		case len(text) > max(MaxBytes, len(doc.text)):
			return change{}, refuse(channelbase.ReasonTooLarge, say.tooLarge.With((len(text)+1023)>>10, MaxBytes>>10))
		}
		// Only what is new is judged, so that a large memory can still be edited.
		next, old := newDocument(text), doc.ids()
		var fresh []string
		for _, it := range next.items {
			if !old.has(it.id) {
				fresh = append(fresh, it.text)
			}
		}
		detail := fmt.Sprintf("%d added, %d removed", len(fresh), len(old.without(next.ids())))
		return change{Edit: Edit{text, true}, action: "replace", detail: detail}, cmp.Or(checkEncoding(text), w.vet(fresh...))
	}
}

// remove takes out every item that matches, or none if one is not theirs to remove.
func remove(who rights, match func(item) bool) operation {
	return func(doc *document) (change, error) {
		done, gaps := change{action: "forget"}, map[int]string{}
		for _, i := range doc.where(match) {
			if !who.cover(doc.items[i]) {
				return change{}, refuse(channelbase.ReasonNotOperator, say.notYours)
			}
			gaps[i], done.removed = "", append(done.removed, placed{doc.items[i], i})
		}
		done.Text, done.detail = doc.spliced(gaps), summarise(done.removed)
		return done, nil
	}
}

// leave changes nothing.
func leave(doc *document) (change, error) { return change{Edit: Edit{Text: doc.text}}, nil }

func removeAll(doc *document) (change, error) {
	if len(doc.items) == 0 {
		return leave(doc)
	}
	return change{Edit: Edit{KeepPrevious: true}, action: "clear", detail: fmt.Sprintf("%d removed", len(doc.items))}, nil
}

func summarise(entries []placed) string {
	if len(entries) == 1 {
		return markdown.Excerpt(entries[0].text, 200)
	}
	return fmt.Sprintf("%d entries", len(entries))
}
