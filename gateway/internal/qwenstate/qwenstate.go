// Package qwenstate reads what Qwen Code's channel gateway keeps under its home:
// jobs, routes, pairings and memory, both of "qwen channel start" and of the
// daemon. It changes nothing.
package qwenstate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"qtag/channelbase"
)

const maxFile = 64 << 20

// Target is where a job posts, or where a session's first message came from.
type Target struct {
	Channel string               `json:"channelName"`
	Sender  channelbase.UserID   `json:"senderId"`
	Chat    channelbase.ChatID   `json:"chatId"`
	Thread  channelbase.ThreadID `json:"threadId,omitempty"`
	// IsGroup is missing from older files.
	IsGroup *bool `json:"isGroup,omitempty"`
}

// NoSender is the sender of a target that belongs to no member.
const NoSender channelbase.UserID = "__cron__"

// Job is an entry of cron.json, which Qwen Code calls a loop.
type Job struct {
	ID        string `json:"id"`
	Channel   string `json:"channelName"`
	Target    Target `json:"target"`
	Cwd       string `json:"cwd"`
	Cron      string `json:"cron"`
	Prompt    string `json:"prompt"`
	Label     string `json:"label,omitempty"`
	Recurring bool   `json:"recurring"`
	Enabled   bool   `json:"enabled"`
	CreatedBy string `json:"createdBy"`
	Runs      int    `json:"runCount"`
	// Zone and Workdays are only in a file that qtag exported.
	Zone     string `json:"timezone,omitempty"`
	Workdays bool   `json:"workdays,omitempty"`
}

// Route is an entry of sessions.json.
type Route struct {
	Key     string `json:"-"`
	Session string `json:"sessionId"`
	Target  Target `json:"target"`
	Cwd     string `json:"cwd"`
}

// Fault is a file, or an entry of one, that could not be read.
type Fault struct {
	Path string
	Err  error
}

// State is the "channels" folder of a Qwen Code home.
type State struct {
	Jobs   []Job
	Routes []Route
	// Faults grows as the methods read more.
	Faults []Fault
	dir    string
}

// Read reads the jobs and the routes. A damaged file or entry is a fault, and stops nothing else.
func Read(home string) (*State, error) {
	s := &State{dir: filepath.Join(home, "channels")}
	if _, err := os.ReadDir(s.dir); err != nil {
		return nil, fmt.Errorf("%s is not the home of a Qwen Code that has run channels: %w", home, err)
	}
	for _, name := range s.glob("cron.json", "daemon/*/cron.json") {
		for i, entry := range decode[[]json.RawMessage](s, name) {
			var job Job
			if s.note(fmt.Sprintf("%s, entry %d", name, i+1), json.Unmarshal(entry, &job)) {
				s.Jobs = append(s.Jobs, job)
			}
		}
	}
	for _, name := range s.glob("sessions.json", "daemon/*/routes.json") {
		entries := decode[map[string]json.RawMessage](s, name)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			route := Route{Key: key}
			if s.note(name+", "+key, json.Unmarshal(entries[key], &route)) {
				s.Routes = append(s.Routes, route)
			}
		}
	}
	return s, nil
}

func (s *State) glob(patterns ...string) (names []string) {
	for _, pattern := range patterns {
		found, _ := fs.Glob(os.DirFS(s.dir), pattern) // fails only for a bad pattern
		names = append(names, found...)
	}
	return names
}

// note keeps a fault, and reports whether there was none.
func (s *State) note(name string, err error) bool {
	if err != nil {
		s.Faults = append(s.Faults, Fault{filepath.Join(s.dir, name), err})
	}
	return err == nil
}

// read returns nil for a file that is missing or at fault.
func (s *State) read(name string) []byte {
	path := filepath.Join(s.dir, name)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var data []byte
	if err == nil && (info.Size() > maxFile || !info.Mode().IsRegular()) {
		err = errors.New("it is not a plain file of at most 64 MiB")
	} else if err == nil {
		data, err = os.ReadFile(path)
	}
	s.note(name, err)
	return bytes.TrimPrefix(data, []byte("\ufeff"))
}

func decode[T any](s *State, name string) (value T) {
	var whole T
	if data := s.read(name); len(bytes.TrimSpace(data)) == 0 || !s.note(name, json.Unmarshal(data, &whole)) {
		return value
	}
	return whole
}
