package markdown

import "strings"

// fence is an open code fence. The zero fence is the text outside any.
type fence struct {
	margin string // what starts its lines: indentation and quote marks
	marker string // the backticks or tildes
	info   string
	// nested says that it is in a list or a quote, where indentation is relative.
	nested bool
}

func (f fence) open() bool { return f.marker != "" }

// maxMargin bounds what each line of a fence is compared with.
const maxMargin = 128

// position is what the lines so far mean for the next.
type position struct {
	fence  fence
	inList bool
}

func (p position) after(line string) position {
	if p.fence.open() && !p.fence.leftBy(line) {
		if p.fence.closedBy(line) {
			p.fence = fence{}
		}
		return p
	}
	p.fence = fence{}
	rest, item := skipContainers(line)
	if item || !startsWithAny(line, spaces) {
		p.inList = item && (p.inList || columns(line) < 4)
	}
	marker, info := cutMarker(rest)
	if marker == "" || len(line)-len(rest) > maxMargin || marker[0] == '`' && strings.Contains(info, "`") || !p.inList && columns(line) >= 4 {
		return p
	}
	margin := strings.Map(func(r rune) rune {
		if r == '>' || r == '\t' {
			return r
		}
		return ' '
	}, line[:len(line)-len(rest)])
	p.fence = fence{margin, marker, strings.TrimSpace(info), p.inList || strings.Contains(margin, ">")}
	return p
}

// leftBy reports whether line ends the quote that the fence is in.
func (f fence) leftBy(line string) bool {
	return strings.Contains(f.margin, ">") && !strings.HasPrefix(strings.TrimLeft(line, " \t"), ">")
}

func (f fence) closedBy(line string) bool {
	rest := strings.TrimLeft(line, " \t>")
	marker, info := cutMarker(rest)
	if !strings.HasPrefix(marker, f.marker) || strings.Trim(info, spaces) != "" {
		return false
	}
	margin, deepest := line[:len(line)-len(rest)], 3
	if f.nested {
		deepest += width(f.margin)
	}
	return width(margin) <= deepest && strings.Count(margin, ">") == strings.Count(f.margin, ">")
}

// skipContainers returns line without its indentation, quote marks and bullets.
func skipContainers(line string) (rest string, item bool) {
	for rest = line; ; item = true {
		rest = strings.TrimLeft(rest, " \t>")
		size := listMarker(rest)
		if size == 0 {
			return rest, item
		}
		rest = rest[size:]
	}
}

func cutMarker(s string) (marker, rest string) {
	if !strings.HasPrefix(s, "```") && !strings.HasPrefix(s, "~~~") {
		return "", s
	}
	rest = strings.TrimLeft(s, s[:1])
	return s[:len(s)-len(rest)], rest
}

func indentation(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

func columns(line string) int { return width(indentation(line)) }

func width(margin string) int { return len(margin) + 3*strings.Count(margin, "\t") }

func mayHaveFence(text string) bool {
	return strings.Contains(text, "```") || strings.Contains(text, "~~~")
}
