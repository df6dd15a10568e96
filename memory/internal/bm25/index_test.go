package bm25_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/memory/internal/bm25"
)

func index(texts ...string) *bm25.Index {
	return bm25.New(len(texts), func(i int) string { return texts[i] })
}

func Example() {
	notes := []string{"Releases go out on Tuesdays", "报销由财务审批", "The office closes at six"}
	x := bm25.New(len(notes), func(i int) string { return notes[i] })
	fmt.Println(x.Search("when do we release?", 5), x.Search("找谁报销", 5))
	// Output: [0] [1]
}

func TestFormsOfAWordMeet(t *testing.T) {
	for text, query := range map[string]string{
		"deployments": "Deploying", "policies": "policy", "shipped": "ship", "approval": "approved",
		"address": "addresses", "用Redis做缓存": "ＲＥＤＩＳ", "Café": "CAFÉ", "我家的猫": "猫",
	} {
		assert.Equal(t, []int{1}, index("other", text).Search(query, 5), text)
	}
}

func TestRareWordsShortTextsAndLaterTextsWin(t *testing.T) {
	x := index("server disk", "server", "server", "server with a great many other words", "nothing")
	assert.Equal(t, []int{0, 2, 1, 3}, x.Search("the server disk", 5))
	assert.Equal(t, []int{0, 2}, x.Search("the server disk", 2))
	assert.Empty(t, x.Search("what is it", 5))
	assert.Empty(t, x.Search("server", 0))
	assert.Empty(t, index().Search("server", 5))
}

func TestAWordInEveryTextFindsTheLatest(t *testing.T) {
	x := index(append([]string{"common rare"}, slices.Repeat([]string{"common"}, 20_000)...)...)
	assert.Equal(t, []int{20_000}, x.Search("common", 1))
	assert.Equal(t, []int{0}, x.Search("common rare", 1))
}

func FuzzSearch(f *testing.F) {
	f.Add("周二发布 releases", "发布")
	f.Fuzz(func(t *testing.T, text, query string) {
		hits := index(text, text).Search(query, 5)
		require.True(t, len(hits) == 0 || slices.Equal(hits, []int{1, 0}), "%v", hits)
	})
}
