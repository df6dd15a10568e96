package markdown

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// Split cuts text into parts that each measure at most maxBytes and read
// properly on their own. It cuts at line ends, or inside a line that no part
// could hold. A code fence is closed at the end of a part and reopened in the
// next. Only white space at a cut is dropped, and no part is blank.
//
// measure gives a string's size on the wire, and must not give more for a whole
// than for its pieces together; nil means len. After maxParts parts Split stops
// and reports whether text was left over. A limit of 0 is no limit.
func Split(text string, maxBytes int, measure func(string) int, maxParts int) (parts []string, cut bool) {
	if blank(text) {
		return nil, false
	}
	if measure == nil {
		measure = func(s string) int { return len(s) }
	}
	if whole := closeFence(text); maxBytes <= 0 || measure(whole) <= maxBytes {
		return []string{whole}, false
	}
	s := splitter{limit: maxBytes, measure: measure, maxParts: maxParts}
	for line := range strings.Lines(text) {
		if s.add(line); s.cut {
			break
		}
	}
	s.keepOpener()
	s.flush()
	return s.parts, s.cut
}

// widestRune is no smaller than any one rune, in bytes or escaped for JSON.
const widestRune = "\U0010FFFF\x00"

func blank(s string) bool { return strings.TrimSpace(s) == "" }

func closeFence(text string) string {
	if !mayHaveFence(text) {
		return text
	}
	var at position
	for line := range strings.Lines(text) {
		at = at.after(line)
	}
	if !at.fence.open() {
		return text
	}
	return strings.TrimSuffix(text, "\n") + "\n" + at.fence.margin + at.fence.marker
}

// frame is what a fence adds to the parts that it runs through.
type frame struct {
	opener, closer string
	closerSize     int
	// margin starts the rest of a line that was cut, which would leave a quote without it.
	margin string
	// outdent is taken off each line of a fence that was cut off from its list,
	// where so much indentation would turn the fence itself into code.
	outdent string
	// first is the opener as it was written, with its bullet if it has one.
	first string
	// empty says that no line of the fence has been sent or is waiting to be.
	empty bool
}

type splitter struct {
	limit, maxParts int
	measure         func(string) int

	parts []string
	cut   bool

	at    position
	frame frame
	part  []byte
	size  int
	// worth is how much of part is worth sending: up to its last line that is
	// neither blank nor the opener of a fence still empty.
	worth int
	// opened is where in part the open fence starts.
	opened int
}

func (s *splitter) add(line string) {
	if s.at.fence.open() && s.at.fence.leftBy(line) {
		s.keepOpener()
		s.at.fence, s.frame = fence{}, frame{}
	}
	next := s.at.after(line)
	switch {
	case s.at.fence.open() == next.fence.open():
		s.addText(line)
	case next.fence.open():
		s.addOpener(line, next.fence)
	default:
		s.addCloser(line)
	}
	s.at = next
}

// keepOpener sends the opener of a fence that ends with no code in it, since the
// opener itself may hold words.
func (s *splitter) keepOpener() {
	if s.frame.opener != "" && s.frame.empty {
		s.worth = len(s.part)
	}
}

func (s *splitter) addOpener(line string, f fence) {
	closer := "\n" + f.margin + f.marker
	framed := frame{opener: f.margin + f.marker + f.info + "\n", closer: closer, closerSize: s.measure(closer), empty: true}
	if strings.Contains(f.margin, ">") {
		framed.margin = f.margin
	}
	longInfo := f.info != "" && s.measure(f.info) > s.limit/4
	if longInfo {
		framed.opener = f.margin + f.marker + "\n"
	}
	size := s.measure(line)
	if max(size, s.measure(framed.opener))+framed.closerSize+s.measure(framed.margin)+s.measure(widestRune) > s.limit {
		s.addText(line) // the frame would leave no room for what it holds
		return
	}
	if s.size+size+framed.closerSize > s.limit {
		s.flush()
	}
	framed.first = line
	s.frame, s.opened = framed, len(s.part)
	s.write(line, size)
	if _, bulleted := skipContainers(line); longInfo || bulleted && columns(line) >= 4 { // no later part could repeat it
		s.worth = len(s.part)
	}
}

