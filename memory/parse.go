package memory

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	byteOrderMark = "\ufeff"
	// wrapWidth is the length from which a line that stops in mid-sentence is
	// taken to be wrapped, rather than a fact of its own.
	wrapWidth = 50
	// maxParagraph keeps a long run of such lines from becoming one entry.
	maxParagraph = 1 << 10
)

// line is a cursor over a text's lines.
type line struct {
	source     string
	start, end int    // end is past the line break
	text       string // without the line break or a credit
	credit     string
}

func lineAt(source string, start int) line {
	l := line{source: source, start: start, end: len(source), text: source[start:]}
	if i := strings.IndexAny(l.text, "\r\n"); i >= 0 {
		l.text, l.end = l.text[:i], start+i+1
		if strings.HasPrefix(source[start+i:], "\r\n") {
			l.end++
		}
	}
	l.text, l.credit = cutCredit(l.text)
	return l
}

func (l line) next() line   { return lineAt(l.source, l.end) }
func (l line) exists() bool { return l.start < len(l.source) }
func (l line) body() string { return strings.TrimFunc(l.text, isBlank) }
func (l line) blank() bool  { return l.credit == "" && l.body() == "" }
func (l line) indent() int  { return len(l.text) - len(strings.TrimLeftFunc(l.text, unicode.IsSpace)) }

func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }

// parse finds the entries of any text: list items with what is indented under
// them, headings, code blocks and lines of prose. It passes over only blank
// lines, empty bullets and rules.
func parse(source string) []item {
	const typicalLine = 32
	items := make([]item, 0, min(strings.Count(source, "\n"), len(source)/typicalLine))
	heading := int32(-1)
	for first := lineAt(source, len(source)-len(strings.TrimPrefix(source, byteOrderMark))); first.exists(); {
		last, opening, isHeading := block(first)
		it := item{text: join(opening, first, last), credit: last.credit, start: int32(first.start), end: int32(last.end), heading: -1, isHeading: isHeading}
		if first = last.next(); it.text == "" {
			continue
		}
		section := ""
		switch {
		case isHeading:
			heading = int32(len(items))
		case it.credit != "": // appended under whichever heading came last
			it.text = unescape(it.text)
		case heading >= 0:
			it.heading, section = heading, items[heading].text
		}
		it.id = identify(section, it.text)
		items = append(items, it)
	}
	return items
}

// block returns the last line of what starts at first, and first's own words.
func block(first line) (last line, opening string, isHeading bool) {
	body := first.body()
	rest, listed := cutBullet(body)
	if last = first; listed {
		last = endOfListItem(first)
	}
	switch {
	case last.start == first.start && first.credit == "" && strings.Trim(body, "-*_= ") == "": // a rule
		return first, "", false
	case listed:
		return last, rest, false
	case strings.HasPrefix(strings.TrimLeft(body, "#"), " "):
		return first, strings.TrimSpace(strings.TrimLeft(body, "#")), true
	case isFence(body):
		return endOfFence(first, body[:3]), body, false
	}
	return endOfParagraph(first), body, false
}

func isFence(body string) bool {
	return strings.HasPrefix(body, "```") || strings.HasPrefix(body, "~~~")
}

func cutBullet(body string) (rest string, ok bool) {
	rest = strings.TrimLeftFunc(body, unicode.IsDigit)
	numbered := len(rest) < len(body)
	mark, size := utf8.DecodeRuneInString(rest)
	rest = rest[size:]
	words := strings.TrimLeftFunc(rest, isBlank)
	spaced := rest == "" || len(words) < len(rest)
	if numbered {
		return words, utf8.RuneCountInString(body[:len(body)-len(rest)]) <= 6 && words != "" &&
			(mark == '、' || mark == '）' || spaced && strings.ContainsRune(".)．", mark))
	}
	return words, strings.ContainsRune("•·●○◦▪■・", mark) || spaced && strings.ContainsRune("-*+–—－＊", mark)
}

func endOfListItem(first line) line {
	last, depth := first, first.indent()
	for next := first; last.credit == ""; {
		if next = next.next(); !next.exists() || !next.blank() && next.indent() <= depth {
			break
		}
		if !next.blank() {
			last = next
		}
	}
	return last
}

// endOfFence does not let a fence that was left open swallow later entries.
func endOfFence(first line, fence string) line {
	for next := first; next.exists() && next.credit == ""; {
		next = next.next()
		if strings.HasPrefix(next.text, "- ") && endOfListItem(next).credit != "" {
			break
		}
		if next.credit == "" && strings.HasPrefix(next.body(), fence) {
			return next
		}
	}
	return first
}

func endOfParagraph(first line) line {
	last := first
	for last.credit == "" && last.end-first.start < maxParagraph {
		next := last.next()
		body := next.body()
		final, _ := utf8.DecodeLastRuneInString(last.body())
		_, listed := cutBullet(body)
		if len(last.body()) < wrapWidth || strings.ContainsRune(".!?|。！？", final) || body == "" || listed || body[0] == '#' || isFence(body) {
			break
		}
		last = next
	}
	return last
}

// join puts a block's lines together, less the indentation of a list item.
func join(opening string, first, last line) string {
	if first.start == last.start {
		return strings.ToValidUTF8(opening, "\uFFFD")
	}
	lines := []string{opening}
	_, listed := cutBullet(first.body())
	for l := first; l.start < last.start; {
		l = l.next()
		text := l.text
		if listed {
			text = strings.TrimPrefix(text, "  ")
		}
		lines = append(lines, strings.TrimRightFunc(text, unicode.IsSpace))
	}
	return strings.ToValidUTF8(strings.TrimSpace(strings.Join(lines, "\n")), "\uFFFD")
}
