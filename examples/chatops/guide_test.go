package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheGuideQuotesThisCode(t *testing.T) {
	read := func(name string) string {
		data, err := os.ReadFile(name)
		require.NoError(t, err)
		return strings.ReplaceAll(string(data), "\r\n", "\n")
	}
	unindented := func(code string) string { return regexp.MustCompile(`(?m)^\t+`).ReplaceAllString(code, "") }
	source := unindented(read("agent.go") + read("bot.go") + read("bot_test.go"))
	excerpts := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("../../docs/embedding.md"), -1)
	require.NotEmpty(t, excerpts)
	for _, excerpt := range excerpts {
		assert.Contains(t, source, unindented(excerpt[1]), "docs/embedding.md has code that the example lacks")
	}
}
