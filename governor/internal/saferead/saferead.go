// Package saferead recognises the few commands that only read a workspace: ls,
// and git's status, log, diff and show.
//
// Everything here is a list of what is known to be safe. An option, a setting or
// a layout that is not on one makes the command an ordinary request.
package saferead

import (
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// Place is where a command would run.
type Place struct {
	// Dir is its working directory, an absolute path.
	Dir string
	// Inside reports whether an absolute path, links followed, is in the workspace.
	Inside func(path string) bool
}

// Path makes an argument absolute. It is not cleaned, as "link/.." is not "." on disk.
func (p Place) Path(arg string) string {
	if filepath.IsAbs(arg) {
		return arg
	}
	return p.Dir + string(filepath.Separator) + arg
}

// Allows reports whether a command, given as literal words, is a safe read.
func (p Place) Allows(command []string) bool {
	const maxWords = 64 // each costs a look at the disk
	// Windows would run an ls.bat from the workspace itself.
	if runtime.GOOS == "windows" || len(command) > maxWords || !p.Inside(p.Dir) {
		return false
	}
	program, args := command[0], command[1:]
	if program == "ls" {
		return p.allowsArguments(args, lsOption())
	}
	if len(args) > 0 && (args[0] == "--no-pager" || args[0] == "-P") {
		args = args[1:]
	}
	if program != "git" || len(args) == 0 {
		return false
	}
	switch subcommand, args := args[0], args[1:]; subcommand {
	case "status":
		return p.allowsArguments(args, statusOption()) && p.gitIsTame(true)
	case "diff", "log", "show":
		// A format with %G has git run gpg.
		signed := slices.ContainsFunc(args, func(arg string) bool { return signature.MatchString(arg) })
		return !signed && p.allowsArguments(args, historyOption()) && p.gitIsTame(subcommand == "diff")
	}
	return false
}

// allowsArguments does not try to tell options, their values, revisions and paths
// apart, since "--" can be a value too. Each word must be safe as any of them.
func (p Place) allowsArguments(args []string, option *regexp.Regexp) bool {
	return !slices.ContainsFunc(args, func(arg string) bool {
		return strings.HasPrefix(arg, "-") && arg != "--" && !option.MatchString(arg) || !p.Inside(p.Path(arg))
	})
}

func anyOf(alternatives ...string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + strings.Join(alternatives, "|") + `)$`) })
}

var (
	signature = regexp.MustCompile(`%[-+ ]?G`)

	// Not -L or -H, which follow links out of the workspace.
	lsOption = anyOf(`-[1aAcCdFghiklmnopqrRsStuU]+`,
		`--(all|almost-all|directory|human-readable|recursive|reverse|group-directories-first)`, `--(color|sort|time-style)(=[a-z-]+)?`)

	statusOption = anyOf(`-[sbzv]+`, `-u(no|normal|all)?`,
		`--(short|branch|long|verbose|show-stash|no-renames)`, `--(porcelain|untracked-files|ignored)(=\w+)?`)

	// Not --output, which writes; --ext-diff, --textconv or --show-signature, which
	// run programs; nor -O or --no-index, which read other files.
	historyOption = anyOf(`-[pswbizMCRW]`, `-[nU]?\d+`, `-n`, `-[SG].*`,
		`--(oneline|graph|all|branches|tags|remotes|reverse|first-parent|merges|no-merges|follow|left-right|topo-order|date-order)`,
		`--(abbrev-commit|no-decorate|no-color|relative-date|full-history|merge-base|cached|staged|check|quiet|exit-code)`,
		`--(patch|no-patch|raw|numstat|shortstat|summary|compact-summary|name-only|name-status|no-renames|no-ext-diff|no-textconv)`,
		`--(minimal|patience|histogram|function-context|ignore-all-space|ignore-space-change|ignore-blank-lines)`,
		`--(stat|decorate|color|abbrev|unified|word-diff|find-renames|diff-filter|max-count|skip|date|format|pretty)(=.*)?`,
		`--(since|after|until|before|author|committer|grep)(=.*)?`)
)
