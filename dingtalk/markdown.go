package dingtalk

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

const (
	// maxParam is the robot API's limit on an encoded [markdown]. A webhook
	// encodes it the same way, and allows 5,000 bytes more for the rest of its
	// body, so what fits here fits there.
	maxParam = 15000
	maxTitle = 96
	maxText  = maxParam - len(`{"title":"","text":""}`) - maxTitle

	// hardBreak is what a line must end with, or DingTalk joins it to the next.
	hardBreak = "  "
	cardBreak = "<br>"
)

// markdown is a message in DingTalk's dialect.
type markdown struct {
	// Title is what notifications and the chat list show.
	Title string `json:"title"`
	Text  string `json:"text"`
}

func (a *Adapter) fit(commonMark string) markdown {
	return markdown{Title: titleOf(commonMark), Text: a.inDialect(commonMark, hardBreak)}
}

func (a *Adapter) fitCard(commonMark string) string {
	if strings.TrimSpace(commonMark) == "" {
		return ""
	}
	return a.inDialect(commonMark, cardBreak)
}

func (a *Adapter) inDialect(commonMark, lineBreak string) string {
	if !a.config.FlattenTables {
		return dialect{lineBreak, tableKept}.rewrite(commonMark)
	}
	// Headings that are repeated can outgrow the size that the text was cut to.
	if labelled := (dialect{lineBreak, tableLabelled}).rewrite(commonMark); measure(labelled) <= maxText {
		return labelled
	}
	return dialect{lineBreak, tableBare}.rewrite(commonMark)
}

// measure gives the bytes that a text can take once fitted and encoded. Every
// newline is charged its hard break, needed or not, so that the measure of a
// piece does not depend on what it is joined to.
func measure(s string) int {
	size := 0
	for i := 0; i < len(s); {
		r, width := utf8.DecodeRuneInString(s[i:])
		i += width
		switch {
		case r == '\n':
			size += len(hardBreak + `\n`)
		case r == '"' || r == '\\' || r == '\t' || r == '\r' || r == '\b' || r == '\f':
			size += len(`\t`)
		case r < ' ' || r == '\u2028' || r == '\u2029' || (r == utf8.RuneError && width == 1):
			size += len(`\u0000`)
		default:
			size += width
		}
	}
	return size
}

// dialect is a way to write paragraphs and tables.
type dialect struct {
	lineBreak string
	tables    tableStyle
}

// rewrite changes only paragraphs, which is what tables are to CommonMark. Code
// is no paragraph, so it stays as it is, however it is fenced or nested.
func (d dialect) rewrite(s string) string {
	if !strings.Contains(s, "\n") {
		return s
	}
	blocks := parser.NewParser(parser.WithBlockParsers(parser.DefaultBlockParsers()...)).Parse(text.NewReader([]byte(s)))
	var out strings.Builder
	copied := 0
	_ = ast.Walk(blocks, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering || (node.Kind() != ast.KindParagraph && node.Kind() != ast.KindTextBlock) {
			return ast.WalkContinue, nil
		}
		lines := make([]string, node.Lines().Len())
		for i := range lines {
			lines[i] = strings.TrimRight(s[node.Lines().At(i).Start:node.Lines().At(i).Stop], "\r\n")
		}
		dropped := false
		for i, line := range d.paragraph(lines, node.Parent() == blocks) {
			start := node.Lines().At(i).Start
			if !dropped { // What lies between lines is a newline, and the marks of a quote or a list.
				out.WriteString(s[copied:start])
			}
			out.WriteString(line)
			copied, dropped = start+len(lines[i]), line == ""
		}
		return ast.WalkSkipChildren, nil
	})
	out.WriteString(s[copied:])
	return out.String()
}

// paragraph gives what replaces each line. An empty one is dropped.
func (d dialect) paragraph(lines []string, outermost bool) []string {
	out, table := slices.Clone(lines), tableStart(lines)
	prose := table
	switch {
	case table == len(lines):
	case d.tables == tableLabelled && len(lines) > table+2:
		headings := cellsOf(lines[table])
		out[table], out[table+1] = "", ""
		for i := table + 2; i < len(lines); i++ {
			out[i] = labelledRow(headings, lines[i])
		}
	case d.tables != tableKept:
		out[table+1], prose = "", len(lines)
	case d.lineBreak == hardBreak: // A phone that draws no table would join its rows.
		prose = len(lines)
	}
	for i := range prose - 1 {
		out[i] = d.broken(out[i])
	}
	if d.tables == tableKept && outermost && 0 < table && table < len(lines) {
		out[table-1] = lines[table-1] + "\n" // DingTalk finds a table more surely after a blank line.
	}
	return out
}

func (d dialect) broken(line string) string {
	if line == "" || strings.HasSuffix(line, d.lineBreak) {
		return line
	}
	// CommonMark's other hard break, which would escape the tag.
	if d.lineBreak == cardBreak && (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 {
		line = line[:len(line)-1]
	}
	return line + d.lineBreak
}

// titleOf is the first line that has words, without its markup.
func titleOf(s string) string {
	const sample, ellipsis = 1024, "…"
	s = strings.TrimSpace(s)
	s = s[:min(len(s), sample)]
	line, _, _ := strings.Cut(s, "\n")
	if first, _ := utf8.DecodeRuneInString(line); !unicode.IsLetter(first) || strings.ContainsAny(line, "*_`[<\\&~|") {
		line = cmp.Or(firstWords([]byte(s)), line)
	}
	words := make([]byte, 0, 2*maxTitle)
	for word := range strings.FieldsFuncSeq(strings.ToValidUTF8(line, ""), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		if words = append(append(words, word...), ' '); len(words) > maxTitle+1 {
			break
		}
	}
	line = string(words[:max(0, len(words)-1)])
	if measure(line) <= maxTitle {
		return cmp.Or(line, ellipsis)
	}
	size := len(ellipsis)
	for i, r := range line {
		if size += measure(string(r)); size > maxTitle {
			return line[:i] + ellipsis
		}
	}
	return line
}

func firstWords(source []byte) string {
	var words strings.Builder
	_ = ast.Walk(goldmark.DefaultParser().Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if entering {
			words.Write(wordsOf(node, source))
		} else if line, ok := node.(*ast.Text); node.Type() == ast.TypeBlock || (ok && (line.SoftLineBreak() || line.HardLineBreak())) {
			words.WriteByte('\n')
		}
		return ast.WalkContinue, nil
	})
	line, _, _ := strings.Cut(strings.TrimSpace(words.String()), "\n")
	// CommonMark sees no emphasis in **注意：**请看, and knows no strikethrough or table.
	return strings.Trim(strings.ReplaceAll(strings.ReplaceAll(line, "**", ""), "~~", ""), "| ")
}

func wordsOf(node ast.Node, source []byte) []byte {
	switch node := node.(type) {
	case *ast.Text:
		if node.IsRaw() {
			return node.Value(source)
		}
		return util.ResolveEntityNames(util.UnescapePunctuations(node.Value(source)))
	case *ast.AutoLink:
		return node.Label(source)
	case *ast.RawHTML: // In an answer this is more often List<T> than a tag.
		return node.Segments.Value(source)
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		return node.Lines().Value(source)
	}
	return nil
}
