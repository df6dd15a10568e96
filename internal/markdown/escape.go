// Package markdown makes text safe to post in a chat.
//
// An agent's answer goes through [Messages], which combines [LinkImages], so
// that clients fetch nothing, and [Split], so that it fits the platform.
// Untrusted text inside qtag's own messages goes through [Escape], [Code] or
// [Block], after [Excerpt] if it may be long. All of them take time in
// proportion to their input.
package markdown

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const zeroWidthJoiner = '\u200d'

// Escape returns text as one line of markdown that formats nothing. It escapes
// only what could be markup, so ordinary names and ids come back unchanged.
func Escape(text string) string {
	text = Excerpt(text, len(text))
	marker := blockMarker(text)
	var escaped strings.Builder
	copied := 0
	for i := range len(text) {
		var replacement string
		switch c := text[i]; {
		case c == '<': // platforms find their own tags even after a backslash
			replacement = "&lt;"
		case c == '&' && startsEntity(text[i+1:]):
			replacement = "&amp;"
		case i == marker, strings.IndexByte("\\`*[]~|", c) >= 0, c == '_' && !insideWord(text[:i], text[i+1:]):
			replacement = `\` + text[i:i+1]
		default:
			continue
		}
		escaped.WriteString(text[copied:i])
		escaped.WriteString(replacement)
		copied = i + 1
	}
	if copied == 0 {
		return text
	}
	return escaped.String() + text[copied:]
}

// blockMarker returns the index of the byte that would make a heading, quote,
// list or rule of a line, or -1.
func blockMarker(line string) int {
	switch {
	case line == "":
		return -1
	case line[0] == '#', line[0] == '>', strings.Trim(line, "-=: ") == "":
		return 0
	}
	return listMarker(line) - 1
}

// listMarker returns the length of the bullet or number that starts s, or 0.
func listMarker(s string) int {
	digits, signs := len(s)-len(strings.TrimLeft(s, "0123456789")), "-+*"
	if digits > 0 {
		signs = ".)"
	}
	rest := s[digits:]
	if digits > 9 || !startsWithAny(rest, signs) || len(rest) > 1 && !startsWithAny(rest[1:], spaces) {
		return 0
	}
	return digits + 1
}

const spaces = " \t\r\n\f"

func startsWithAny(s, set string) bool { return s != "" && strings.IndexByte(set, s[0]) >= 0 }

func startsEntity(s string) bool {
	rest := strings.TrimLeftFunc(s, func(r rune) bool { return r == '#' || alphanumeric(r) })
	return len(rest) < len(s) && strings.HasPrefix(rest, ";")
}

func insideWord(before, after string) bool {
	left, _ := utf8.DecodeLastRuneInString(before)
	right, _ := utf8.DecodeRuneInString(after)
	return alphanumeric(left) && alphanumeric(right)
}

func alphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// Code returns text as an inline code span that it cannot break out of. Line
// ends become spaces, and characters that cannot be seen are spelled out.
func Code(text string) string {
	text = reveal(strings.Map(func(r rune) rune {
		if r == '\n' || r == '\r' {
			return ' '
		}
		return r
	}, text))
	if strings.Trim(text, " ") == "" {
		return "` `"
	}
	if strings.Trim(text, "` ") != text { // readers strip one space from each end
		text = " " + text + " "
	}
	ticks := strings.Repeat("`", longestTicks(text)+1)
	return ticks + text + ticks
}

// Block returns text as a fenced block that it cannot break out of. Characters
// that cannot be seen, or that reorder others, are spelled out as ⟨U+202E⟩, so
// that someone who approves a command has read all of it.
func Block(text string) string {
	text = reveal(strings.TrimSuffix(text, "\n"))
	ticks := Fence(text)
	return ticks + "\n" + text + "\n" + ticks
}

func longestTicks(text string) (longest int) {
	for run := range tickRuns(text, 0) {
		longest = max(longest, run.end-run.start)
	}
	return longest
}

func reveal(text string) string {
	var shown strings.Builder
	copied := 0
	for i, r := range text {
		size := utf8.RuneLen(r)
		switch {
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd"):
			size = 1
			fmt.Fprintf(&shown, "%s⟨0x%02X⟩", text[copied:i], text[i])
		case unseen(r):
			fmt.Fprintf(&shown, "%s⟨%U⟩", text[copied:i], r)
		default:
			continue
		}
		copied = i + size
	}
	if copied == 0 {
		return text
	}
	return shown.String() + text[copied:]
}

// unseen includes the spaces that look like a shell's separator and are not.
func unseen(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	}
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Z, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// Excerpt returns text as one line of at most so many runes, an ellipsis
// included if it is cut. White space is collapsed, and control and bidi
// characters are dropped. The result is plain text, not yet markdown.
func Excerpt(text string, runes int) string {
	if runes <= 0 {
		return ""
	}
	line := make([]byte, 0, 128)
	count, gap := 0, false
	for _, r := range text {
		switch {
		case unicode.IsSpace(r):
			gap = count > 0
			continue
		case unicode.IsControl(r), r == '\u200b', r == '\ufeff', r >= utf8.RuneSelf && unicode.Is(unicode.Bidi_Control, r):
			continue
		case gap:
			line, count, gap = append(line, ' '), count+1, false
		}
		line = utf8.AppendRune(line, r)
		if count++; count > runes {
			return shorten(string(line), count-runes+1)
		}
	}
	if string(line) == text {
		return text
	}
	return string(line)
}

func shorten(line string, drop int) string {
	end := len(line)
	for range drop {
		_, size := utf8.DecodeLastRuneInString(line[:end])
		end -= size
	}
	return strings.TrimSuffix(line[:graphemeStart(line, end)], " ") + "…"
}
