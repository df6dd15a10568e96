package typed_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"qtag/internal/typed"
)

func Example() {
	name, args, _ := typed.Command("／Schedule　ADD “0 9 * * 1” Sum up the week")
	verb, args := typed.Cut(args)
	when, prompt, _ := typed.Quoted(args)
	fmt.Printf("%s|%s|%s|%s\n", name, verb, when, prompt)
	// Output: schedule|add|0 9 * * 1|Sum up the week
}

func TestFold(t *testing.T) {
	for text, want := range map[string]string{
		"": "", " Yes\r\n": "yes", "\ufeffＡＢ－１２\u3000": "ab-12", "o\u200bk\ufe0f": "ok", "\u200b 同意！": "同意!", "a\u3000b": "a b",
	} {
		assert.Equal(t, want, typed.Fold(text))
	}
}

func TestCut(t *testing.T) {
	const flag = "🏴\U000E0067\U000E0062\U000E007F"
	for text, want := range map[string][2]string{
		"": {}, "ADD": {"add"}, "\u200b Ａdd\u2005Ｘ  y\r\nz\u200b\n": {"add", "Ｘ  y\r\nz"}, "a\u00a0❤️": {"a", "❤️"}, "a " + flag: {"a", flag},
	} {
		word, rest := typed.Cut(text)
		assert.Equal(t, want, [2]string{word, rest}, "%q", text)
	}
}

func TestCommand(t *testing.T) {
	for text, want := range map[string][2]string{
		"/help": {"help"}, "\ufeff\u2005／ＨＥＬＰ。": {"help"}, "/ stop!!": {"stop"}, "/st\u200batus？": {"status"}, "/帮助": {"帮助"},
		"/approve-always A1": {"approve-always", "A1"}, "/remember: Use  Go\r\n": {"remember", "Use  Go"},
		"/取消（T2）":         {"取消", "（T2）"},
		"/remember：周五发布。": {"remember", "周五发布。"}, "/remember\n- a\n- b": {"remember", "- a\n- b"}, "/run ./x /y": {"run", "./x /y"},
	} {
		name, args, ok := typed.Command(text)
		assert.True(t, ok, "%q", text)
		assert.Equal(t, want, [2]string{name, args}, "%q", text)
	}
	for _, text := range []string{"", "/", "/ ", "help", "a /help", "/usr/bin/x", "/tmp/", "／usr／bin", "// comment", "/* c */", "/main.go fails", "/ 2", "/\nhelp", "/。"} {
		_, _, ok := typed.Command(text)
		assert.False(t, ok, "%q", text)
	}
}

func TestQuoted(t *testing.T) {
	for _, pair := range []string{`""`, `''`, "“”", "””", "““", `"”`, `“"`, "‘’", "’'", "＂＂", "「」", "『』", "„“"} {
		quotes := []rune(pair)
		value, rest, ok := typed.Quoted(fmt.Sprintf(` %c0 9 * * *%c say "hi"`, quotes[0], quotes[1]))
		assert.True(t, ok, pair)
		assert.Equal(t, [2]string{"0 9 * * *", `say "hi"`}, [2]string{value, rest}, pair)
	}
	for text, want := range map[string][2]string{
		`""`: {}, "‘Bob’s job’ x": {"Bob’s job", "x"}, `"it's"x`: {"it's", "x"}, "「说“好”」吧": {"说“好”", "吧"}, "‘每天’提醒": {"每天", "提醒"},
	} {
		value, rest, ok := typed.Quoted(text)
		assert.True(t, ok, text)
		assert.Equal(t, want, [2]string{value, rest})
	}
	for _, text := range []string{"", `a "b"`, `"open`, `"a'`} {
		_, rest, ok := typed.Quoted(text)
		assert.False(t, ok, text)
		assert.Equal(t, text, rest)
	}
}

func TestCommandIsTheSameHoweverItIsTyped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.StringMatching(`[a-z][a-z0-9-]{0,8}`).Draw(t, "name")
		var text strings.Builder
		for _, r := range "/" + want {
			text.WriteString(rapid.SampledFrom([]string{string(r), strings.ToUpper(string(r)), string(r - '!' + '！'), "\u200b" + string(r)}).Draw(t, "key"))
		}
		name, args, ok := typed.Command(text.String() + rapid.SampledFrom([]string{" ", "\u3000", "：", ". ", "\r\n"}).Draw(t, "gap") + "Ａ b")
		require.True(t, ok)
		require.Equal(t, [2]string{want, "Ａ b"}, [2]string{name, args})
	})
}

func FuzzTyped(f *testing.F) {
	for _, seed := range []string{"／ Help。 x", "“a” b", "'\xff", "\u200b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		require.Equal(t, typed.Fold(text), typed.Fold(typed.Fold(text)))
		_, rest := typed.Cut(text)
		name, args, ok := typed.Command(text)
		require.Equal(t, ok, name != "")
		value, after, _ := typed.Quoted(text)
		for _, verbatim := range []string{rest, args, value, after} {
			require.Contains(t, text, verbatim)
		}
	})
}

func BenchmarkCommand(b *testing.B) {
	for b.Loop() {
		typed.Command("/approve a1b2")
	}
}
