package markdown_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"qtag/internal/markdown"
)

func TestPlainLinksKeepsOnlyWebLinks(t *testing.T) {
	for text, want := range map[string]string{
		"[a.go](src/a.go#L3)":               "a.go (src/a.go#L3)",
		"见[`a.go`](a.go)。":                  "见`a.go`。",
		"[a](HTTPS://e.test) [b](mailto:b)": "[a](HTTPS://e.test) b (mailto:b)",
		"handlers[name](request)":           "handlers[name] (request)",
		"[a [b] c](d)":                      "[a [b] c] (d)",
		"`[a](b)`\n```\n[a](b)\n```":        "`[a](b)`\n```\n[a](b)\n```",
		"[a!](a!)[x](https://e.test)":       "a[x](https://e.test)",
	} {
		assert.Equal(t, want, markdown.PlainLinks(text))
	}
}

func TestLimitTablesFencesTheLaterOnes(t *testing.T) {
	const table = "| a |\n|---|\n| ``` |\n"
	const code = "~~~\n" + table + "~~~\n"
	limited, tables := markdown.LimitTables(code+table+"\n"+table+"\nend", 1)
	assert.Equal(t, 2, tables)
	assert.Equal(t, code+table+"\n````\n"+table+"````\n\nend", limited)
}

func FuzzDialect(f *testing.F) {
	f.Add("[a](b) [c](c)\n\n| a |\n|-|\n\n> a|b\n> -|-")
	f.Fuzz(func(t *testing.T, text string) {
		text = markdown.LinkImages(text)
		if plain := markdown.PlainLinks(text); !strings.ContainsAny(text, "!<") {
			assert.LessOrEqual(t, len(plain), len(text)+strings.Count(text, "]"))
		}
		limited, tables := markdown.LimitTables(text, 1)
		assert.Equal(t, tables <= 1, limited == text)
	})
}
