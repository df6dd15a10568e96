package channelbase

import (
	"fmt"
	"unicode"
)

// Language is what qtag's own messages are written in.
type Language string

// The languages. The empty one is [LanguageAuto].
const (
	// LanguageAuto follows what the room writes.
	LanguageAuto Language = "auto"
	English      Language = "en"
	Chinese      Language = "zh"
)

// Text is one of qtag's own messages, in both languages.
type Text struct {
	EN string `json:"en,omitempty"`
	ZH string `json:"zh,omitempty"`
}

// In returns the text in a language, or in English if it has no other.
func (t Text) In(language Language) string {
	if language == Chinese && t.ZH != "" {
		return t.ZH
	}
	return t.EN
}

// With fills in the text's [fmt] verbs. An argument that is itself a Text is
// taken in the matching language.
func (t Text) With(args ...any) Text {
	fill := func(language Language) string {
		values := make([]any, len(args))
		for i, arg := range args {
			if text, ok := arg.(Text); ok {
				arg = text.In(language)
			}
			values[i] = arg
		}
		return fmt.Sprintf(t.In(language), values...)
	}
	return Text{EN: fill(English), ZH: fill(Chinese)}
}

// IsZero reports whether there is no text.
func (t Text) IsZero() bool { return t == Text{} }

// Verbatim is a Text that reads the same in every language.
func Verbatim(text string) Text { return Text{EN: text} }

// detectLanguage guesses from the start of a message. Chinese speakers type
// "ok" and paste commands too, so English takes three plain words in a row.
func detectLanguage(text string) (language Language, sure bool) {
	const sample = 2000
	words, letters, sentence := 0, 0, false
	for i, r := range text + " " {
		switch {
		case i > sample:
			return English, sentence
		case unicode.Is(unicode.Han, r):
			return Chinese, true
		case unicode.IsLetter(r) || r == '\'':
			letters++
		case r == ' ' || r == '?' || r == ',' || r == '.':
			if letters > 0 {
				words++
			}
			letters, sentence = 0, sentence || words >= 3
		default:
			words, letters = 0, 0
		}
	}
	return English, sentence
}
