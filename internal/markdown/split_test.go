package markdown_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"qtag/internal/markdown"
)

var splitCases = []struct {
	name, text string
	limit      int
	want       []string
}{
	{"fits", "a\nb\n", 4, []string{"a\nb\n"}},
	{"no limit", "a\n```\nb", 0, []string{"a\n```\nb\n```"}},
	{"blank", " \r\n\u3000", 2, nil},
	{"lines", "one\ntwo\n\n\n\nthree", 8, []string{"one\ntwo", "three"}},
	{"CRLF", "one\r\ntwo\r\nthree\r\n", 10, []string{"one\r\ntwo", "three"}},
	{"words", "alpha beta gamma", 12, []string{"alpha beta ", "gamma"}},
	{"clauses", "你好，世界和平", 13, []string{"你好，", "世界和平"}},
	{"accents", "abce\u0301f", 5, []string{"abc", "e\u0301f"}},
	{"joined emoji", "ab👩\u200d💻", 11, []string{"ab", "👩\u200d💻"}},
	{"flags", "🇨🇳🇧🇷", 12, []string{"🇨🇳", "🇧🇷"}},
	{"limit below a rune", "你好", 1, []string{"你", "好"}},
	{"fence", "```go\nfirst()\nsecond()\n```\nend", 24, []string{"```go\nfirst()\n```", "```go\nsecond()\n```\nend"}},
	{"fence with CRLF", "~~~\r\nfirst()\r\nsecond()\r\n~~~\r\nend", 24, []string{"~~~\r\nfirst()\n~~~", "~~~\nsecond()\r\n~~~\r\nend"}},
	{"longer fence", "````\n```\nfirst\nsecond\n````", 20, []string{"````\n```\nfirst\n````", "````\nsecond\n````"}},
	{"opener stays with its code", "some words\n```\nfirst()\n```", 20, []string{"some words", "```\nfirst()\n```"}},
	{"fence on a bullet", "- ```\n  first()\n  second()\n  ```", 26, []string{"- ```\n  first()\n  ```", "  ```\n  second()\n  ```"}},
	{"fence deep in a list", "1. - ```\n     first()\n     second()\n     ```", 36, []string{"1. - ```\n     first()\n     ```", "```\nsecond()\n```"}},
	{"quoted fence", "> ```\n> first()\n> second()\nend", 26, []string{"> ```\n> first()\n> ```", "> ```\n> second()\nend"}},
	{"code span", "```a``` b", 0, []string{"```a``` b"}},
	{"indented ticks", "    ```\na", 0, []string{"    ```\na"}},
	{"ticks inside a line", "one two ``` x", 9, []string{"one tw", "o ``` x"}},
}

func TestSplit(t *testing.T) {
	for _, c := range splitCases {
		t.Run(c.name, func(t *testing.T) {
			parts, cut := markdown.Split(c.text, c.limit, nil, 0)
			assert.Equal(t, c.want, parts)
			assert.False(t, cut)
		})
	}
}

func jsonSize(s string) int {
	encoded, _ := json.Marshal(s)
	return len(encoded)
}

// substance is text without what Split may add or drop.
func substance(text string) string {
	return strings.Join(strings.Fields(strings.NewReplacer("`", "", "~", "", ">", "", "go", "").Replace(text)), "")
}

func TestSplitKeepsTheLimitAndLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := soup(t, "\n", "\n", "\r\n", "\n```\n", "\n```go\n", "\n~~~~\n", "`", " ", "    ", "\n- ", "\n> ", "a", "b<\"", "汉字", "👩\u200d💻", strings.Repeat("xyz", 30))
		measure := rapid.SampledFrom([]func(string) int{jsonSize, utf8.RuneCountInString, func(s string) int { return len(s) }}).Draw(t, "measure")
		limit := rapid.IntRange(40, 120).Draw(t, "limit")
		parts, cut := markdown.Split(text, limit, measure, 0)
		require.False(t, cut)
		for _, part := range parts {
			require.LessOrEqual(t, measure(part), limit)
			require.NotEmpty(t, strings.TrimSpace(part))
			require.True(t, utf8.ValidString(part))
		}
		requireSubsequence(t, substance(text), substance(strings.Join(parts, "\n")))
		most := rapid.IntRange(1, 4).Draw(t, "most")
		first, cut := markdown.Split(text, limit, measure, most)
		require.Equal(t, parts[:min(most, len(parts))], first)
		require.Equal(t, len(parts) > most, cut)
	})
}

