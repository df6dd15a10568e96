package dingtalk_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"qtag/channelbase"
	"qtag/dingtalk"
	"qtag/dingtalk/dingtalktest"
	"qtag/internal/markdown"
)

func TestTheTitleIsTheFirstLineWithoutMarkup(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		asked := w.hear(message{Group: ops, Text: "hi"})
		for text, title := range map[string]string{
			"Deploy is green\nmore":                    "Deploy is green",
			"\r\n## **Deploy** is _green_ ##\r\nmore":  "Deploy is green",
			"> - See [the log](https://ci.example/1).": "See the log.",
			"1. Run `go test ./...` in my_dir":         "Run go test ./... in my_dir",
			"**注意：**请看":                                "注意：请看",
			"```go\nx := 1\ny := 2\n```":               "x := 1",
			"---\n\nR&amp;D \\* List<T>":               "R&D * List<T>",
			"| a | b |\n|---|---|":                     "a | b",
			"---":                                      "---",
			strings.Repeat("长", 500):                   strings.Repeat("长", 31) + "…",
		} {
			require.NoError(t, w.answer(asked, text))
			assert.Equal(t, title, w.lastPost().Title)
		}
	})
}

func TestLinesStayApartAndCodeStaysAsItIs(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		asked := w.hear(message{Group: ops, Text: "hi"})
		posted := func(text string) string {
			require.NoError(t, w.answer(asked, text))
			return w.lastPost().Text
		}
		assert.Equal(t, "a  \nb  \nc\n\nd\n", posted("a\nb  \nc\n\nd\n"))
		assert.Equal(t, "a  \r\nb", posted("a\r\nb"))
		assert.Equal(t, "- a  \n  b\n- c\n\n> d  \n> e", posted("- a\n  b\n- c\n\n> d\n> e"))
		assert.Equal(t, "```\nx\ny\n```\na  \nb", posted("```\nx\ny\n```\na\nb"))
		for _, code := range []string{
			"```sh\nmake \\\n\tall <in >out && echo \"@all\"\n```",
			"````md\n```\na\nb\n```\nc\nd\n````",
			"~~~\na\n```\nb\nc\n~~~",
			"1. Run:\n   ```\n   a\n   b\n   ```",
			"> ```\n> a\n> b\n> ```",
			"    a\n    b",
			"```\nnever\nclosed",
		} {
			assert.Equal(t, code, posted(code))
		}
	})
}

// awkward are the pieces that grow when fitted or encoded.
var awkward = rapid.Custom(func(t *rapid.T) string {
	return strings.Join(rapid.SliceOfN(rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"a\n", "\n", "\r\n", "\r", "\"", "\\", "\t", "\b", "\f", "\x00", "\x1b", "\x7f", "<&>", "长", "😀", "\u2028", "\ufffd", "\xff", "\xe2\x80", "\xa8",
		"```\n", "# ", "> ", "- ", "**", "[a](b)", "&#x1;", "&quot;", " ",
	})), 1, 12).Draw(t, "pieces"), "")
})

func TestAnyTextWithinMaxBytesIsAcceptedOnEveryPath(t *testing.T) {
	w := newWorld(t, dingtalktest.Config{InMemory: true, CallsPerSecond: -1}, func(c *dingtalk.Config) { c.AtSender = true })
	limits := w.adapter.Capabilities()
	var paths []channelbase.Inbound
	for _, group := range []string{ops, ""} {
		_, data, err := w.Callback(message{Group: group, Sender: strings.Repeat("u", 64)})
		require.NoError(t, err)
		asked, err := w.adapter.Parse(data)
		require.NoError(t, err)
		paths = append(paths, asked, cold(asked))
	}
	fill := func(head, unit string) string {
		text := head + strings.Repeat(unit, max(0, limits.MaxBytes-limits.Measure(head))/limits.Measure(unit))
		return text + strings.Repeat("x", max(0, limits.MaxBytes-limits.Measure(text)))
	}
	rapid.Check(t, func(t *rapid.T) {
		text := fill("x"+awkward.Draw(t, "head"), awkward.Draw(t, "unit")+"x")
		if limits.Measure(text) > limits.MaxBytes {
			t.Skip("too long")
		}
		for _, to := range paths {
			require.NoError(t, w.answer(to, text))
		}
		require.Empty(t, w.refusals())
	})

	// Nor is a byte wasted: with a full title, one more is refused.
	for _, unit := range []string{"x", "x\n", "长\"\x01\xff\u2028<"} {
		text := fill(strings.Repeat("x", 100), unit)
		if rest, found := strings.CutSuffix(text, "\n"); found {
			text = rest + "xxxx" // A last newline needs no hard break.
		}
		require.NoError(t, w.answer(paths[1], text))
		assert.Equal(t, 15000, w.lastPost().Bytes)
		assert.ErrorContains(t, w.answer(paths[1], text+"x"), "tooLong")
	}
}

func TestALongAnswerSplitByTheseLimitsArrivesWithItsCodeIntact(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		const prose, code = "第一行 \"quoted\"\n", "\tif a < b { print(\"长\\n\") }\n"
		limits, to := w.adapter.Capabilities(), cold(w.hear(message{Group: ops, Text: "hi"}))
		parts, cut := markdown.Split(strings.Repeat(prose, 1000)+"```go\n"+strings.Repeat(code, 1000)+"```", limits.MaxBytes, limits.Measure, 20)
		require.False(t, cut)
		var posted strings.Builder
		for _, part := range parts {
			require.NoError(t, w.answer(to, part))
			posted.WriteString(w.lastPost().Text)
		}
		assert.Equal(t, 1000, strings.Count(posted.String(), "第一行"))
		assert.Equal(t, 1000, strings.Count(posted.String(), code))
	})
}

func TestJoinedTextsMeasureNoMoreThanTheirSum(t *testing.T) {
	measure := parser(t, "").Capabilities().Measure
	rapid.Check(t, func(t *rapid.T) {
		a, b := awkward.Draw(t, "a"), awkward.Draw(t, "b")
		assert.LessOrEqual(t, measure(a+b), measure(a)+measure(b))
	})
}

func FuzzFittingOnlyAddsSpaces(f *testing.F) {
	f.Add("# a\nb\r\nc\n```\nd\n```\n> e\n>\tf\n- g\n\th")
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.TrimSpace(text) == "" || len(text) > 2000 {
			t.Skip()
		}
		simulate(t, func(t *testing.T, w *world) {
			require.NoError(t, w.answer(w.hear(message{Text: "hi"}), text))
			assert.Equal(t, strings.ReplaceAll(text, " ", ""), strings.ReplaceAll(w.lastPost().Text, " ", ""))
		})
	})
}
