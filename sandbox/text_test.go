package sandbox

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestALineNamesItsSpeakerOrIsAllText(t *testing.T) {
	for line, want := range map[string][2]string{
		"Alice: hello":          {"Alice", "hello"},
		"\ufeff bob ：　at 10:30": {"bob", "at 10:30"},
		"Mary Ann:/help":        {"Mary Ann", "/help"},
		"小王：记住：周二发版":            {"小王", "记住：周二发版"},
	} {
		name, text := cutSpeaker(line)
		assert.Equal(t, want, [2]string{name, text})
	}
	for _, line := range []string{
		"hello", ": hi", "https://example.com", `C:\src`, "10:30 is fine", "explain this: x", "Meet at 10:30", "run: make",
		`/schedule "@once 2030-03-01 09:00" hi`, "Remember: x", "记住：x", "帮我记一下：x", "请问：x", "这个报错是什么意思：x",
	} {
		name, text := cutSpeaker(line)
		assert.Equal(t, [2]string{"", line}, [2]string{name, text})
	}
}

func TestAnyMessageSurvivesItsName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		message := trim(rapid.String().Draw(t, "message"))
		name, text := cutSpeaker("Bob" + rapid.SampledFrom([]string{": ", "： ", " :\t"}).Draw(t, "colon") + message)
		assert.Equal(t, [2]string{"Bob", message}, [2]string{name, text})
	})
}

func FuzzCutSpeaker(f *testing.F) {
	f.Add("小王：hi")
	f.Fuzz(func(t *testing.T, line string) {
		name, text := cutSpeaker(line)
		assert.True(t, strings.HasSuffix(trim(line), text))
		assert.True(t, name == "" || validName(name))
	})
}

func TestOnlyTheAdaptersLineBreaksAreRemoved(t *testing.T) {
	assert.Equal(t, "a\nb\n\n> c\n> d\n\n```\ne<br>\nf\n```", fromDialect("a<br>\nb\n\n> c<br>\n> d\n\n```\ne<br>\nf\n```", cardBreak))
}

func TestMarkdownIsRenderedAndHTMLIsNot(t *testing.T) {
	for source, want := range map[string]string{
		"**a** List<T>":                     "<strong>a</strong> List&lt;T&gt;",
		"<script>alert(1)</script>":         "&lt;script&gt;alert(1)&lt;/script&gt;",
		"[a](javascript:alert(1))":          `<a href="">a</a>`,
		"![a](https://example.com/dot.png)": `<a href="https://example.com/dot.png">`,
		"| a |\n|--:|\n| 1 |":               `<td align="right">1</td>`,
	} {
		assert.Contains(t, toHTML(source), want)
	}
}

func FuzzMarkdown(f *testing.F) {
	f.Add("a<br>\r\n<div onclick=x>\n\n- [a](b \"c\")<br>\n\t<svg>")
	tags := regexp.MustCompile(`</?(p|br|hr|h\d|a|em|strong|del|code|pre|[uo]l|li|blockquote|table|thead|tbody|t[rhd])( (href|title|class|start|align)="[^"<]*")*>`)
	f.Fuzz(func(t *testing.T, source string) {
		assert.NotContains(t, tags.ReplaceAllString(toHTML(fromDialect(source, cardBreak)), ""), "<")
	})
}

func TestChatTextCannotSteerTheTerminal(t *testing.T) {
	assert.Equal(t, "\ufffd[2Ja\ufffdb\n\tc", printable("\x1b[2Ja\rb\r\n\tc"))
}

func TestEveryPhraseIsInBothLanguages(t *testing.T) {
	for field, text := range reflect.ValueOf(say).Fields() {
		en, zh := text.Field(0).String(), text.Field(1).String()
		assert.True(t, en != "" && hasHan(zh), field.Name)
		assert.Equal(t, strings.Count(en, "%"), strings.Count(zh, "%"), field.Name)
	}
}
