package gateway

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"qtag/gateway/settings"
	"qtag/internal/atomicfile"
	"qtag/internal/paths"
)

// runtimeVariable moves Qwen Code's transcripts, whatever its settings say, and
// leaves its login and settings where they are.
const runtimeVariable = "QWEN_RUNTIME_DIR"

// sharedTranscripts is where replicas keep a channel's transcripts: under the
// state folder, unless the operator has chosen a place.
func sharedTranscripts(file *settings.File, c settings.Channel, stateDir string) string {
	chosen := cmp.Or(c.Agent.Env[runtimeVariable], file.Agent.Env[runtimeVariable], file.Getenv(runtimeVariable))
	if dir, err := settings.AbsolutePath(chosen, cmp.Or(file.Getenv("HOME"), file.Getenv("USERPROFILE"))); chosen != "" && err == nil {
		return dir
	}
	return filepath.Join(stateDir, "transcripts")
}

// sharedDirs are the folders that a room's next owner needs.
func sharedDirs(file *settings.File, stateDir string) []string {
	dirs := []string{stateDir}
	for _, name := range file.Channels.Names() {
		if dir := sharedTranscripts(file, file.Channels[name], stateDir); !paths.Within(stateDir, dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// copyTranscripts copies what Qwen Code has kept of some sessions, and of no
// others, from one of its folders to another. It returns the number of files.
func copyTranscripts(to, from string, sessions map[string]bool) (copied int, err error) {
	names, _ := fs.Glob(os.DirFS(from), "projects/*/chats/*.jsonl") // fails only for a bad pattern
	for _, name := range names {
		if session, _, _ := strings.Cut(filepath.Base(name), "."); sessions[session] {
			if err := copyPrivate(filepath.Join(to, name), filepath.Join(from, name)); err != nil {
				return copied, err
			}
			copied++
		}
	}
	return copied, nil
}

func copyPrivate(to, from string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(to, func(w io.Writer) error {
		_, err := io.Copy(w, source)
		return err
	})
}
