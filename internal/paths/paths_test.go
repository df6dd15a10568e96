package paths_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/internal/paths"
)

func ExampleWithin() {
	for _, path := range []string{"/srv/app", "/srv/app/..data", "/srv/apple", "/srv"} {
		fmt.Println(path, paths.Within("/srv/app", path))
	}
	// Output:
	// /srv/app true
	// /srv/app/..data true
	// /srv/apple false
	// /srv false
}

func TestResolveLeadsWhereTheSystemWould(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Join(root, "far", "deep"), 0o700))
	for link, target := range map[string]string{
		"near": "far/deep", "dangling": filepath.Join(root, "far", "new"), "chain": "dangling", "loop": "loop", "fan": "fan/fan/fan",
	} {
		require.NoError(t, os.Symlink(target, filepath.Join(root, link)))
	}
	for path, want := range map[string]string{
		"near/":           "far/deep",
		"near/missing/x":  "far/deep/missing/x",
		"near/../missing": "far/missing",
		"missing/../near": "far/deep",
		"dangling":        "far/new",
		"chain/x":         "far/new/x",
		"loop":            "loop",
	} {
		assert.Equal(t, filepath.Join(root, want), paths.Resolve(root+"/"+path), path)
	}
	assert.True(t, paths.Within(root, paths.Resolve(root+"/fan")), "links that fan out come to an end")
}

func TestALongChainOfDanglingLinksIsFollowedToItsEnd(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	link := func(n int) string { return filepath.Join(root, strings.Repeat("l", n)) }
	for n := 1; n < 40; n++ {
		require.NoError(t, os.Symlink(link(n+1), link(n)))
	}
	assert.Equal(t, link(40), paths.Resolve(link(1)))
}
