package channelbase

import (
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"qtag/internal/paths"
)

const roomPlaceholder = "{room}"

// folders knows where each room's things are, and what the agent must not touch.
type folders struct {
	state string
	// private holds each path both as given and with its links resolved.
	private []string
}

func newFolders(state string, private []string) (f folders, err error) {
	if f.state, err = filepath.Abs(state); err != nil {
		return f, err
	}
	// /proc would show qtag's own environment, credentials included.
	for _, path := range append([]string{state, "/proc"}, private...) {
		if path, err = filepath.Abs(path); err != nil {
			return f, err
		}
		f.private = append(f.private, path, paths.Resolve(path))
	}
	return f, nil
}

func (f folders) own(room Room, name string) string {
	return filepath.Join(f.state, "rooms", room.Channel, room.Slug(), name)
}

func (f folders) files(room Room) string { return f.own(room, "files") }

func (f folders) outgoing(room Room, post string) string {
	return filepath.Join(f.own(room, "outgoing"), post)
}

func (f folders) workspace(room Room, cwd string) string {
	switch {
	case cwd == "":
		return f.own(room, "workspace")
	case perRoom(cwd):
		return filepath.Clean(strings.ReplaceAll(cwd, roomPlaceholder, room.Slug()))
	}
	return filepath.Clean(cwd)
}

func perRoom(cwd string) bool { return cwd == "" || strings.Contains(cwd, roomPlaceholder) }

// prepareWorkspace makes a room's own workspace, or checks a shared one.
func (f folders) prepareWorkspace(room Room, cwd string) error {
	if err := f.checkWorkspace(cwd); err != nil || !perRoom(cwd) {
		return err
	}
	return os.MkdirAll(f.workspace(room, cwd), 0o700)
}

// CheckWorkspace says why [New] would refuse a cwd, given [Config.StateDir] and
// [Config.PrivatePaths].
func CheckWorkspace(cwd, stateDir string, privatePaths []string) error {
	f, err := newFolders(stateDir, privatePaths)
	if err != nil {
		return err
	}
	return f.checkWorkspace(cwd)
}

// checkWorkspace refuses a cwd that would hand the agent something private.
func (f folders) checkWorkspace(cwd string) error {
	if cwd == "" {
		return nil
	}
	if !filepath.IsAbs(cwd) {
		return fmt.Errorf("%q is not an absolute path", cwd)
	}
	resolved := paths.Resolve(cwd)
	for _, private := range f.private {
		if paths.Within(resolved, private) {
			return fmt.Errorf("the workspace %s contains %s, which the agent must not read; move one of them", cwd, private)
		}
	}
	for _, stored := range []string{"rooms", "memory"} {
		if paths.Within(paths.Resolve(filepath.Join(f.state, stored)), resolved) {
			return fmt.Errorf("the workspace %s is inside the state's %s folder", cwd, stored)
		}
	}
	if perRoom(cwd) {
		return nil
	}
	info, err := os.Stat(cwd)
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is not a folder", cwd)
	}
	return err
}

// Reach is where a path lies, from the point of view of a turn.
type Reach int

// The reaches, from the safest.
const (
	// ReachInside is the room's workspace, or its attachments.
	ReachInside Reach = iota
	// ReachOutside is anywhere else that is not private.
	ReachOutside
	// ReachPrivate is qtag's state, another room's folders, one of
	// [Config.PrivatePaths], or a folder that contains any of them.
	ReachPrivate
)

// Reach places a path, which may be relative to the workspace. Agents differ in
// whether they follow a link before or after "..", so the worse reading counts.
func (t *RunningTurn) Reach(path string) Reach {
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		home, _ := os.UserHomeDir()
		path = home + rest
	}
	if !filepath.IsAbs(path) {
		path = t.workspace + string(filepath.Separator) + path
	}
	clean := filepath.Clean(path)
	if paths.Within("/proc", clean) { // its links lead elsewhere for the agent than for qtag
		return ReachPrivate
	}
	return max(t.reach(paths.Resolve(path)), t.reach(paths.Resolve(clean)))
}

func (t *RunningTurn) reach(resolved string) Reach {
	f := t.env.terms().folders
	if paths.Within(paths.Resolve(t.workspace), resolved) || paths.Within(paths.Resolve(f.files(t.Room)), resolved) {
		return ReachInside
	}
	for _, private := range f.private {
		if paths.Within(private, resolved) || paths.Within(resolved, private) {
			return ReachPrivate
		}
	}
	for _, chat := range []Chat{t.Room.Chat, {Kind: ChatGroup}, {}} {
		if reachesRoomsOf(t.env.settings(chat).Cwd, resolved) {
			return ReachPrivate
		}
	}
	return ReachOutside
}

// reachesRoomsOf reports whether a path is in, or above, the workspaces that a
// cwd with a placeholder stands for.
func reachesRoomsOf(cwd, resolved string) bool {
	before, _, found := strings.Cut(cwd, roomPlaceholder)
	if !found {
		return false
	}
	parent, stem := filepath.Split(before)
	parent = paths.Resolve(parent)
	if paths.Within(resolved, parent) {
		return true
	}
	slug, found := strings.CutPrefix(resolved, strings.TrimSuffix(filepath.Join(parent, stem+"*"), "*"))
	if !found || len(slug) < slugLength {
		return false
	}
	_, err := hex.DecodeString(slug[:slugLength])
	return err == nil
}
