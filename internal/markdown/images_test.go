package markdown_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"qtag/internal/markdown"
)

var imageCases = []struct{ name, text, want string }{
	{"inline", `See ![chart](https://e.test/a.png "t").`, `See [chart](https://e.test/a.png "t").`},
	{"no label", "![](https://e.test/a)", "[image](https://e.test/a)"},
	{"reference", "![a][r]\n\n[r]: https://e.test", "[a][r]\n\n[r]: https://e.test"},
	{"shortcut", "![r]\n\n[r]: https://e.test", "[r]\n\n[r]: https://e.test"},
	{"in a link", "[![a](u)](v)", "[[a](u)](v)"},
	{"in an image", "![![a](u)](v)", "[[a](u)](v)"},
	{"after an exclamation", "Done!![a](u)", "Done! [a](u)"},
	{"beside code", "`![a](u)` ![a](u)", "`![a](u)` [a](u)"},
	{"after a fence", "```\n![a](u)\n```\n![a](u)", "```\n![a](u)\n```\n[a](u)"},
	{"after a quoted fence", "> ```\n![a](u)", "> ```\n[a](u)"},
	{"indented in a list", "- a\n\n    ![a](u)", "- a\n\n    [a](u)"},
	{"escaped tick", "\\`![a](u)`", "\\`[a](u)`"},
	{"tick in an address", "[a](`) ![a](u) `", "[a](`) [a](u) `"},
	{"tick in a tag", "x <b c='`'> ![a](u) `", "x <b c='`'> [a](u) `"},
	{"ticks in two cells", "a|b|c\n-|-|-\n`|![a](u)|`", "a|b|c\n-|-|-\n`|[a](u)|`"},
	{"img", `<img alt="a*" src="https://e.test/a?b&amp;c">`, `[a\*](https://e.test/a?b&c)`},
	{"odd img", "<IMG/\nSRC=//e.test>", "&lt;IMG/\nSRC=//e.test>"},
	{"other tags", "<video poster=u><iframe src=u>", "&lt;video poster=u>&lt;iframe src=u>"},
	{"style", `<p STYLE ="background:url(u)">`, `&lt;p STYLE ="background:url(u)">`},
	{"ticks in an HTML block", "<div>\n`<img src=u>`", "<div>\n`&lt;img src=u>`"},
}

func TestLinkImages(t *testing.T) {
	for _, c := range imageCases {
		t.Run(c.name, func(t *testing.T) {
			assert.Equal(t, c.want, markdown.LinkImages(c.text))
			requireNothingLoads(t, c.text)
		})
	}
}

func TestLinkImagesLeavesTheRestAlone(t *testing.T) {
	for _, text := range []string{
		usualAnswer, "vec![vec![1], 2] and a < b, List<String>", "vec![1] in [docs](u)", `<font color="red">x</font><br>`,
		"<https://e.test/?src=1>", "`![a](u)`", "`` ` <img src=u> ``", "[docs](u \"t\") and <b>`![a](u)`</b>", "`a\n![a](u)`",
		"```html\r\n<img src=u>\r\n```", "~~~\n![a](u)", "````\n```\n![a](u)\n````", "    ![a](u)", "# `<svg>`",
		"1. a\n   - b\n     ```\n     ![a](u)\n     ```", "> ```\n> ![a](u)\n> ```", "a|b\n-|-\n`<img>`|`a\\|![a](u)`",
	} {
		assert.Equal(t, text, markdown.LinkImages(text))
	}
}

func requireNothingLoads(t require.TestingT, text string) {
	linked := markdown.LinkImages(text)
	for _, reader := range readers {
		require.NotRegexp(t, `(?i)<(img|svg)[\s/>]`, render(t, reader, linked), "%q became %q", text, linked)
	}
}

func TestLinkImagesLeavesNoImage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		requireNothingLoads(t, soup(t, "![a](u)", "![r]", "[r]: u", "<img src=u>", "<img src=http://u>", "<svg>", "!", "[", "]", "](", ")", "`", "`", "``", "```",
			"~~~", "\\", "\n", "\n", "\n\n", "\r", " ", "    ", "\t", "> ", "- ", "1. ", "|", "\n-|-\n", "===", "<a b=\"", "\"", "<", ">", "<div>", "<!--", "-->", "a"))
	})
}

func TestLinkImagesInDeepNesting(t *testing.T) {
	for _, level := range []string{"> ", "- ", "> 1. "} {
		for depth := range 40 {
			nest := strings.Repeat(level, depth)
			requireNothingLoads(t, nest+"`\n"+nest+"- ![a](u)`\n\n![a](u)")
		}
	}
}

func FuzzLinkImages(f *testing.F) {
	for _, c := range imageCases {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) { requireNothingLoads(t, text) })
}

func BenchmarkLinkImages(b *testing.B) {
	for b.Loop() {
		markdown.LinkImages(usualAnswer)
	}
}

func BenchmarkLinkImagesHostile(b *testing.B) {
	benchmarkHostile(b, func(text string) { markdown.LinkImages(text) },
		"![", "![a](", "<a ", "<img ", "> ", "- ", "` ``", "\\``", "[a]: u\n", "- a\n\n", "> - a\n", "\n", " =", "```\n", "a\n")
}
