package markdown

import "strings"

// PlainLinks writes each inline link outside code whose target is not an HTTP
// address as plain words, target included. It adds at most a byte for each "]",
// unless that uncovers an image, which it then defuses.
func PlainLinks(text string) string {
	if !strings.Contains(text, "](") {
		return text
	}
	code := findCode(text)
	var out strings.Builder
	copied, opener := 0, -1
	for i := 0; i < len(text); i++ {
		if len(code) > 0 && i >= code[0].start {
			i, code = max(i, code[0].end)-1, code[1:]
			continue
		}
		switch text[i] {
		case '\\':
			i++
		case '\n':
			opener = -1
		case '[':
			opener = i
		case ']':
			if target, isLink := strings.CutPrefix(text[i+1:], "("); isLink && !isWeb(target) {
				copied = unlink(&out, text, copied, opener, i)
			}
			opener = -1
		}
	}
	if copied == 0 {
		return text
	}
	return LinkImages(out.String() + text[copied:])
}

// unlink writes text[copied:] up to the link whose label is between the brackets
// at opener and closer, and returns how far it got.
func unlink(out *strings.Builder, text string, copied, opener, closer int) int {
	// Brackets that follow a word, as in handlers[name](request), are meant to be read.
	if opener < copied || opener > 0 && text[opener-1] < 0x80 && !startsWithAny(text[opener-1:], "(*_|~"+spaces) {
		out.WriteString(text[copied:closer+1] + " ")
		return closer + 1
	}
	label := text[opener+1 : closer]
	out.WriteString(text[copied:opener] + label)
	if same := strings.Trim(label, "`") + ")"; strings.HasPrefix(text[closer+2:], same) && !strings.HasPrefix(text[closer+2+len(same):], "(") {
		return closer + 2 + len(same)
	}
	out.WriteByte(' ')
	return closer + 1
}

func isWeb(target string) bool {
	start := strings.ToLower(strings.TrimLeft(target[:min(len(target), 12)], " <"))
	return strings.HasPrefix(start, "http://") || strings.HasPrefix(start, "https://")
}

// LimitTables counts the tables outside code fences, and puts those after the
// first few in fences, where they are still readable.
func LimitTables(text string, most int) (limited string, tables int) {
	if !strings.Contains(text, "|") {
		return text, 0
	}
	lines := strings.SplitAfter(text, "\n")
	var at position
	for i := 0; i < len(lines); i++ {
		fenced := at.fence.open()
		if at = at.after(lines[i]); fenced || at.fence.open() || i+1 == len(lines) || !startsTable(lines[i], lines[i+1]) {
			continue
		}
		last := i + 1
		for last+1 < len(lines) && strings.Contains(lines[last+1], "|") {
			last++
		}
		if tables++; tables > most {
			margin := lines[i][:len(lines[i])-len(strings.TrimLeft(lines[i], "> \t"))]
			marker := margin + Fence(strings.Join(lines[i:last+1], "")) + "\n"
			lines[i] = marker + lines[i]
			lines[last] = strings.TrimSuffix(lines[last], "\n") + "\n" + marker
		}
		i = last
	}
	if tables <= most {
		return text, tables
	}
	return strings.Join(lines, ""), tables
}

func startsTable(header, rule string) bool {
	return strings.Contains(header, "|") && strings.Contains(rule, "|") && hasTableRule(rule)
}

// Fence returns enough backticks to fence code.
func Fence(code string) string { return strings.Repeat("`", max(3, longestTicks(code)+1)) }
