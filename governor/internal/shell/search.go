package shell

import (
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

var (
	// wrappers run a command that is among their arguments.
	wrappers = []string{
		"builtin", "busybox", "caffeinate", "chroot", "chrt", "command", "doas", "env", "exec", "find", "flock", "ionice", "ltrace", "nice",
		"nohup", "nsenter", "pkexec", "runuser", "setsid", "stdbuf", "strace", "sudo", "taskset", "time", "timeout", "unshare", "xargs",
	}
	// interpreters run text as a script, wherever in the line they get it from.
	interpreters = []string{
		".", "alias", "ash", "bash", "cmd", "dash", "eval", "fish", "ksh", "parallel", "powershell", "pwsh", "script", "sh", "source",
		"ssh", "su", "trap", "watch", "zsh",
	}
)

// command is a simple command from anywhere in a line.
type command struct {
	args []argument
	// wraps says that any of its arguments may be a program.
	wraps bool
}

type argument struct {
	text string
	// unknown says that the shell may make something else of it.
	unknown bool
}

// program is the name by which patterns know the argument, if it is run.
func program(path string) string {
	return strings.TrimSuffix(strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:]), ".exe")
}

// search collects the commands of a line and of the scripts inside it.
type search struct {
	commands []command
	opaque   bool
	budget   int
}

// script returns nil for text that it could not parse.
func (s *search) script(text string) *syntax.File {
	if s.budget -= len(text); s.budget < 0 {
		s.opaque = true
		return nil
	}
	file, err := parse(text)
	if err != nil { // bash runs the lines before a mistake, and knows some syntax that the parser does not
		s.guess(text)
		return nil
	}
	var (
		texts      []string
		interprets bool
	)
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CallExpr:
			interprets = s.add(node.Args) || interprets
		case *syntax.DeclClause:
			s.commands = append(s.commands, command{args: []argument{{text: node.Variant.Value}, {unknown: true}}})
		case *syntax.Word:
			if inner := readWord(node).text(); inner != text && strings.ContainsAny(inner, " \t\n;&|(`") {
				texts = append(texts, inner)
			}
		}
		return true
	})
	if interprets {
		s.opaque = true
		for _, inner := range texts {
			s.script(inner)
		}
	}
	return file
}

func (s *search) add(words []*syntax.Word) (interprets bool) {
	var c command
	for i, source := range words {
		w := readWord(source)
		text := w.text()
		c.args = append(c.args, argument{text, w.computed || w.expands && text != "["})
		if i > 0 && !c.wraps {
			continue
		}
		// "." is more often find's folder, and env -S splits a string into a command.
		name := program(text)
		interprets = interprets || slices.Contains(interpreters, name) && (i == 0 || name != ".") ||
			i > 0 && program(c.args[0].text) == "env" && (strings.HasPrefix(text, "-S") || strings.HasPrefix(text, "--split"))
		c.wraps = c.wraps || interprets || slices.Contains(wrappers, name)
	}
	if len(c.args) > 0 {
		s.commands = append(s.commands, c)
	}
	return interprets
}

// guess takes any word of text that cannot be parsed for a program.
func (s *search) guess(text string) {
	c := command{wraps: true}
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(";&|()<>`'\"", r) }) {
		c.args = append(c.args, argument{text: field})
	}
	s.commands, s.opaque = append(s.commands, c), true
}
