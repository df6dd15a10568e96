package bm25

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

// term is the hash of a word's stem, or one or two characters of a script
// that is written without spaces.
type term uint64

// lone marks a single character, which says less than a pair or a word.
const lone term = 1 << 63

// eachTerm reads text in any case or width. Chinese and Japanese need no
// dictionary: every character is a term, and so is every pair of neighbours.
func eachTerm(text string, visit func(term)) {
	var (
		space    [48]byte
		word     = space[:0]
		previous rune
	)
	endWord := func() {
		if len(word) > 0 && !fillerWord(word) {
			visit(hash(stem(word)))
		}
		word = word[:0]
	}
	for _, r := range text {
		if '！' <= r && r <= '～' {
			r += '!' - '！'
		}
		switch {
		case 'a' <= r && r <= 'z' || '0' <= r && r <= '9':
			word, previous = append(word, byte(r)), 0
		case unspaced(r):
			endWord()
			if !fillerCharacter(r) {
				visit(lone | term(r))
			}
			if previous != 0 && (!fillerCharacter(r) || !fillerCharacter(previous)) {
				visit(term(previous)<<32 | term(r))
			}
			previous = r
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			word, previous = utf8.AppendRune(word, unicode.ToLower(r)), 0
		default:
			endWord()
			previous = 0
		}
	}
	endWord()
}

func unspaced(r rune) bool {
	return r >= 0x2E80 && (0x4E00 <= r && r <= 0x9FFF || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul))
}

// hash is FNV-1a.
func hash(word []byte) term {
	sum := term(14695981039346656037)
	for _, b := range word {
		sum = (sum ^ term(b)) * 1099511628211
	}
	return sum &^ lone
}

// stem makes the common forms of an English word meet: "releases", "released"
// and "releasing" all become "releas".
func stem(word []byte) []byte {
	cut := func(suffixes ...string) {
		for _, suffix := range suffixes {
			if rest := len(word) - len(suffix); rest >= 3 && string(word[rest:]) == suffix {
				word = word[:rest]
				return
			}
		}
	}
	if !bytes.HasSuffix(word, []byte("ss")) && !bytes.HasSuffix(word, []byte("us")) {
		cut("s")
	}
	cut("ing", "ed", "ment", "ion", "er", "al", "ly")
	cut("e")
	switch last := len(word) - 1; {
	case last >= 2 && word[last] == 'y':
		word[last] = 'i'
	case last >= 3 && word[last] >= 'a' && word[last] == word[last-1]:
		word = word[:last]
	}
	return word
}

func fillerWord(word []byte) bool {
	switch string(word) {
	case "a", "an", "the", "and", "or", "but", "if", "of", "to", "in", "on", "at", "by", "for", "from", "with", "as", "about",
		"is", "are", "was", "were", "be", "been", "am", "do", "does", "did", "have", "has", "had", "s", "t",
		"can", "could", "should", "would", "will", "i", "me", "my", "we", "us", "our", "you", "your", "it", "its", "they", "their",
		"this", "that", "these", "those", "there", "what", "which", "who", "when", "where", "why", "how", "please":
		return true
	}
	return false
}

func fillerCharacter(r rune) bool {
	switch r {
	case '的', '了', '是', '在', '吗', '呢', '吧', '啊', '我', '你', '们', '这', '那', '哪', '什', '么', '怎', '谁', '和', '个', '都', '就':
		return true
	}
	return false
}
