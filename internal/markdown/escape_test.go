package markdown_test

import (
	"html"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"qtag/internal/markdown"
)

func TestEscape(t *testing.T) {
	for _, plain := range []string{"", "Alice", "张三（研发）", "ou_7d8a_6e", "cid+A/b==", "R&D (v1.2) #3!", "-5", "1.5", "👩\u200d💻"} {
		assert.Equal(t, plain, markdown.Escape(plain))
	}
	for text, want := range map[string]string{
		"**a** _b_": `\*\*a\*\* \_b\_`, "![a](u)": `!\[a\](u)`, "<at id=all>": "&lt;at id=all>", "&lt;": "&amp;lt;",
		"a\r\n# b": "a # b", "# a": `\# a`, "1. a": `1\. a`, "---": `\---`, "a\u202eb\x00": "ab", "a|b": `a\|b`,
	} {
		assert.Equal(t, want, markdown.Escape(text))
	}
}

func TestCode(t *testing.T) {
	for text, want := range map[string]string{
		"ls": "`ls`", "": "` `", "a`b": "``a`b``", "`a": "`` `a ``", "a\n\nb": "`a  b`", "a\u200b": "`a⟨U+200B⟩`",
	} {
		assert.Equal(t, want, markdown.Code(text))
	}
}

func TestBlock(t *testing.T) {
	for text, want := range map[string]string{
		"ls\n\t中文\n":          "```\nls\n\t中文\n```",
		"```\n# a":            "````\n```\n# a\n````",
		"rm x\r\x1b[2K\u202e": "```\nrm x⟨U+000D⟩⟨U+001B⟩[2K⟨U+202E⟩\n```",
		"a\u00a0\u3164\xff�":  "```\na⟨U+00A0⟩⟨U+3164⟩⟨0xFF⟩�\n```",
	} {
		assert.Equal(t, want, markdown.Block(text))
	}
}

func TestExcerpt(t *testing.T) {
	for text, want := range map[string]string{
		"": "", " a \n\t b ": "a b", "12345": "12345", "12345 \n": "12345", "123456": "1234…", "123 56": "123…",
		"12345 7": "1234…", "一二三四五六": "一二三四…", "abc👩\u200d💻": "abc…", "a\xff": "a�",
	} {
		assert.Equal(t, want, markdown.Excerpt(text, 5))
	}
	assert.Equal(t, "…", markdown.Excerpt("ab", 1))
	assert.Empty(t, markdown.Excerpt("ab", 0))
}

// requireOnly checks that a reader shows one element, and returns its text.
func requireOnly(t require.TestingT, text, before, after string) string {
	page := render(t, readers[1], text)
	inner, opened := strings.CutPrefix(page, before)
	inner, closed := strings.CutSuffix(inner, after+"\n")
	require.True(t, opened && closed && !strings.Contains(inner, "<"), "%q shows as %q", text, page)
	return html.UnescapeString(inner)
}

func requireInert(t require.TestingT, text string) {
	if line := markdown.Excerpt(text, len(text)); line != "" {
		require.Equal(t, line, requireOnly(t, markdown.Escape(text), "<p>", "</p>"))
	}
	requireOnly(t, markdown.Code(text), "<p><code>", "</code></p>")
	requireOnly(t, markdown.Block(text), "<pre><code>", "</code></pre>")
	require.LessOrEqual(t, utf8.RuneCountInString(markdown.Excerpt(text, 7)), 7)
}

func TestUntrustedTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		requireInert(t, soup(t, append(strings.Split("\\`*_[]()<>!#&;~|-+=.:1a中 \n\r\t\u202e", ""), "```", "&amp;", "&#35;")...))
	})
}

func FuzzEscape(f *testing.F) {
	for _, seed := range []string{"a_b_ c", "1) `x`", "+ &#x41;", "\xff\n```"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { requireInert(t, text) })
}

func BenchmarkEscape(b *testing.B) {
	for b.Loop() {
		markdown.Escape("张三 (ou_7d8a6e)")
	}
}

func BenchmarkEscapeHostile(b *testing.B) {
	benchmarkHostile(b, func(text string) { markdown.Block(markdown.Code(markdown.Escape(text))) }, "&a", "`", "_", "\u200d")
}