func requireSubsequence(t require.TestingT, want, got string) {
	rest := got
	for _, r := range want {
		var found bool
		_, rest, found = strings.Cut(rest, string(r))
		require.True(t, found, "%q is not all in %q", want, got)
	}
}

// Code is written in capitals and prose in lower case, so a reader's output
// shows whether each stayed on its side of the fences.
func TestSplitKeepsCodeAsCode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var text, code string
		for range rapid.IntRange(1, 4).Draw(t, "blocks") {
			text += rapid.StringMatching(`(x[xy ]{0,70}\n){1,3}\n`).Draw(t, "prose")
			nest := rapid.SampledFrom([][2]string{{"", ""}, {"- ", "  "}, {"1. - ", "     "}, {"> ", "> "}}).Draw(t, "nest")
			marker := rapid.SampledFrom([]string{"```", "~~~", "`````"}).Draw(t, "marker")
			text += nest[0] + marker + "go\n"
			for _, line := range rapid.SliceOfN(rapid.StringMatching(`[AB ]{0,90}`), 0, 6).Draw(t, "code") {
				text, code = text+nest[1]+line+"\n", code+line
			}
			text += nest[1] + marker + "\n\n"
		}
		parts, _ := markdown.Split(text, rapid.IntRange(60, 200).Draw(t, "limit"), nil, 0)
		var inside []string
		for _, part := range parts {
			page := render(t, readers[0], part+"\n\nend")
			require.True(t, strings.HasSuffix(page, "<p>end</p>\n"), "%q leaves a fence open", part)
			for _, block := range strings.Split(page, `<code class="language-go">`)[1:] {
				block, _, _ = strings.Cut(block, "</code>")
				inside = append(inside, strings.Fields(block)...)
			}
		}
		require.Equal(t, strings.Join(strings.Fields(code), ""), strings.Join(inside, ""), "%q", parts)
		require.Equal(t, substance(text), substance(strings.Join(parts, "\n")))
	})
}

func TestMessagesLoadNothingWhereverTheyAreCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := soup(t, "`one two ![a](u) three <svg><svg> four`", "`a\n![a](u)\n<img src=u>`", "![a](u)", "\n", "\n\n    ", "\n```\n", "\n- ", " words")
		limit, most := rapid.IntRange(24, 80).Draw(t, "limit"), rapid.IntRange(1, 20).Draw(t, "most")
		parts, cut := markdown.Messages(text, limit, nil, most)
		require.LessOrEqual(t, len(parts), most)
		for _, part := range parts {
			require.LessOrEqual(t, len(part), limit)
			require.NotRegexp(t, `<(img|svg)[\s/>]`, render(t, readers[1], part), "%q", part)
		}
		all, _ := markdown.Messages(text, limit, nil, 0)
		require.Equal(t, len(all) > most, cut)
	})
}

func TestSplitIgnoresAFenceBehindAnAbsurdMargin(t *testing.T) {
	text := strings.Repeat("- ", 200) + "```\na"
	parts, _ := markdown.Split(text, 0, nil, 0)
	assert.Equal(t, []string{text}, parts)
}

func FuzzSplit(f *testing.F) {
	for _, c := range splitCases {
		f.Add(c.text, uint8(c.limit))
	}
	f.Fuzz(func(t *testing.T, text string, spare uint8) {
		limit := utf8.UTFMax + int(spare)
		parts, _ := markdown.Split(text, limit, nil, 0)
		for _, part := range parts {
			require.LessOrEqual(t, len(part), limit)
			require.NotEmpty(t, strings.TrimSpace(part))
		}
		if utf8.ValidString(text) {
			requireSubsequence(t, strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r < 'A' || r > 'Z' }), ""), strings.Join(parts, ""))
		}
	})
}

func BenchmarkSplit(b *testing.B) {
	for b.Loop() {
		markdown.Split(usualAnswer, 12000, nil, 10)
	}
}

func BenchmarkSplitHostile(b *testing.B) {
	benchmarkHostile(b, func(text string) { markdown.Split(text, 12000, jsonSize, 0) }, "a", " ", "\n", "`", "```\n", "- ", "> ", "\u0301", "🇨", "汉")
}
