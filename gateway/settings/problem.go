package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"qtag/scheduler/workdays"
)

// Problem is something wrong with one setting, or worth a warning.
type Problem struct {
	// Line is zero for settings that did not come from a file.
	Line    int    `json:"line,omitempty"`
	Field   Path   `json:"field,omitempty"`
	Message string `json:"message"`
}

// Error lists all that is wrong with a file, from the top.
type Error struct {
	File     string
	Problems []Problem
}

func (e *Error) Error() string {
	const shown = 50
	var lines []string
	for _, problem := range e.Problems[:min(len(e.Problems), shown)] {
		parts := []string{e.File, string(problem.Field), problem.Message}
		if problem.Line > 0 {
			parts[0] += ": line " + strconv.Itoa(problem.Line)
		}
		lines = append(lines, strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": "))
	}
	if more := len(e.Problems) - shown; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(lines, "\n")
}

// Path names a setting, as in channels.eng.groups."*".admins[0].
type Path string

// Key returns the path of a key, or of keys within keys, under p.
func (p Path) Key(keys ...string) Path {
	for _, key := range keys {
		plain := key != "" && !strings.ContainsFunc(key, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
		})
		if !plain || len(key) > maxQuoted {
			key = quote(key)
		}
		if p != "" {
			p += "."
		}
		p += Path(key)
	}
	return p
}

// Index returns the path of an item in the list at p.
func (p Path) Index(i int) Path { return p + Path("["+strconv.Itoa(i)+"]") }

const maxQuoted = 200

func quote(text string) string { return fmt.Sprintf("%.*q", maxQuoted, text) }

// origin is what a File remembers of the text that it came from.
type origin struct {
	name, path string
	environ    []string
	lines      map[Path]int
	variables  map[string]string
	calendars  map[string]*workdays.Calendar
	warnings   []Problem
	secrets    []string
	// literal says that a credential is written in the file itself.
	literal bool
	// databaseVariable is the variable that is all of "store.url", if one is.
	databaseVariable string
}

func newOrigin(name string) *origin {
	return &origin{name: name, lines: map[Path]int{}, variables: map[string]string{}, calendars: map[string]*workdays.Calendar{}}
}

// line is that of a field or, if the file leaves it out, of what would hold it.
func (o *origin) line(field Path) int {
	for field != "" {
		if line, ok := o.lines[field]; ok {
			return line
		}
		field = field[:max(0, strings.LastIndexAny(string(field), ".["))]
	}
	return 0
}

func (o *origin) err(problems []Problem) error {
	if len(problems) == 0 {
		return nil
	}
	for i, problem := range problems {
		problems[i].Line = cmp.Or(problem.Line, o.line(problem.Field))
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return a.Line - b.Line })
	return &Error{File: o.name, Problems: problems}
}

// Reject returns an [*Error] for problems that only show when the settings are
// put to use, each given its line. With no problem it returns nil.
func (f *File) Reject(problems ...Problem) error { return f.origin.err(slices.Clone(problems)) }

// Warnings name the channels and keys that were ignored.
func (f *File) Warnings() []Problem { return f.origin.warnings }

// Secrets are the credentials in the settings, for masking.
func (f *File) Secrets() []string { return f.origin.secrets }

// PrivatePaths holds the file's own path if a credential is written in it.
func (f *File) PrivatePaths() []string {
	if !f.origin.literal || f.origin.path == "" {
		return nil
	}
	return []string{f.origin.path}
}

// Getenv returns a variable of the environment, or else of the file's "env".
func (f *File) Getenv(name string) string { return f.origin.variables[name] }

// Environ lists all that [File.Getenv] knows, in the form of [os.Environ].
func (f *File) Environ() []string {
	environ := make([]string, 0, len(f.origin.variables))
	for name, value := range f.origin.variables {
		environ = append(environ, name+"="+value)
	}
	slices.Sort(environ)
	return environ
}
