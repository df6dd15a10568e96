// Package bm25 ranks short texts against a question, in English and Chinese.
package bm25

import (
	"cmp"
	"math"
	"slices"
	"sync"
)

const (
	// The usual constants: how fast repeats saturate, and how much length counts.
	k1, b      = 1.2, 0.75
	loneWeight = 0.4
	// maxQueryBytes and maxPostings bound a search, whatever the size of the
	// index. The rarest terms go first, so what is passed over matters least.
	maxQueryBytes = 4 << 10
	maxPostings   = 12_000
)

// Index is immutable, and safe for concurrent use.
type Index struct {
	terms    map[term]int32
	starts   []int32   // where each term's postings begin, and the last one's end
	postings []posting // by term, then by text
	damping  []float32 // by text: BM25's allowance for its length
	boards   sync.Pool // of *scoreboard
}

// scoreboard is a search's working space. Between searches it is all zero.
type scoreboard struct {
	scores  []float32 // by text
	touched []int32
}

// posting packs a text's number with how often a term occurs in it.
type posting uint32

const countBits, maxCount = 4, 1<<4 - 1

func (p posting) text() int      { return int(p >> countBits) }
func (p posting) count() float32 { return float32(p & maxCount) }

// New indexes n texts. It reads each twice, so as to allocate only what it keeps.
func New(n int, text func(i int) string) *Index {
	x := &Index{terms: map[term]int32{}, damping: make([]float32, n)}
	x.boards.New = func() any { return &scoreboard{scores: make([]float32, n)} }
	x.measure(text)
	next := slices.Clone(x.starts)
	for i := range n {
		eachTerm(text(i), func(t term) {
			id := x.terms[t]
			switch at := next[id]; {
			case at == x.starts[id] || x.postings[at-1].text() != i:
				x.postings[at] = posting(i<<countBits | 1)
				next[id]++
			case x.postings[at-1].count() < maxCount:
				x.postings[at-1]++
			}
		})
	}
	return x
}

// measure numbers the terms, and makes room for their postings.
func (x *Index) measure(text func(i int) string) {
	type tally struct{ texts, latest int32 }
	var tallies []tally
	total := 0
	for i := range x.damping {
		before := total
		eachTerm(text(i), func(t term) {
			id, known := x.terms[t]
			if !known {
				id = int32(len(tallies))
				x.terms[t], tallies = id, append(tallies, tally{latest: -1})
			}
			if total++; tallies[id].latest != int32(i) {
				tallies[id] = tally{tallies[id].texts + 1, int32(i)}
			}
		})
		x.damping[i] = float32(total - before)
	}
	average := float32(total+1) / float32(len(x.damping)+1)
	for i, length := range x.damping {
		x.damping[i] = k1 * (1 - b + b*length/average)
	}
	x.starts = make([]int32, len(tallies)+1)
	for id, t := range tallies {
		x.starts[id+1] = x.starts[id] + t.texts
	}
	x.postings = make([]posting, x.starts[len(tallies)])
}

// Size estimates the index's bytes.
func (x *Index) Size() int { return 32*len(x.terms) + 4*len(x.postings) + 8*len(x.damping) }

// Search returns the numbers of the best texts, best first. Of two that are
// equally good, the later wins.
func (x *Index) Search(query string, limit int) []int {
	board := x.boards.Get().(*scoreboard)
	defer x.boards.Put(board)
	scores, touched, budget := board.scores, board.touched[:0], maxPostings
	for _, m := range x.matches(query) {
		if len(m.postings) > budget && len(touched) > 0 {
			continue
		}
		for _, p := range m.postings[max(0, len(m.postings)-budget):] {
			i := p.text()
			if scores[i] == 0 {
				touched = append(touched, int32(i))
			}
			scores[i] += m.weight * p.count() / (p.count() + x.damping[i])
		}
		budget -= len(m.postings)
	}
	best := make([]int, 0, limit+1)
	order := func(i, j int) int { return cmp.Or(cmp.Compare(scores[j], scores[i]), j-i) }
	for _, i := range slices.Backward(touched) {
		if len(best) < limit || limit > 0 && scores[i] >= scores[best[limit-1]] {
			at, _ := slices.BinarySearchFunc(best, int(i), order)
			best = slices.Insert(best, at, int(i))[:min(len(best)+1, limit)]
		}
	}
	for _, i := range touched {
		scores[i] = 0
	}
	board.touched = touched
	return best
}

type match struct {
	postings []posting
	weight   float32
}

// matches looks up a query's terms, and then those that are related to them.
func (x *Index) matches(query string) []match {
	var asked, others []term
	eachTerm(query[:min(len(query), maxQueryBytes)], func(t term) { asked = append(asked, t) })
	slices.Sort(asked)
	asked = slices.Compact(asked)
	for _, t := range asked {
		for _, other := range related()[t] {
			if _, there := slices.BinarySearch(asked, other); !there {
				others = append(others, other)
			}
		}
	}
	slices.Sort(others)
	return append(x.lookUp(asked, 1), x.lookUp(slices.Compact(others), relatedWeight)...)
}

// lookUp puts the rarest term first.
func (x *Index) lookUp(terms []term, share float64) (found []match) {
	for _, t := range terms {
		id, known := x.terms[t]
		if !known {
			continue
		}
		postings := x.postings[x.starts[id]:x.starts[id+1]]
		weight := share * math.Log1p((float64(len(x.damping)-len(postings))+0.5)/(float64(len(postings))+0.5))
		if t&lone != 0 {
			weight *= loneWeight
		}
		found = append(found, match{postings, float32(weight)})
	}
	slices.SortStableFunc(found, func(a, b match) int { return len(a.postings) - len(b.postings) })
	return found
}