func (s *splitter) addCloser(line string) {
	if s.frame.closer == "" {
		s.addText(line)
		return
	}
	line = strings.TrimPrefix(line, s.frame.outdent)
	size := s.measure(line)
	if s.size+size > s.limit {
		s.keepOpener()
		s.flush() // which closes the fence
		s.part, s.size = s.part[:0], 0
	} else {
		s.write(line, size)
		s.worth = len(s.part)
	}
	s.frame = frame{}
}

func (s *splitter) addText(line string) {
	rest := strings.TrimPrefix(line, s.frame.outdent)
	size := s.measure(rest)
	if size > s.room() {
		s.flush()
		rest = strings.TrimPrefix(line, s.frame.outdent)
		size = s.measure(rest)
	}
	if size <= s.room() {
		s.writeText(rest, size)
		return
	}
	for rest != "" && !s.cut {
		piece := rest[:s.pieceEnd(rest)]
		s.writeText(piece, s.measure(piece))
		if rest = rest[len(piece):]; rest != "" {
			s.flush()
			s.write(s.frame.margin, s.measure(s.frame.margin))
		}
	}
}

// pieceEnd chooses where to cut a line that is too long for a part.
func (s *splitter) pieceEnd(line string) int {
	end := longestFit(line, func(piece string) bool { return s.measure(piece) <= s.room() })
	if end == len(line) {
		return end
	}
	if end == 0 { // a limit below one rune cannot be kept
		_, size := utf8.DecodeRuneInString(line)
		return size
	}
	// Ticks in the middle of a line must not become a fence by starting a part.
	end = wordStart(line, end)
	if rest, _ := skipContainers(line[end:min(len(line), end+64)]); mayHaveFence(rest[:min(len(rest), 3)]) {
		head := strings.TrimRight(line[:end], " \t>`~-+*.)0123456789")
		if _, size := utf8.DecodeLastRuneInString(head); len(head) > size {
			return graphemeStart(line, len(head)-size)
		}
	}
	return end
}

func (s *splitter) room() int { return s.limit - s.size - s.frame.closerSize }

func (s *splitter) writeText(text string, size int) {
	switch {
	case !blank(text):
		s.write(text, size)
		s.worth, s.frame.empty = len(s.part), false
	case len(s.part) > 0:
		s.write(text, size)
	}
}

func (s *splitter) write(text string, size int) {
	s.part = append(s.part, text...)
	s.size += size
}

// flush ends the part and starts the next, inside the fence if one is open.
func (s *splitter) flush() {
	unsent := s.frame.empty && s.worth <= s.opened
	switch {
	case s.worth == 0:
	case s.maxParts > 0 && len(s.parts) == s.maxParts:
		s.cut = true
	case s.worth > s.opened:
		s.parts = append(s.parts, string(bytes.TrimRight(s.part[:s.worth], "\r\n"))+s.frame.closer)
	default:
		s.parts = append(s.parts, string(bytes.TrimRight(s.part[:s.worth], "\r\n")))
	}
	s.part, s.size, s.worth, s.opened = s.part[:0], 0, 0, 0
	switch f := &s.frame; {
	case f.opener == "":
	case unsent && columns(f.first) < 4:
		s.write(f.first, s.measure(f.first))
	default:
		if columns(f.opener) >= 4 {
			f.outdent = indentation(f.opener)
			f.margin = strings.TrimPrefix(f.margin, f.outdent)
			f.opener, f.closer = f.opener[len(f.outdent):], "\n"+f.closer[1+len(f.outdent):]
		}
		f.empty = unsent
		s.write(f.opener, s.measure(f.opener))
	}
}
