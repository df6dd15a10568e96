package sandbox

import (
	"html"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	htmlrenderer "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"qtag/internal/markdown"
)

// What DingTalk's markdown has at the end of a line, and in a card with no text.
const postBreak, cardBreak, emptyCard = "  ", "<br>", "…"

// fromDialect takes the line breaks out of paragraphs, where the adapter put them.
func fromDialect(source, lineBreak string) string {
	var plain strings.Builder
	copied := 0
	_ = ast.Walk(goldmark.DefaultParser().Parse(text.NewReader([]byte(source))), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering || node.Kind() != ast.KindParagraph && node.Kind() != ast.KindTextBlock {
			return ast.WalkContinue, nil
		}
		for i := range node.Lines().Len() - 1 {
			start := node.Lines().At(i).Start
			line, _, _ := strings.Cut(source[start:], "\n")
			if kept, broken := strings.CutSuffix(strings.TrimSuffix(line, "\r"), lineBreak); broken {
				plain.WriteString(source[copied : start+len(kept)])
				copied = start + len(line)
			}
		}
		return ast.WalkSkipChildren, nil
	})
	return plain.String() + source[copied:]
}

// toHTML renders markdown with a parser that knows no HTML, so tags stay text.
func toHTML(source string) string {
	knowsHTML := func(p util.PrioritizedValue) bool {
		triggered, ok := p.Value.(interface{ Trigger() []byte })
		return ok && string(triggered.Trigger()) == "<"
	}
	renderer := goldmark.New(
		goldmark.WithParser(parser.NewParser(
			parser.WithBlockParsers(slices.DeleteFunc(parser.DefaultBlockParsers(), knowsHTML)...),
			parser.WithInlineParsers(slices.DeleteFunc(parser.DefaultInlineParsers(), knowsHTML)...),
			parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
		)),
		goldmark.WithExtensions(
			extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), // The page allows no inline style.
			extension.Strikethrough, extension.Linkify,
		),
		goldmark.WithRendererOptions(htmlrenderer.WithHardWraps()),
	)
	var page strings.Builder
	if renderer.Convert([]byte(markdown.LinkImages(source)), &page) != nil {
		return html.EscapeString(source)
	}
	return page.String()
}
