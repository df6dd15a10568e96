package qwentest

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// PackageDir returns the folder of the installed npm package, or skips as [Command] does.
func PackageDir(t testing.TB) string {
	t.Helper()
	entry, err := filepath.EvalSymlinks(Command(t)[0])
	require.NoError(t, err)
	require.FileExists(t, filepath.Join(filepath.Dir(entry), "package.json"), "qwen on PATH is not npm's link to the package")
	return filepath.Dir(entry)
}
