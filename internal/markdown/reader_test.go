package markdown_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	"pgregory.net/rapid"
)

// readers stand in for chat clients: one with tables and one without.
var readers = []goldmark.Markdown{
	goldmark.New(goldmark.WithRendererOptions(html.WithUnsafe())),
	goldmark.New(goldmark.WithRendererOptions(html.WithUnsafe()), goldmark.WithExtensions(extension.Table, extension.Strikethrough)),
}

func render(t require.TestingT, reader goldmark.Markdown, text string) string {
	var page strings.Builder
	require.NoError(t, reader.Convert([]byte(text), &page))
	return page.String()
}

// soup draws text made of the given pieces.
func soup(t *rapid.T, pieces ...string) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 40).Draw(t, "text"), "")
}

// benchmarkHostile runs work on 4 MiB of each pattern. A cost that grew faster
// than the input would show as a rate far below the others.
func benchmarkHostile(b *testing.B, work func(string), patterns ...string) {
	for _, pattern := range patterns {
		b.Run(pattern, func(b *testing.B) {
			text := "`x` ![a](u)\n\n" + strings.Repeat(pattern, 4<<20/len(pattern))
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				work(text)
			}
		})
	}
}

const usualAnswer = "The build failed because `go.sum` is stale. 请运行 go mod tidy，然后重试！\n\n- one\n- two\n"
