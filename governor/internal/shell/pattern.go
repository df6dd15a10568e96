package shell

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Pattern is one command in which an unquoted * is a wildcard.
type Pattern struct {
	words []word
	// open says that it ended in a lone *, which is not among words.
	open bool
}

// ParsePattern reads a pattern such as "gh pr list *".
func ParsePattern(text string) (Pattern, error) {
	refuse := func(why string) (Pattern, error) {
		return Pattern{}, fmt.Errorf(`%q %s; a pattern is one command, such as "gh pr list *"`, text, why)
	}
	const maxPattern = 1024
	if len(text) > maxPattern {
		return Pattern{}, fmt.Errorf("a pattern is at most %d bytes", maxPattern)
	}
	file, err := parse(strings.NewReplacer("＊", "*", "\u3000", " ", "\u00a0", " ").Replace(text))
	switch {
	case err != nil:
		return refuse("cannot be parsed (" + err.Error() + ")")
	case len(file.Stmts) == 0:
		return refuse("is empty")
	}
	statement := file.Stmts[0]
	call, simple := statement.Cmd.(*syntax.CallExpr)
	if !simple || len(file.Stmts) > 1 || statement.Negated || statement.Background || len(statement.Redirs)+len(call.Assigns)+len(statement.Comments) > 0 {
		return refuse("has a second command, a redirect, an assignment or other shell syntax")
	}
	var p Pattern
	for _, arg := range call.Args {
		w := readWord(arg)
		if w.computed {
			return refuse("has a variable or a substitution")
		}
		p.words = append(p.words, w)
	}
	if p.words[0].pieces[0] == "" {
		return refuse("does not start with a program")
	}
	if last := len(p.words) - 1; p.words[last].lone() {
		p.words, p.open = p.words[:last], true
	}
	return p, nil
}

func (w word) lone() bool { return slices.Equal(w.pieces, []string{"", ""}) }

// Admits reports whether a command of [Line.Plain] is the pattern, word for
// word. A last lone * stands for any further words. Any other stands for part of
// one word, but neither turns it into an option nor climbs out of a folder.
func (p Pattern) Admits(command []string) bool {
	if len(command) < len(p.words) || len(command) > len(p.words) && !p.open ||
		strings.Count(command[0], "/") != strings.Count(p.words[0].text(), "/") {
		return false
	}
	for i, w := range p.words {
		arg := command[i]
		if !matches(w.pieces, arg) || strings.Count(arg, "..") > strings.Count(w.text(), "..") ||
			w.pieces[0] == "" && strings.HasPrefix(arg, "-") {
			return false
		}
	}
	return true
}

// Glob reports whether text is pattern, in which * stands for anything.
func Glob(pattern, text string) bool { return matches(strings.Split(pattern, "*"), text) }

func matches(pieces []string, text string) bool {
	last := len(pieces) - 1
	rest, ok := strings.CutPrefix(text, pieces[0])
	if last == 0 {
		return ok && rest == ""
	}
	for i := 1; ok && i < last; i++ {
		_, rest, ok = strings.Cut(rest, pieces[i])
	}
	return ok && strings.HasSuffix(rest, pieces[last])
}

// Finding is whether a line runs a command.
type Finding int

// The findings, from the weakest.
const (
	Absent Finding = iota
	// Possible says that it depends on what the line does not show.
	Possible
	Present
)

// Find looks for the pattern's program, in any folder, with the pattern's other
// words among its arguments in any order. It looks inside substitutions, loops
// and functions, behind sudo and its like, and in the strings given to a shell.
func (p Pattern) Find(line Line) (found Finding) {
	if line.opaque {
		found = Possible
	}
	name := strings.Split(program(p.words[0].text()), "*")
	for _, c := range line.commands {
		for i, arg := range c.args {
			if i > 0 && !c.wraps {
				break
			}
			if matches(name, program(arg.text)) {
				found = max(found, p.among(c.args[i+1:], i > 0))
				break // a later one has only fewer arguments
			}
			if arg.unknown {
				found = max(found, Possible)
			}
		}
	}
	return found
}

// among judges a program's arguments, to which a wrapper such as xargs may add.
func (p Pattern) among(args []argument, wrapped bool) Finding {
	switch missing := func(w word) bool { return !w.lone() && !w.isAmong(args) }; {
	case !slices.ContainsFunc(p.words[1:], missing):
		return Present
	case wrapped || slices.ContainsFunc(args, func(arg argument) bool { return arg.unknown }):
		return Possible
	}
	return Absent
}

// isAmong also knows --force=yes for --force, and -f -r for -rf.
func (w word) isAmong(args []argument) bool {
	wanted := shortOptions(w.text())
	var given strings.Builder
	for _, arg := range args {
		if matches(w.pieces, arg.text) || strings.HasPrefix(arg.text, "--") && strings.HasPrefix(arg.text, w.text()+"=") {
			return true
		}
		given.WriteString(shortOptions(arg.text))
	}
	return wanted != "" && strings.Trim(wanted, given.String()) == ""
}

func shortOptions(arg string) string {
	if !strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "--") {
		return ""
	}
	return arg[1:]
}
