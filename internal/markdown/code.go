package markdown

import (
	"iter"
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	gmtext "github.com/yuin/goldmark/text"
)

type span struct{ start, end int }

// findCode returns, in order, the stretches of text that are surely code. Where
// readers could differ, it errs towards text.
//
// Blocks come from goldmark. Code spans do not, since its inline parsers take
// quadratic time on some input.
func findCode(text string) (code []span) {
	if !strings.ContainsAny(text, "`~\t") && !strings.Contains(text, "    ") {
		return nil
	}
	// Readers disagree on whether a lone carriage return ends a line.
	for i := range len(text) {
		if text[i] == '\r' && !strings.HasPrefix(text[i+1:], "\n") {
			text = text[:i]
			break
		}
	}
	trusted := len(text)
	blocks := parser.DefaultBlockParsers()
	for i := range blocks {
		blocks[i].Value = shallow{blocks[i].Value.(parser.BlockParser), &trusted}
	}
	document := parser.NewParser(parser.WithBlockParsers(blocks...)).Parse(gmtext.NewReader([]byte(text)))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering || node.Type() != ast.TypeBlock || node.Lines().Len() == 0 {
			return ast.WalkContinue, nil
		}
		lines := node.Lines()
		block := span{lines.At(0).Start, lines.At(lines.Len() - 1).Stop}
		switch kind := node.Kind(); {
		case block.end > trusted:
			return ast.WalkStop, nil
		case kind == ast.KindFencedCodeBlock, kind == ast.KindCodeBlock:
			code = append(code, block)
		case kind == ast.KindHTMLBlock:
		case !mayDefineLink(text[block.start:block.end]):
			code = appendCodeSpans(code, text[:block.end], block.start)
		case kind == ast.KindHeading: // under a definition, an underline starts a paragraph instead
			return ast.WalkStop, nil
		}
		return ast.WalkSkipChildren, nil
	})
	return code
}

// maxDepth bounds the nesting of lists and quotes, which every line pays for.
const maxDepth = 24

// shallow opens no block past maxDepth, and notes where the parse went astray.
type shallow struct {
	parser.BlockParser
	trusted *int
}

func (s shallow) Open(parent ast.Node, reader gmtext.Reader, pc parser.Context) (ast.Node, parser.State) {
	// A list must be allowed its item.
	if len(pc.OpenedBlocks()) < maxDepth || parent.Kind() == ast.KindList {
		return s.BlockParser.Open(parent, reader, pc)
	}
	_, at := reader.Position()
	*s.trusted = min(*s.trusted, at.Start)
	return nil, parser.NoChildren
}

func mayDefineLink(paragraph string) bool {
	return strings.HasPrefix(paragraph, "[") && strings.Contains(paragraph, "]:")
}

// appendCodeSpans reads the paragraph text[from:]. It gives up at a tag, link or
// table cell that might take a backtick for itself.
func appendCodeSpans(code []span, text string, from int) []span {
	last := map[int]int{} // where the last run of each length starts
	for run := range tickRuns(text, from) {
		last[run.end-run.start] = run.start
	}
	if len(last) == 0 {
		return code
	}
	table, lastAngle := hasTableRule(text[from:]), from+strings.LastIndexByte(text[from:], '>')
	for i := from; i < len(text); i++ {
		switch rest := text[i+1:]; text[i] {
		case '\\':
			i++
		case '<':
			if i < lastAngle && !startsWithAny(rest, spaces) && (startsWithAny(rest, "!?") || plainEnd(text[i:]) < 0) {
				return code
			}
		case ']':
			if startsWithAny(rest, "([") && plainEnd(rest) < 0 {
				return code
			}
		case '`':
			found, closed := codeSpan(text, i, last)
			if content := text[i:found.end]; table && strings.ContainsAny(strings.ReplaceAll(content, `\|`, ""), "|\n") {
				return code
			}
			if i = found.end - 1; closed {
				code = append(code, found)
			}
		}
	}
	return code
}

// codeSpan returns the span that opens at start, or else its unmatched ticks.
func codeSpan(text string, start int, last map[int]int) (found span, closed bool) {
	end := len(text) - len(strings.TrimLeft(text[start:], "`"))
	if last[end-start] >= end {
		for run := range tickRuns(text, end) {
			if run.end-run.start == end-start {
				return span{start, run.end}, true
			}
		}
	}
	return span{start, end}, false
}

func tickRuns(text string, from int) iter.Seq[span] {
	return func(yield func(span) bool) {
		for at := from; ; {
			i := strings.IndexByte(text[at:], '`')
			if i < 0 {
				return
			}
			start := at + i
			if at = len(text) - len(strings.TrimLeft(text[start:], "`")); !yield(span{start, at}) {
				return
			}
		}
	}
}

func hasTableRule(paragraph string) bool {
	for line := range strings.Lines(paragraph) {
		if strings.Contains(line, "-") && strings.Trim(line, "|-:>"+spaces) == "" {
			return true
		}
	}
	return false
}

// plainEnd returns the index of the bracket that closes s[0], which is one of
// "<([". It returns -1 if anything between them could move that end.
func plainEnd(s string) int {
	opener, closer := s[0], ">)]"[strings.IndexByte("<([", s[0])]
	var quote byte
	for i := 1; i < len(s); i++ {
		switch c := s[i]; {
		case c == closer && quote == 0:
			return i
		case c == closer, c == opener, c == '<', c == '`', c == '\\':
			return -1
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\'') && opener != '[':
			if opener == '<' && s[i-1] != '=' || opener == '(' && s[i-1] != ' ' {
				return -1
			}
			quote = c
		}
	}
	return -1
}
