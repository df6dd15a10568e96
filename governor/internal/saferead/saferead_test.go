//go:build unix

package saferead_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/governor/internal/saferead"
	"qtag/internal/paths"
)

// workspace is a folder with nothing above it but the test's own.
func workspace(t *testing.T) saferead.Place {
	t.Helper()
	dir := filepath.Join(paths.Resolve(t.TempDir()), "workspace")
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "sub"), 0o700))
	return saferead.Place{Dir: dir, Inside: func(path string) bool { return paths.Within(dir, paths.Resolve(path)) }}
}

func TestOnlyKnownOptionsAndInsidePathsAreSafe(t *testing.T) {
	place := workspace(t)
	require.NoError(t, os.Symlink("..", filepath.Join(place.Dir, "out")))
	for _, line := range []string{
		"ls", "ls -laR sub .", "ls --color=auto -- sub/..", "ls " + place.Dir, "git status -sb", "git status --porcelain=v2",
		"git --no-pager log --oneline -n 5 -10 main..HEAD", "git log --since=yesterday --format=%h%an -- sub", "git diff --stat HEAD~1 -U3", "git show HEAD:go.mod",
	} {
		assert.True(t, place.Allows(strings.Fields(line)), line)
	}
	for _, line := range []string{
		"cat a", "./ls", "ls ..", "ls /", "ls out", "ls out/workspace/..", "ls -RL", "ls --dereference", "ls -- ../a", "git", "git --no-pager", "git push", "git st",
		"git -c core.pager=x log", "git -C .. log", "git --git-dir=../a log", "git --exec-path=. log", "git -p log", "git log --output=a", "git log --outp=a",
		"git log --grep -- --output=a", "git diff --ext-diff", "git show --textconv", "git log --show-signature", "git log --format=%G?", "git log --pretty=%+GK",
		"git diff -Oa", "git diff --no-index a b", "git diff a ../b", "git diff /dev/null out/b", "git diff - a", "git status --help", "git log --stdin",
	} {
		assert.False(t, place.Allows(strings.Fields(line)), line)
	}
	place.Dir = filepath.Join(place.Dir, "out")
	assert.False(t, place.Allows([]string{"ls"}))
}

func TestGitIsSafeOnlyInAnOrdinaryRepository(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not on PATH")
	}
	// A setting under test names this program, which leaves a mark.
	const prepare = `set -e; printf '#!/bin/sh\n: > "$HOME/ran"\n' > ../mark; chmod +x ../mark; mark=$HOME/mark
git init -q; git config user.name Alice; git config user.email alice@example.com; echo 1 > a; git add a; git commit -qm a; echo 2 > a
`
	for name, test := range map[string]struct {
		change, dir string
		safe        bool
		// runs says that git status or git diff really would run the program.
		runs bool
	}{
		"as made":          {safe: true},
		"in a folder":      {dir: "sub", safe: true},
		"as cloned":        {change: "git remote add origin ../a; git config branch.main.remote origin; git config core.hooksPath .husky/_", safe: true},
		"no repository":    {change: "rm -rf .git", safe: true},
		"fsmonitor":        {change: "git config core.fsmonitor $mark", runs: true},
		"external diff":    {change: "git config diff.external $mark", runs: true},
		"textconv":         {change: "git config diff.x.textconv $mark; echo 'a diff=x' > .gitattributes", runs: true},
		"filter":           {change: "git config filter.x.clean $mark; echo 'a filter=x' > .gitattributes", runs: true},
		"include":          {change: "git config -f more core.fsmonitor $mark; git config include.path ../more", runs: true},
		"on a header line": {change: `echo "[core] fsmonitor = $mark" >> .git/config`, runs: true},
		"continued line":   {change: `printf '[core]\neol = lf\\\n[user]\nfsmonitor = %s\n' $mark >> .git/config`, runs: true},
		"hook":             {change: "mkdir -p .git/hooks; cp $mark .git/hooks/post-index-change; echo 1 > a; touch -t 200101010000 a", runs: true},
		"hook elsewhere":   {change: "cp $mark sub/post-index-change; git config core.hooksPath sub; echo 1 > a; touch -t 200101010000 a", runs: true},
		"submodule":        {change: "cp -R .git a sub; git add sub; git -C sub config core.fsmonitor $mark", runs: true},
		"split submodule":  {change: "cp -R .git a sub; git add sub; git update-index --split-index; git -C sub config core.fsmonitor $mark", runs: true},
		"bare inside":      {change: "cp -R .git/* sub", dir: "sub"},
		"partial clone":    {change: "git config remote.origin.promisor true"},
		"other worktree":   {change: "git config core.worktree $HOME"},
		"above":            {change: "mv .git .."},
		"above, broken":    {change: "cp -R .git ..; echo a > .git/HEAD"},
		"pointer":          {change: "mv .git ../other; echo 'gitdir: ../other' > .git"},
		"link":             {change: "mv .git ../other; ln -s ../other .git"},
		"alternates":       {change: "echo $HOME > .git/objects/info/alternates"},
	} {
		t.Run(name, func(t *testing.T) {
			place := workspace(t)
			home := filepath.Dir(place.Dir)
			sh := func(script string) {
				run := exec.CommandContext(t.Context(), "sh", "-c", script)
				run.Dir, run.Env = place.Dir, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
				output, err := run.CombinedOutput()
				require.NoError(t, err, "%s", output)
			}
			sh(prepare + test.change + "\nrm -f ../ran")
			place.Dir = filepath.Join(place.Dir, test.dir)
			assert.Equal(t, test.safe, place.Allows([]string{"git", "status"}))
			assert.Equal(t, test.safe, place.Allows([]string{"git", "diff"}))
			if test.runs {
				sh("git status; git diff; true")
				assert.FileExists(t, filepath.Join(home, "ran"))
			}
		})
	}
}
