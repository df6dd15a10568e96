// Package paths answers where a path really leads.
package paths

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// Resolve follows the links in an absolute path, as the system would on opening
// or creating it. The path need not exist: a dangling link is followed too, and
// what is missing is kept as written.
func Resolve(path string) string {
	const maxLinks, maxLength = 40, 4096 // past these the system opens nothing
	if len(path) > maxLength {
		return filepath.Clean(path)
	}
	return resolve(path, new(maxLinks))
}

// resolve draws on one count of links, which bounds the work on those that fan out.
func resolve(path string, links *int) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	// Split, unlike Dir, leaves ".." for the links before it to decide.
	parent, name := filepath.Split(strings.TrimRightFunc(path, func(r rune) bool { return r == '/' || r == filepath.Separator }))
	if parent == "" || name == "" {
		return filepath.Clean(path)
	}
	parent = resolve(parent, links)
	path = filepath.Join(parent, name)
	target, err := os.Readlink(path)
	if err != nil || *links == 0 {
		return path
	}
	if !filepath.IsAbs(target) {
		target = parent + string(filepath.Separator) + target
	}
	*links--
	return resolve(target, links)
}

// Within reports whether path is dir or lies under it. Both are clean and absolute.
func Within(dir, path string) bool {
	if runtime.GOOS == "darwin" { // its file systems ignore case; Rel knows that only of Windows
		dir, path = strings.ToLower(dir), strings.ToLower(path)
	}
	relative, err := filepath.Rel(dir, path)
	return err == nil && relative != ".." && !strings.HasPrefix(relative, ".."+string(filepath.Separator))
}
