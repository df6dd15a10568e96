// Package shell reads command lines for approval rules.
//
// A line is read in two ways. [Line.Plain] is for allowing: it gives a line's
// commands only if they are exactly what bash would run. [Pattern.Find] is for
// denying: it looks wherever a command could be, and errs towards finding one.
package shell

import (
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// maxBytes bounds the text that is parsed for one line, nested scripts included.
const maxBytes = 64 << 10

// Line is a parsed command line.
type Line struct {
	plain    [][]string
	commands []command
	// opaque says that it may run commands that cannot be told from its text.
	opaque bool
}

// Parse reads a line as bash would. One that it cannot read is not plain, and
// perhaps holds any command.
func Parse(text string) Line {
	search := search{budget: maxBytes}
	file := search.script(text)
	line := Line{commands: search.commands, opaque: search.opaque || len(search.commands) == 0}
	if file != nil && !readsDifferently(text, runtime.GOOS) {
		line.plain = plainCommands(file)
	}
	return line
}

// Plain returns the words of each command, if the line is nothing but literal
// commands joined by ;, &&, || and |. Otherwise it returns nil.
func (l Line) Plain() [][]string { return l.plain }

func parse(text string) (*syntax.File, error) {
	return syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(text), "")
}

// A backslash may join lines, and in a GBK locale is swallowed by the character before it.
var trickyBackslash = regexp.MustCompile(`\\(\n|$)|[^\x00-\x7f]\\`)

// readsDifferently reports whether the agent's shell might disagree with the parser.
func readsDifferently(text, system string) bool {
	if system == "windows" && strings.ContainsAny(text, `'\^%!@{}‘’“”„`) { // cmd.exe or PowerShell
		return true
	}
	return trickyBackslash.MatchString(text) ||
		strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
}

// plainCommands admits only the syntax that it names, so whatever the parser
// learns next is refused.
func plainCommands(file *syntax.File) (commands [][]string) {
	plain := true
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil, *syntax.File:
		case *syntax.Stmt:
			plain = plain && !node.Negated && !node.Background && !node.Coprocess
		case *syntax.BinaryCmd:
			plain = plain && slices.Contains([]syntax.BinCmdOperator{syntax.AndStmt, syntax.OrStmt, syntax.Pipe}, node.Op)
		case *syntax.CallExpr:
			words, literal := literalWords(node)
			commands, plain = append(commands, words), plain && literal && !assigns(words)
			return false
		default:
			plain = false
		}
		return plain
	})
	if !plain {
		return nil
	}
	return commands
}

func literalWords(call *syntax.CallExpr) (words []string, literal bool) {
	for _, arg := range call.Args {
		w := readWord(arg)
		if w.computed || w.expands {
			return nil, false
		}
		words = append(words, w.text())
	}
	return words, len(call.Assigns) == 0
}

var subscriptCommand = regexp.MustCompile("(?s)\\w\\[.*(\\$\\(|`)")

// assigns catches builtins that take a variable's name. bash runs the command in
// test -v 'a[$(command)]', quoted though it is.
func assigns(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		return words[0] == "printf" && strings.HasPrefix(word, "-v") || subscriptCommand.MatchString(word)
	})
}
