package relay

import (
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
)

var (
	pathArgument = regexp.MustCompile(`(?i)(paths?|files?|file_?names?|dirs?|directory|directories|folders?|cwd)$`)
	escaped      = regexp.MustCompile(`\\([^\w])`)
	literal      = regexp.MustCompile(`\\(.)|\[([^!^\]])\]`) // ways to write one plain character in a pattern
)

// anywhere stands for a pattern whose reach cannot be told.
const anywhere = string(filepath.Separator)

// argumentPaths finds the files and folders in a call's arguments.
func argumentPaths(call channelbase.ToolCall, arguments gjson.Result) []string {
	var paths, patterns []string
	searches := call.Kind == channelbase.ToolSearch || call.Kind == channelbase.ToolRead
	// To grep, a pattern is the text to look for.
	greps := strings.Contains(strings.ToLower(call.Name), "grep") || call.Name == "search_file_content" ||
		call.Name == "" && strings.HasPrefix(strings.ToLower(call.Title), "grep")
	arguments.ForEach(func(key, value gjson.Result) bool {
		for _, item := range value.Array() {
			switch name := key.Str; {
			case item.Str == "":
			case pathArgument.MatchString(name),
				call.Kind == channelbase.ToolMove && (name == "source" || name == "destination" || name == "from" || name == "to"):
				paths = append(paths, item.Str)
			case strings.HasPrefix(item.Str, "file://") && (name == "url" || name == "uri"):
				if address, err := url.Parse(item.Str); err == nil {
					paths = append(paths, address.Path)
				}
			case searches && (name == "glob" || name == "include" || name == "pattern" && !greps):
				patterns = append(patterns, item.Str)
			}
		}
		return true
	})
	if len(paths) == 0 && (len(patterns) > 0 || greps && arguments.Exists()) {
		paths = []string{"."}
	}
	return append(paths, reach(patterns, paths)...)
}

// reach returns the folders that patterns look in, starting from any of bases.
func reach(patterns, bases []string) []string {
	var paths []string
	for _, pattern := range patterns {
		for _, folder := range patternFolders(pattern) {
			if filepath.IsAbs(folder) || strings.HasPrefix(folder, "/") || strings.HasPrefix(folder, "~") || folder == anywhere {
				paths = append(paths, folder)
				continue
			}
			for _, base := range bases {
				paths = append(paths, under(base, folder))
			}
		}
	}
	return paths
}

// under joins paths without cleaning them: "link/.." is not "." on disk.
func under(base, path string) string {
	switch {
	case path == "":
		return base
	case base == ".":
		return path
	}
	return strings.TrimSuffix(base, "/") + "/" + path
}

// patternFolders returns, for each alternative of a glob, the fixed path that
// everything it matches lies under.
func patternFolders(pattern string) []string {
	const maxPattern, maxAlternatives = 4096, 256
	var folders []string
	for todo := []string{pattern}; len(todo) > 0; {
		next := todo[0]
		todo = todo[1:]
		if len(next) > maxPattern || len(todo)+len(folders) > maxAlternatives {
			return []string{anywhere}
		}
		if alternatives := expandBraces(next); alternatives != nil {
			todo = append(todo, alternatives...)
			continue
		}
		next = literal.ReplaceAllString(next, "$1$2")
		wild := strings.IndexAny(next, "*?[{(")
		if wild < 0 {
			folders = append(folders, next)
			continue
		}
		fixed := strings.LastIndexByte(next[:wild], '/') + 1
		if strings.Contains(next[fixed:], "..") {
			return []string{anywhere}
		}
		folders = append(folders, next[:fixed])
	}
	return folders
}

// expandBraces spells out one innermost {a,b}. It returns nil if there is none.
func expandBraces(pattern string) []string {
	open := -1
	for i := range len(pattern) {
		switch {
		case pattern[i] == '{':
			open = i
		case pattern[i] == '}' && open >= 0:
			alternatives := strings.Split(pattern[open+1:i], ",")
			for n, alternative := range alternatives {
				alternatives[n] = pattern[:open] + alternative + pattern[i+1:]
			}
			return alternatives
		}
	}
	return nil
}

// spellings adds what agents make of a path before they open it (they trim it,
// undo shell escapes and expand "~"), and drops repeats.
func spellings(paths []string, home string) []string {
	var all []string
	seen := map[string]bool{"": true}
	for _, path := range paths {
		tidy := strings.TrimSpace(path)
		if filepath.Separator == '/' {
			tidy = escaped.ReplaceAllString(tidy, "$1")
		}
		for _, spelling := range []string{path, tidy} {
			for _, prefix := range []string{"~", "%userprofile%"} {
				if len(spelling) < len(prefix) || !strings.EqualFold(spelling[:len(prefix)], prefix) {
					continue
				}
				if rest := spelling[len(prefix):]; rest == "" || rest[0] == '/' || rest[0] == '\\' {
					spelling = home + anywhere + strings.TrimLeft(rest, `/\`)
				}
			}
			if !seen[spelling] {
				seen[spelling], all = true, append(all, spelling)
			}
		}
	}
	return all
}
