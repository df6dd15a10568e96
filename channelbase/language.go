package channelbase

import (
	"fmt"
	"strings"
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

// Lines puts texts one under another, leaving out the empty ones.
func Lines(texts ...Text) Text { return join(texts, "\n") }

// Paragraphs is [Lines] with a blank line between.
func Paragraphs(texts ...Text) Text { return join(texts, "\n\n") }

func join(texts []Text, separator string) Text {
	var en, zh []string
	translated := false
	for _, text := range texts {
		if !text.IsZero() {
			en, zh, translated = append(en, text.EN), append(zh, text.In(Chinese)), translated || text.ZH != ""
		}
	}
	if !translated {
		zh = nil
	}
	return Text{EN: strings.Join(en, separator), ZH: strings.Join(zh, separator)}
}

// detectLanguage guesses from the start of a message. Chinese speakers type
// "ok" and paste commands too, so English takes three plain words in a row.
func detectLanguage(text string) (language Language, sure bool) {
	const sample = 2000
	words, letters, sentence := 0, 0, false
	for _, r := range text[:min(len(text), sample)] + " " {
		switch {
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
