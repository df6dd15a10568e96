package markdown

import (
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"
)

// longestFit returns the length of the longest run of whole runes that starts
// line and fits. It reads little more of line than that.
func longestFit(line string, fits func(string) bool) int {
	bound := 64
	for bound < len(line) && fits(line[:runeStart(line, bound)]) {
		bound *= 2
	}
	return runeStart(line, sort.Search(min(bound, len(line)), func(i int) bool { return !fits(line[:runeStart(line, i+1)]) }))
}

func runeStart(s string, i int) int {
	for at := i; at < len(s) && at >= 0 && at > i-utf8.UTFMax; at-- {
		if utf8.RuneStart(s[at]) {
			return at
		}
	}
	return i
}

// wordStart moves a cut back to just after a space or a Chinese clause, if one
// is near, and otherwise out of the middle of a character.
func wordStart(s string, end int) int {
	from := runeStart(s, end/2)
	if i := strings.LastIndexAny(s[from:end], " \t。，；！？、"); i >= 0 {
		_, size := utf8.DecodeRuneInString(s[from+i:])
		return from + i + size
	}
	return graphemeStart(s, end)
}

// graphemeStart moves a cut out of an accented letter, a joined emoji or a flag.
// One that reaches back to the start of s has to be cut where it is.
func graphemeStart(s string, end int) int {
	for at := end; at > 0; {
		before, size := utf8.DecodeLastRuneInString(s[:at])
		after, _ := utf8.DecodeRuneInString(s[at:])
		if flagLetter(after) {
			letters := (at - len(strings.TrimRightFunc(s[:at], flagLetter))) / utf8.UTFMax
			if letters%2 == 0 {
				return at
			}
		} else if before != zeroWidthJoiner && !extends(after) {
			return at
		}
		at -= size
	}
	return end
}

func flagLetter(r rune) bool { return unicode.Is(unicode.Regional_Indicator, r) }

func extends(r rune) bool {
	skinTone := r >= 0x1F3FB && r <= 0x1F3FF
	return r == zeroWidthJoiner || skinTone || unicode.In(r, unicode.M, unicode.Other_Grapheme_Extend)
}
