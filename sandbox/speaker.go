package sandbox

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"qtag/internal/typed"
)

const (
	botName       = "qtag"
	maxNameLength = 32
)

func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
}

// cutSpeaker splits "Alice: hello". A line with no name is all text, whatever colons it has.
func cutSpeaker(line string) (name, text string) {
	line = trim(line)
	at := strings.IndexAny(line, ":：")
	if at < 0 {
		return "", line
	}
	_, width := utf8.DecodeRuneInString(line[at:])
	name, text = trim(line[:at]), line[at+width:]
	if path := strings.HasPrefix(text, "//") || strings.HasPrefix(text, `\`); path || !looksLikeName(name) {
		return "", line
	}
	return name, trim(text)
}

// looksLikeName tells "bob", "Mary Ann" and "小王" from the start of a sentence.
func looksLikeName(name string) bool {
	const mostWords, mostHan = 3, 4
	words, han := strings.Fields(name), 0
	for _, r := range name {
		if unicode.Is(unicode.Han, r) {
			han++
		} else if !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark, unicode.Zs) && !strings.ContainsRune("._-'’·", r) {
			return false
		}
	}
	for _, word := range words {
		if first, _ := utf8.DecodeRuneInString(word); !unicode.IsLetter(first) || len(words) > 1 && !unicode.IsUpper(first) {
			return false
		}
	}
	return validName(name) && len(words) <= mostWords && han <= mostHan && !isRequest(name)
}

// isRequest reports whether a word before a colon asks for something, as "记住：" does.
func isRequest(word string) bool {
	_, _, taught := lessonFor(word)
	return taught || strings.Contains(word, "记住") || strings.HasSuffix(word, "一下") || strings.HasPrefix(word, "请")
}

func validName(name string) bool {
	return typed.Fold(name) != "" && utf8.RuneCountInString(name) <= maxNameLength && !strings.ContainsFunc(name, unicode.IsControl)
}

// withoutMention drops a typed "@qtag", as DingTalk does. Here every message mentions the bot.
func withoutMention(text string) string {
	if word, rest := typed.Cut(text); strings.TrimRight(word, ",:") == "@"+botName {
		return rest
	}
	return text
}
