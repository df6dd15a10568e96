package saferead

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"qtag/internal/paths"
)

// gitIsTame reports whether git, run here, would use a repository inside the
// workspace (or none) that has it run no other program. The operator's own git
// settings are trusted; a repository's may have come in an archive or an edit.
func (p Place) gitIsTame(readsWorktree bool) bool {
	for dir := paths.Resolve(p.Dir); ; dir = filepath.Dir(dir) {
		if gitDir := filepath.Join(dir, ".git"); exists(gitDir) {
			return p.Inside(dir) && p.ordinary(gitDir) && configIsTame(gitDir) && (!readsWorktree || !hasSubmodules(gitDir))
		}
		// A bare repository can be committed inside another, config and all.
		if bare := exists(filepath.Join(dir, "HEAD")); bare || dir == filepath.Dir(dir) {
			return !bare
		}
	}
}

var validHead = anyOf(`ref: refs/\S+\n?`, `[0-9a-f]{40,64}\n?`)

// ordinary reports whether a .git keeps its data to itself. git passes over a
// broken one, to whatever repository lies above.
func (p Place) ordinary(gitDir string) bool {
	for _, name := range []string{"objects", "refs"} {
		if info, err := os.Lstat(filepath.Join(gitDir, name)); err != nil || !info.IsDir() {
			return false
		}
	}
	for _, name := range []string{"commondir", "objects/info/alternates", "hooks/" + indexHook} {
		if exists(filepath.Join(gitDir, name)) {
			return false
		}
	}
	head, ok := read(filepath.Join(gitDir, "HEAD"))
	return ok && validHead().Match(head) && p.Inside(gitDir)
}

// indexHook runs when status or diff refreshes the index.
const indexHook = "post-index-change"

var (
	sectionLine = anyOf(`\[([A-Za-z]+)(?: "[^"\\]*")?\]`)
	settingLine = anyOf(`([A-Za-z][A-Za-z0-9-]*)\s*(?:=\s*(.*))?`)
	plainPath   = anyOf(`[\w.][\w./-]*`)
	// tameSetting leaves out core.fsmonitor, core.pager, core.worktree, diff drivers,
	// filters, gpg, includes, and the partial clones that fetch as they read.
	tameSetting = anyOf(
		`core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf|eol|quotepath)`,
		`core\.(longpaths|safecrlf|untrackedcache|sparsecheckout|sparsecheckoutcone)`,
		`remote\.(url|pushurl|fetch|push|tagopt|prune|gh-resolved)`, `extensions\.objectformat`, `(commit|tag)\.gpgsign`,
		`(branch|user|pull|push|fetch|rebase|init|color|advice|gc|alias|credential|http|lfs|submodule)\..*`)
)

func configIsTame(gitDir string) bool {
	config, ok := read(filepath.Join(gitDir, "config"))
	section := ""
	for line := range strings.Lines(string(config)) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		if header := sectionLine().FindStringSubmatch(line); header != nil {
			section = header[1]
			continue
		}
		// A continued line could pass for a section here, and not for git.
		setting := settingLine().FindStringSubmatch(line)
		if setting == nil || strings.HasSuffix(line, `\`) {
			return false
		}
		key, value := strings.ToLower(section+"."+setting[1]), setting[2]
		tameHooks := key == "core.hookspath" && plainPath().MatchString(value) && !strings.Contains(value, "..") &&
			!exists(filepath.Join(filepath.Dir(gitDir), value, indexHook))
		if !tameHooks && !tameSetting().MatchString(key) {
			return false
		}
	}
	return ok
}

// hasSubmodules reports whether status and diff might run git in another
// repository, under that one's settings. It looks for a submodule's file mode
// anywhere in the index, so it may see one too many but never misses one.
func hasSubmodules(gitDir string) bool {
	path := filepath.Join(gitDir, "index")
	if !exists(path) {
		return false
	}
	index, ok := read(path)
	split := bytes.Contains(index, []byte("link\x00\x00")) // the rest of the entries are in another file
	return !ok || split || bytes.Contains(index, []byte{0, 0, 0o160000 >> 8, 0})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// read takes only a regular file, since opening a pipe would hang.
func read(path string) (content []byte, ok bool) {
	const maxBytes = 16 << 20
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxBytes {
		return nil, false
	}
	content, err := os.ReadFile(path)
	return content, err == nil
}
