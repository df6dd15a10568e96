package secret_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"testing"
	"testing/slogtest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"qtag/internal/secret"
)

func Example() {
	masker := secret.NewMasker("open/sesame")
	fmt.Println(masker.Mask("GET /token?secret=open%2Fsesame failed"))
	// Output: GET /token?secret=[redacted] failed
}

func TestMask(t *testing.T) {
	masker := secret.NewMasker("", "secret", "abcdefgh", "abcdefghij", "ghij1234", "xxxxxxxx", "from-a-file\n", `a b/"<c>"&密`)
	for text, want := range map[string]string{
		"a secret": "a secret", "<abcdefgh>": "<#>", "abcdefghij!": "#!", "abcdefghij1234": "#", "abcdefgh abcdefgh": "# #",
		"xxxxxxxxxxx.": "#.", "from-a-file.": "#.", "a+b%2F%22%3Cc%3E%22%26%E5%AF%86": "#", "a%20b%2F%22%3Cc%3E%22&%E5%AF%86": "#",
		`a b/\"\u003cc\u003e\"\u0026密`: "#", `a b\/\"<c>\"&密`: "#", `a b/\"<c>\"&\u5bc6`: "#",
	} {
		assert.Equal(t, strings.ReplaceAll(want, "#", secret.Placeholder), masker.Mask(text))
	}
	assert.Zero(t, testing.AllocsPerRun(10, func() { masker.Mask("nothing to hide here") }))
}

func TestNilMaskerMasksNothing(t *testing.T) {
	var masker *secret.Masker
	assert.Equal(t, "abcdefgh", masker.Mask("abcdefgh"))
	assert.Same(t, slog.Default(), masker.Logger(slog.Default()))
}

func TestMaskCoversExactlyTheSecrets(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secrets := rapid.SliceOfN(rapid.StringMatching(`[01]{8,10}`), 1, 4).Draw(t, "secrets")
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(append([]string{"0", "1", " "}, secrets...))).Draw(t, "text"), "")
		want := []byte(text)
		for i := range text {
			for _, value := range secrets {
				if strings.HasPrefix(text[i:], value) {
					copy(want[i:], strings.Repeat("#", len(value)))
				}
			}
		}
		masked := secret.NewMasker(secrets...).Mask(text)
		require.Equal(t, strings.ReplaceAll(string(want), "#", ""), strings.ReplaceAll(masked, secret.Placeholder, ""))
	})
}

const token = "tok/en\"12345"

type lazy struct{}

func (lazy) LogValue() slog.Value { return slog.GroupValue(slog.String("inner", token)) }

func TestLoggerMasksEveryKindOfValue(t *testing.T) {
	value := token
	for name, log := range map[string]func(*slog.Logger){
		"message": func(l *slog.Logger) { l.Info("got " + token) },
		"string":  func(l *slog.Logger) { l.Info("m", "k", token) },
		"error":   func(l *slog.Logger) { l.Info("m", "k", fmt.Errorf("send: %w", errors.New(token))) },
		"group":   func(l *slog.Logger) { l.Info("m", slog.Group("g", slog.Group("h", "k", token))) },
		"with":    func(l *slog.Logger) { l.WithGroup("g").With("k", token).Info("m") },
		"valuer":  func(l *slog.Logger) { l.Info("m", "k", lazy{}) },
		"bytes":   func(l *slog.Logger) { l.Info("m", "k", []byte(token)) },
		"pointer": func(l *slog.Logger) { l.Info("m", "k", struct{ Token *string }{&value}) },
		"URL":     func(l *slog.Logger) { l.Info("m", "k", &url.URL{RawQuery: url.Values{"t": {token}}.Encode()}) },
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			log(secret.NewMasker(token).Logger(slog.New(slog.NewJSONHandler(&out, nil))))
			assert.Contains(t, out.String(), secret.Placeholder)
			assert.NotContains(t, out.String(), "12345\"")
		})
	}
}

func TestLoggerKeepsTheHandlerContract(t *testing.T) {
	var out strings.Builder
	slogtest.Run(t, func(*testing.T) slog.Handler {
		out.Reset()
		return secret.NewMasker(token).Logger(slog.New(slog.NewJSONHandler(&out, nil))).Handler()
	}, func(t *testing.T) (record map[string]any) {
		require.NoError(t, json.Unmarshal([]byte(out.String()), &record))
		return record
	})
}

func FuzzMask(f *testing.F) {
	f.Add("12345678", "a", "8")
	f.Add("\xff\"<密码>\\", "", "\\")
	f.Fuzz(func(t *testing.T, value, before, after string) {
		if value = strings.TrimSpace(value); len(value) < 8 {
			t.Skip("too short to be masked")
		}
		for kept := range strings.SplitSeq(secret.NewMasker(value).Mask(before+value+after), secret.Placeholder) {
			require.NotContains(t, kept, value)
		}
	})
}

func BenchmarkMask(b *testing.B) {
	masker, text := secret.NewMasker(token, "sk-0123456789abcdef"), strings.Repeat("The build is green. ", 50)
	for b.Loop() {
		masker.Mask(text)
	}
}
