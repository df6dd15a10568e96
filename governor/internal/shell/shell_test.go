package shell

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func mustParse(t require.TestingT, text string) Pattern {
	pattern, err := ParsePattern(text)
	require.NoError(t, err)
	return pattern
}

func admits(pattern Pattern, line string) bool {
	commands := Parse(line).Plain()
	return len(commands) > 0 && !slices.ContainsFunc(commands, func(command []string) bool { return !pattern.Admits(command) })
}

func needsUnix(t *testing.T) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("fewer lines are plain on Windows")
	}
}

func TestAPatternAdmitsOnlyPlainLinesThatMatchThroughout(t *testing.T) {
	needsUnix(t)
	for text, lines := range map[string]struct{ yes, no []string }{
		"gh pr list *": {
			yes: []string{
				"gh pr list", "  gh  pr\tlist --state open\n", `gh "pr" 'list' -S "a; b | c > d"`, `gh pr list -S '$(x) *'`, `g\h pr list a\ b`,
				"gh pr list && gh pr list -L 1; gh pr list", "gh pr list HEAD~1 stash@{0} 中文",
			},
			no: []string{
				"", "gh pr", "gh pr listen", "gh pr merge", "./gh pr list", "GH pr list", "'gh pr' list", "sudo gh pr list",
				"gh pr list; x", "gh pr list\nx", "gh pr list && x", "gh pr list || x", "gh pr list | x", "gh pr list &", "gh pr list |& gh pr list",
				"gh pr list > f", "gh pr list 2>&1", "gh pr list < f", "gh pr list <<< a", "gh pr list <<E\na\nE", "> f", "A=1 gh pr list", "A=1; gh pr list",
				"gh pr list $A", `gh pr list "$A"`, "gh pr list ${A:=b}", "gh pr list $(x)", "gh pr list `x`", "gh pr list \"`x`\"", "gh pr list <(x)",
				"gh pr list $((1))", "gh pr list $[1]", `gh pr list $'\x41'`, `gh pr list $"a"`, "gh pr list *", "gh pr list ?", "gh pr list [a]",
				"gh pr list @(a)", "gh pr list {a,b}", "gh pr list {1..9}", "gh pr list ~", "gh pr list a=~/b", "(gh pr list)", "{ gh pr list; }",
				"! gh pr list", "time gh pr list", "coproc gh pr list", "gh() { gh pr list; }", "if gh pr list; then gh pr list; fi",
				"gh pr list # \\\nx", "gh pr list # a", "gh pr list\rx", "gh pr list \x00", "gh pr list '", "gh pr list 中\\; x",
				"gh pr list " + strings.Repeat("a", maxBytes),
			},
		},
		"make test":           {yes: []string{"make test"}, no: []string{"make test install", "make"}},
		"cat docs/*.md":       {yes: []string{"cat docs/a.md", "cat 'docs/a/b c.md'"}, no: []string{"cat docs/../../a.md", "cat docs/a.md b", "cat docs/a.txt"}},
		"git log * --":        {yes: []string{"git log main --"}, no: []string{"git log --output=f --", "git log a b --", "git log --"}},
		"./scripts/* *":       {yes: []string{"./scripts/lint -v"}, no: []string{"./scripts/../x", "./scripts/a/b"}},
		`grep '*' notes`:      {yes: []string{`grep \* notes`}, no: []string{"grep a notes"}},
		"npm\u3000test ＊\r\n": {yes: []string{"npm test -- a"}},
		"printf *":            {yes: []string{"printf a"}, no: []string{"printf -v PATH ."}},
		"test *":              {yes: []string{"test -f a"}, no: []string{"test -v 'a[$(x)]'"}},
	} {
		pattern := mustParse(t, text)
		for _, line := range lines.yes {
			assert.True(t, admits(pattern, line), "%q should admit %q", text, line)
		}
		for _, line := range lines.no {
			assert.False(t, admits(pattern, line), "%q should not admit %.80q", text, line)
		}
	}
}

func TestWindowsShellsQuoteDifferently(t *testing.T) {
	assert.True(t, readsDifferently("gh pr list 'a & x'", "windows"))
	assert.True(t, readsDifferently("gh pr list %A%", "windows"))
	assert.False(t, readsDifferently(`gh pr list "a b"`, "windows"))
}

