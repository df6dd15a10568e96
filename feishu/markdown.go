package feishu

import (
	"strings"
	"unicode/utf8"

	"qtag/channelbase"
	"qtag/internal/markdown"
)

const (
	// The limits on a whole request.
	maxRichRequest = 30_000
	maxTextRequest = 150_000
	// maxText leaves room for a card's layout, status and buttons.
	maxText = maxRichRequest - 4_000

	// maxTables is what Feishu's own clients put in a card. It refuses over five.
	maxTables = 3

	// inert breaks up a tag. Unlike an entity, it also works in code and in plain text.
	inert = "\u200b"
)

// fit puts CommonMark in Feishu's dialect, in which one link that is not HTTP
// gets a whole message refused.
func fit(commonMark string) string { return withoutMentions(markdown.PlainLinks(commonMark)) }

// withoutMentions disarms <at> tags, and leaves the likes of <atomic> alone.
func withoutMentions(text string) string {
	var out strings.Builder
	copied := 0
	for at := 0; ; {
		next := strings.IndexByte(text[at:], '<')
		if next < 0 {
			break
		}
		at += next + 1
		if name := strings.TrimLeft(text[at:], " \t\r\n"); len(name) >= 2 && strings.EqualFold(name[:2], "at") && (len(name) == 2 || !isWordByte(name[2])) {
			out.WriteString(text[copied:at] + inert)
			copied = at
		}
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

func isWordByte(c byte) bool {
	return c == '_' || c == '-' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// measure gives the bytes that a text takes once fitted and encoded twice, as
// JSON inside a JSON string. Every "<" and "]" is charged what fitting may add
// to it, so that the measure of a piece does not depend on what it is joined to.
func measure(s string) int {
	size := 0
	for i := 0; i < len(s); {
		r, width := utf8.DecodeRuneInString(s[i:])
		i += width
		switch {
		case r == '<':
			size += len("<" + inert)
		case r == ']':
			size += len("] ")
		case r == '"' || r == '\\':
			size += len(`\\\"`)
		case r == '\n' || r == '\t' || r == '\r' || r == '\b' || r == '\f':
			size += len(`\\n`)
		case r < ' ' || r == '\u2028' || r == '\u2029' || (r == utf8.RuneError && width == 1):
			size += len(`\\u0000`)
		default:
			size += width
		}
	}
	return size
}

// salute is the mention that starts an answer, or nothing. Cards call the
// attribute id, and other messages user_id.
func (a *Adapter) salute(message channelbase.Outgoing, attribute, text string) string {
	id := string(message.Requester.ID)
	if !a.config.AtSender || !message.Chat.IsGroup() || !strings.HasPrefix(id, "ou_") || len(id) > maxKeyBytes ||
		strings.ContainsFunc(id, func(r rune) bool { return r >= utf8.RuneSelf || !isWordByte(byte(r)) }) {
		return text
	}
	return "<at " + attribute + `="` + id + `"></at>` + "\n\n" + text // On the same line it would undo a heading or a fence.
}
