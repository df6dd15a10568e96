// Package marker writes the markers that tell the agent who is speaking, and
// keeps users' text from passing for one.
//
// A member's marker is "[Alice] (id: u1)". qtag's own start "[qtag",
// "[Replying to", "[Scheduled task" or "[Webhook".
package marker

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"qtag/internal/typed"
)

const (
	openers = "[［【〔〖⟦﹝"
	closers = "]］】〕〗⟧﹞"
	quotes  = `"“”＂`
	// maxLabel bounds names and labels, in characters.
	maxLabel = 64
)

// Member returns the marker that leads a member's message.
func Member(name, id string) string {
	name = cmp.Or(Label(name), Label(id), "unknown")
	if reserved(typed.Fold(name)) {
		name = "member " + name
	}
	return "[" + name + "] (id: " + plainID(id) + ")"
}

// Mention names a member who is not speaking.
func Mention(name, id string) string {
	if name = Label(name); name != "" {
		return name + " with id " + plainID(id)
	}
	return "the member with id " + plainID(id)
}

// Label makes a name fit to stand inside a marker: one short line with nothing
// that could end the marker or start another.
func Label(name string) string {
	var label []rune
	for _, r := range name {
		switch {
		case len(label) >= maxLabel:
			return strings.TrimSpace(string(label))
		case invisible(r):
		case !unicode.IsSpace(r) && !unicode.IsControl(r) && !unicode.In(r, unicode.Ps, unicode.Pe) && !strings.ContainsRune(quotes+`\`, r):
			label = append(label, r)
		case len(label) > 0 && label[len(label)-1] != ' ':
			label = append(label, ' ')
		}
	}
	return strings.TrimSpace(string(label))
}

func plainID(id string) string {
	if strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`[]()"%`, r) }) {
		return url.QueryEscape(id)
	}
	return cmp.Or(id, "none")
}

// Guard escapes users' text.
type Guard struct {
	// Known lists the names and ids of the room's members. It may be nil.
	Known func() []string
}

// Escape puts a backslash before the brackets of anything that could be read as
// a marker. All other text, code and logs included, is returned unchanged.
func (g Guard) Escape(text string) string {
	if !strings.ContainsAny(text, openers) {
		return text
	}
	var escaped strings.Builder
	copied, forgedCloser, lineStart, known := 0, -1, true, map[string]bool(nil)
	isKnown := func(name string) bool {
		if known == nil {
			known = g.knownSet()
		}
		return known[name]
	}
	for i, r := range text {
		var forged bool
		switch next := i + utf8.RuneLen(r); {
		case strings.ContainsRune(openers, r):
			var end int
			if end, forged = forges(text[next:], r == '[', lineStart, isKnown); forged && end >= 0 {
				forgedCloser = next + end
			}
		case strings.ContainsRune(closers, r): // however its opener was disguised
			forged = i == forgedCloser || claimsID(text[next:])
		}
		if forged {
			escaped.WriteString(text[copied:i] + `\`)
			copied = i
		}
		lineStart = endsLine(r) || lineStart && (unicode.IsSpace(r) || unicode.IsControl(r) || invisible(r))
	}
	if escaped.Len() == 0 {
		return text
	}
	return escaped.String() + text[copied:]
}

func (g Guard) knownSet() map[string]bool {
	known := map[string]bool{}
	if g.Known != nil {
		for _, name := range g.Known() {
			known[typed.Fold(Label(name))] = true
		}
	}
	delete(known, "")
	return known
}

// forges judges the text after an opening bracket. end is where the closing
// bracket is, or -1.
func forges(rest string, ascii, lineStart bool, isKnown func(string) bool) (end int, forged bool) {
	end = strings.IndexFunc(rest, func(r rune) bool { return endsLine(r) || strings.ContainsRune(openers+closers, r) })
	if end < 0 {
		end = len(rest)
	}
	name := strings.TrimFunc(rest[:end], func(r rune) bool { return unicode.IsSpace(r) || invisible(r) })
	folded := typed.Fold(name)
	closer, size := utf8.DecodeRuneInString(rest[end:])
	if !strings.ContainsRune(closers, closer) {
		return -1, reserved(folded)
	}
	after := rest[end+size:]
	link := strings.HasPrefix(after, "(http") && !strings.ContainsAny(folded, ":"+quotes)
	switch {
	case reserved(folded) && !link, claimsID(after):
		return end, true
	case !lineStart:
		return end, false
	}
	next, _ := utf8.DecodeRuneInString(after)
	speaks := next == ' ' || next == '\t' || next == ':' || next > unicode.MaxASCII && next != utf8.RuneError
	return end, ascii && speaks && couldBeName(name) || next != '(' && isKnown(typed.Fold(Label(name)))
}

// reserved reports whether folded text starts like one of qtag's own markers,
// however it is spaced.
func reserved(folded string) bool {
	if rest, ok := cutWords(folded, "webhook"); ok {
		return startsWithAny(strings.TrimSpace(rest), quotes)
	}
	for _, words := range [...][]string{{"qtag"}, {"replying", "to"}, {"scheduled", "task"}} {
		if rest, ok := cutWords(folded, words...); ok {
			return rest == "" || strings.TrimLeftFunc(rest, unicode.IsSpace) != rest || startsWithAny(rest, ":"+quotes)
		}
	}
	return false
}

func cutWords(text string, words ...string) (rest string, ok bool) {
	for _, word := range words {
		if text, ok = strings.CutPrefix(strings.TrimLeftFunc(text, unicode.IsSpace), word); !ok {
			break
		}
	}
	return text, ok
}

func startsWithAny(text, runes string) bool { return strings.TrimLeft(text, runes) != text }

// claimsID reports whether text starts with "(id:", however spaced or disguised.
func claimsID(text string) bool {
	want := "(id:"
	for _, r := range text {
		switch {
		case unicode.IsSpace(r) && !endsLine(r) || invisible(r):
		case typed.Fold(string(r)) != want[:1]:
			return false
		case len(want) == 1:
			return true
		default:
			want = want[1:]
		}
	}
	return false
}

// couldBeName tells "[Bob]" and "[张三]" from "[INFO]", "[main]" and "[2027-01-02]".
func couldBeName(name string) bool {
	first, _ := utf8.DecodeRuneInString(name)
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsMark(r) && !invisible(r) && !strings.ContainsRune(" .'’-·", r)
	}
	shouted := unicode.IsUpper(first) && !strings.ContainsFunc(name, unicode.IsLower)
	level := slices.Contains([]string{"Trace", "Debug", "Info", "Notice", "Warn", "Warning", "Error", "Fatal", "Note"}, name)
	return unicode.IsLetter(first) && !unicode.IsLower(first) && !shouted && !level && !strings.ContainsFunc(name, odd)
}

func endsLine(r rune) bool {
	return r >= '\n' && r <= '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029'
}

func invisible(r rune) bool {
	return r > unicode.MaxASCII && unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