func TestFindLooksEverywhere(t *testing.T) {
	for text, findings := range map[string]map[Finding][]string{
		"rm -rf *": {
			Present: {
				"rm -rf a", "rm -fr a", "rm -r a -f", "rm -rfv", "/bin/rm -rf a", `\rm -rf a`, `r"m" '-rf' a`, "RM.exe -rf a", "A=1 rm -rf a", "rm -rf $A > f",
				"ls; rm -rf a", "ls | rm -rf a &", "echo $(rm -rf a)", "echo \"`rm -rf a`\"", "cat <(rm -rf a)", "A=$(rm -rf a)", "export A=$(rm -rf a)",
				"echo ${A:-$(rm -rf a)}", "ls > $(rm -rf a)", "cat <<E\n$(rm -rf a)\nE", "(rm -rf a)", "f() { rm -rf a; }", "for i in 1; do rm -rf a; done",
				"case a in a) rm -rf a;; esac", "[[ $(rm -rf a) ]]", "time rm -rf a", "rm \\\n -rf a", "sudo -u root env A=1 timeout 5 rm -rf a", "ls | xargs rm -rf",
				`find . -exec rm -rf {} \;`, "bash -lc 'rm -rf a'", `sudo sh -c "sh -c 'ls; rm -rf a'"`, "eval rm -rf a", "echo 'rm -rf a' | sh",
				"sh <<E\nrm -rf a\nE", "sh <<'E'\nrm -rf a\nE", "env -S 'rm -rf a'", "A='rm -rf a'; eval $A", "rm -rf a\n)",
			},
			Possible: {"", "$A -rf a", "rm $A", "/bin/r? -rf a", "{rm,-rf,a}", `$'\x72m' -rf a`, "sudo $A", "sh build.sh", "ls | xargs rm", "ls '", strings.Repeat("a", maxBytes+1)},
			Absent:   {"rm a", "rm -r a", "ls $A", "echo rm -rf a", "git commit -m 'rm -rf a'", "firm -rf a", "find . -name a", "[ -f a ]", "ls # rm -rf a"},
		},
		"git push --force *": {
			Present: {"git -C a push origin --force", "git push --force=yes"},
			Absent:  {"git push", "git fetch --force", "git push --force-with-lease"},
		},
		"mkfs.* *":      {Present: {"sudo /sbin/mkfs.ext4 a"}, Absent: {"mkdir a"}},
		"/usr/bin/curl": {Present: {"curl a"}},
	} {
		for want, lines := range findings {
			for _, line := range lines {
				assert.Equal(t, want, mustParse(t, text).Find(Parse(line)), "%q in %.80q", text, line)
			}
		}
	}
}

func TestBadPatternsSayWhy(t *testing.T) {
	for text, why := range map[string]string{
		" ": "is empty", "*": "start with a program", "'' a": "start with a program", "ls '": "cannot be parsed", "ls $A": "variable",
		"a; b": "second command", "a | b": "second command", "a > f": "redirect", "> f": "redirect", "A=1 a": "assignment", "a &": "shell syntax",
		strings.Repeat("a", 2000): "at most",
	} {
		_, err := ParsePattern(text)
		assert.ErrorContains(t, err, why, "%.40q", text)
	}
}

