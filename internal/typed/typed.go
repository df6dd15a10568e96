// Package typed reads input as people type it on a phone or a Chinese keyboard.
//
// Keywords and ids are compared after [Fold]. [Command], [Cut] and [Quoted]
// take a message apart from the left, and leave the rest of it as it was typed,
// since that may be a prompt or a note.
package typed

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Fold returns the form in which keywords and ids are compared: ASCII for
// full-width characters, no invisible ones, lower case, and trimmed.
func Fold(s string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if invisible(r) {
			return -1
		}
		return unicode.ToLower(narrow(r))
	}, s))
}

// Cut returns the first word, folded, and what follows it, trimmed.
func Cut(s string) (word, rest string) {
	word, rest = cutAt(strings.TrimLeftFunc(s, blank), unicode.IsSpace)
	return Fold(word), trim(rest)
}

// Command reads "/name args". The name comes back folded, without the sentence
// punctuation that keyboards add. A path or a comment is not a command.
func Command(text string) (name, args string, ok bool) {
	text = strings.TrimLeftFunc(text, blank)
	slash, size := utf8.DecodeRuneInString(text)
	if narrow(slash) != '/' {
		return "", "", false
	}
	text = strings.TrimLeftFunc(text[size:], func(r rune) bool { return blank(r) && r != '\n' && r != '\r' })
	name, args = cutAt(text, func(r rune) bool { return !inName(r) })
	stops, args := cutAt(args, func(r rune) bool { return !endsSentence(r) && !invisible(r) })
	name = Fold(name)
	if first, _ := utf8.DecodeRuneInString(name); !unicode.IsLetter(first) {
		return "", "", false
	}
	// Chinese puts no space after its punctuation, whereas "/main.go" is a file.
	next, _ := utf8.DecodeRuneInString(args)
	if args != "" && !unicode.IsSpace(next) && !strings.ContainsRune("（“「【", next) && !strings.ContainsAny(stops, "：，。！？；、") {
		return "", "", false
	}
	return name, trim(args), true
}

// Quoted reads a leading value in quotes. Phones pair quotes by guesswork, so
// any double quote closes a double one, and any single quote a single one,
// unless it is an apostrophe inside a word. Without a value, rest is s.
func Quoted(s string) (value, rest string, ok bool) {
	text := strings.TrimLeftFunc(s, blank)
	opener, size := utf8.DecodeRuneInString(text)
	text = text[size:]
	for _, family := range [...]string{`"“”„‟＂〝〞〟`, `'‘’‚‛＇`, `「」｢｣`, `『』`, `«»`} {
		if !strings.ContainsRune(family, opener) {
			continue
		}
		for i, r := range text {
			if !strings.ContainsRune(family, r) {
				continue
			}
			value, rest = text[:i], text[i+utf8.RuneLen(r):]
			if !strings.ContainsRune(family, '\'') || !joinsWord(value, rest) {
				return value, trim(rest), true
			}
		}
	}
	return "", s, false
}

func joinsWord(before, after string) bool {
	left, _ := utf8.DecodeLastRuneInString(before)
	right, _ := utf8.DecodeRuneInString(after)
	return unicode.Is(unicode.Latin, left) && unicode.Is(unicode.Latin, right)
}

func cutAt(s string, boundary func(rune) bool) (before, from string) {
	if i := strings.IndexFunc(s, boundary); i >= 0 {
		return s[:i], s[i:]
	}
	return s, ""
}

// trim keeps the invisible characters that end an emoji, such as a flag's tags.
func trim(s string) string {
	return strings.TrimRightFunc(strings.TrimLeftFunc(s, blank), func(r rune) bool {
		return unicode.IsSpace(r) || r <= 0xFFFF && unicode.Is(unicode.Cf, r)
	})
}

func narrow(r rune) rune {
	switch {
	case r >= '！' && r <= '～':
		return r - '！' + '!'
	case r == '\u3000':
		return ' '
	}
	return r
}

func inName(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || narrow(r) == '-' || narrow(r) == '_' || invisible(r)
}

func endsSentence(r rune) bool { return strings.ContainsRune(".,:;!?。｡、…", narrow(r)) }

func blank(r rune) bool { return unicode.IsSpace(r) || invisible(r) }

func invisible(r rune) bool {
	return r >= utf8.RuneSelf && unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
