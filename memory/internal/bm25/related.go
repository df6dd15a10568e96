package bm25

import (
	_ "embed"
	"strings"
	"sync"
)

// relatedWeight is what a synonym or a translation counts, against the word itself.
const relatedWeight = 0.6

//go:embed related.txt
var thesaurus string

// related maps a term to the others of its meaning, in both languages. A Chinese
// word is known by its last two characters.
var related = sync.OnceValue(func() map[term][]term {
	all := map[term][]term{}
	for line := range strings.Lines(thesaurus) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		var group []term
		for word := range strings.FieldsSeq(line) {
			var last term
			eachTerm(word, func(t term) { last = t })
			group = append(group, last)
		}
		for _, t := range group {
			all[t] = append(all[t], group...)
		}
	}
	return all
})