// lines start as an allowed command, and go on with whatever might start another.
// Nothing in them names a real program or a path outside the working directory.
func lines() *rapid.Generator[string] {
	fragment := rapid.SampledFrom([]string{
		" ", " ", " a", "b", " -x", "listed ok", "unlisted", " unlisted ", "listed other", ";", "&&", "||", "|", "&", "\n", "\t", "\r", "'", `"`, `\`, `\\`, `\"`,
		"\\\n", "#", " #", "$", "$(", ")", "(", "`", "${", "}", "{", ",", "<(", ">", "<", "<<", "A=", "=", "*", "?", "[", "]", "!", "$'", "中", "\u00a0",
	})
	fragments := rapid.Map(rapid.SliceOfN(fragment, 0, 4), func(parts []string) string { return strings.Join(parts, "") })
	piece := rapid.Custom(func(t *rapid.T) string {
		frame := rapid.SampledFrom([][2]string{{"", ""}, {" '", "'"}, {` "`, `"`}, {` \`, ""}, {"; listed ok ", ""}, {" | listed ok ", ""}}).Draw(t, "frame")
		return frame[0] + fragments.Draw(t, "text") + frame[1]
	})
	return rapid.Map(rapid.SliceOfN(piece, 1, 4), func(pieces []string) string { return "listed ok " + strings.Join(pieces, "") })
}

func TestNoUnlistedCommandGetsPastAPattern(t *testing.T) {
	pattern := mustParse(t, "listed ok *")
	rapid.Check(t, func(t *rapid.T) {
		line := "unlisted a"
		for range rapid.IntRange(1, 4).Draw(t, "depth") {
			line = strings.Replace(rapid.SampledFrom([]string{
				"listed ok; @", "@ && listed ok", "listed ok || @", "listed ok | @", "listed ok & @", "listed ok\n@", "listed ok $( @ )", `listed ok "$( @ )"`,
				"listed ok <( @ )", "listed ok ${A:-$( @ )}", "A=$( @ ) listed ok", "listed ok > $( @ )", "( @ )", "{ @; }", "listed() { @; }; listed ok",
				"if listed ok; then @; fi", "while listed ok; do @; done", "listed ok $(( $( @ ) ))",
			}).Draw(t, "nesting"), "@", line, 1)
		}
		require.False(t, admits(pattern, line))
		require.Equal(t, Present, mustParse(t, "unlisted *").Find(Parse(line)))
	})
}

func TestBashRunsJustWhatAnAdmittedLineSays(t *testing.T) {
	needsUnix(t)
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("bash is not on PATH")
	}
	dir, logs, pattern := t.TempDir(), t.TempDir(), mustParse(t, "listed ok *")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a"), nil, 0o600)) // for a glob to find
	// With an empty PATH every command is this stub. Each run logs its words in a file of its own.
	const stubs = `PATH=$LOGS; record() { printf '%s\0' "$@" >> "$LOGS/$BASHPID"; printf '\1' >> "$LOGS/$BASHPID"; }
listed() { record listed "$@"; }; command_not_found_handle() { record "$@"; }
((BASH_VERSINFO >= 4)) || exit 99
`
	if exec.CommandContext(t.Context(), bash, "-c", stubs).Run() != nil {
		t.Skip("bash is older than version 4")
	}
	rapid.Check(t, func(rt *rapid.T) {
		candidates := slices.DeleteFunc(rapid.SliceOfN(lines(), 30, 30).Draw(rt, "lines"), func(line string) bool { return !admits(pattern, line) })
		if len(candidates) == 0 {
			rt.Skip("no line was admitted")
		}
		line := slices.MaxFunc(candidates, func(a, b string) int { return len(a) - len(b) })
		run := exec.CommandContext(t.Context(), bash, "-c", stubs+line)
		run.Dir, run.Env = dir, []string{"LOGS=" + logs}
		output, err := run.CombinedOutput()
		require.NoError(rt, err, "%q: %s", line, output)

		files, _ := filepath.Glob(filepath.Join(logs, "*"))
		require.NotEmpty(rt, files)
		for _, file := range files {
			logged, err := os.ReadFile(file)
			require.NoError(rt, err)
			require.NoError(rt, os.Remove(file))
			for command := range strings.SplitSeq(strings.TrimSuffix(string(logged), "\x00\x01"), "\x00\x01") {
				require.Contains(rt, Parse(line).Plain(), strings.Split(command, "\x00"), "%q", line)
			}
		}
		left, _ := os.ReadDir(dir)
		require.Len(rt, left, 1, "%q wrote a file", line)
	})
}

func FuzzParse(f *testing.F) {
	f.Add("gh pr list *", `gh pr list -S "a b" | sh -c 'rm $(x)'`)
	f.Add("a/* -rf 'b*' *", "cat <<E\n`a`\nE")
	f.Fuzz(func(t *testing.T, text, line string) {
		parsed := Parse(line)
		if pattern, err := ParsePattern(text); err == nil && pattern.Find(parsed) == Absent {
			assert.False(t, admits(pattern, line), "what a pattern admits, it also finds")
		}
	})
}

func BenchmarkAdmit(b *testing.B) {
	for b.Loop() {
		admits(mustParse(b, "gh pr list *"), `gh pr list --state open --search "is:draft" && gh pr list -L 5`)
	}
}

func BenchmarkDeepNesting(b *testing.B) {
	pattern := mustParse(b, "rm -rf *")
	for _, level := range [][2]string{{"( ", ")"}, {"$(", ")"}, {"$((", "))"}, {`"${a:-`, `}"`}, {"a|", "a"}, {`eval "a;$(`, `)"`}, {"sudo rm ", ""}, {"`", "`"}} {
		depth := maxBytes/len(level[0]+level[1]) - 1
		line := strings.Repeat(level[0], depth) + "a" + strings.Repeat(level[1], depth)
		b.Run(level[0], func(b *testing.B) {
			for b.Loop() {
				pattern.Find(Parse(line))
			}
		})
	}
}
