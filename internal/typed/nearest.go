package typed

import "strings"

// Nearest returns the word most like text, and whether text looks like a slip for it.
func Nearest(text string, words []string) (word string, near bool) {
	plain := func(s string) []rune {
		return []rune(strings.NewReplacer("_", "", "-", "", " ", "").Replace(Fold(s[:min(len(s), 64)])))
	}
	given, least := plain(text), 0
	for i, candidate := range words {
		if cost := distance(given, plain(candidate)); i == 0 || cost < least {
			word, least = candidate, cost
		}
	}
	return word, word != "" && least <= min(2, len(word)/3)
}

// distance counts the insertions, deletions, replacements and swaps between a and b.
func distance(a, b []rune) int {
	before, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		before, last, row = last, row, before
		row[0] = i + 1
		for j := range b {
			row[j+1] = min(last[j+1], row[j], last[j]) + 1
			switch {
			case a[i] == b[j]:
				row[j+1] = last[j]
			case i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j]:
				row[j+1] = min(row[j+1], before[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
