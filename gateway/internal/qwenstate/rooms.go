package qwenstate

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
	"qtag/internal/paths"
	"qtag/memory"
)

func hash(text string, digits int) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:digits]
}

// slug works on UTF-16 units, as JavaScript does.
func slug(text string, length int) string {
	units := utf16.Encode([]rune(text))
	plain := bytes.Repeat([]byte("_"), min(len(units), length))
	for i := range plain {
		if u := units[i]; 'a' <= u|0x20 && u|0x20 <= 'z' || '0' <= u && u <= '9' || u == '.' || u == '-' {
			plain[i] = byte(u)
		}
	}
	return string(plain)
}

// Pairings is one of the files that say who is admitted to a channel.
type Pairings struct {
	Path, Channel string
	Kind          channelbase.PairingKind
	IDs           []string
	// Waiting counts the codes that nobody had approved.
	Waiting int
	// scope stands for the workspace that the approvals were given in. Older files have none.
	scope string
}

// Pairings reads every such file.
func (s *State) Pairings() (all []Pairings) {
	for _, kind := range []struct {
		suffix string
		kind   channelbase.PairingKind
	}{{"-allowlist.json", channelbase.PairUser}, {"-groups.json", channelbase.PairGroup}, {"-pairing.json", ""}} {
		for _, name := range s.glob("*"+kind.suffix, "*/*"+kind.suffix) {
			channel, err := url.PathUnescape(strings.TrimSuffix(path.Base(name), kind.suffix))
			if !s.note(name, err) || name == "dingtalk-groups.json" && gjson.GetBytes(s.read(name), "0").IsObject() { // qtag's export
				continue
			}
			p := Pairings{Path: filepath.Join(s.dir, name), Channel: channel, Kind: kind.kind, scope: path.Dir(name)}
			if p.Kind == "" {
				p.Waiting = len(decode[[]struct{}](s, name))
			} else {
				p.IDs = decode[[]string](s, name)
			}
			all = append(all, p)
		}
	}
	return all
}

// InForce reports whether Qwen Code would honour the file in a workspace. It keeps
// approvals apart by workspace, and reads the older files only until it has moved them.
func (s *State) InForce(p Pairings, workspace string) bool {
	resolved := paths.Resolve(workspace)
	scope := slug(filepath.Base(resolved), 32) + "-" + hash(resolved, 12)
	if p.scope != "." {
		return p.scope == scope
	}
	return !slices.ContainsFunc(s.glob(scope+"/*"), func(name string) bool {
		moved, _ := url.PathUnescape(path.Base(name))
		return moved == p.Channel+".migrated" || path.Base(name) == filepath.Base(p.Path)
	})
}

// Sightings lists every chat that the jobs, the routes, the groups' histories and
// the daemon's contacts name.
func (s *State) Sightings() (seen []Target) {
	for _, job := range s.Jobs {
		seen = append(seen, job.Target)
	}
	for _, route := range s.Routes {
		seen = append(seen, route.Target)
	}
	group := func(channel, chat, thread gjson.Result) {
		seen = append(seen, Target{Channel: channel.Str, Chat: channelbase.ChatID(chat.Str), Thread: channelbase.ThreadID(thread.Str), IsGroup: new(true)})
	}
	for _, name := range s.glob("*-group-history.jsonl") {
		for line := range bytes.Lines(s.read(name)) {
			key := gjson.Parse(gjson.GetBytes(line, "key").Str)
			group(key.Get("0"), key.Get("1"), key.Get("2"))
		}
	}
	for _, name := range s.glob("daemon/*/observed-contacts.json") {
		for _, contact := range gjson.GetBytes(s.read(name), "observations").Array() {
			group(contact.Get("channelName"), contact.Get("group.id"), contact.Get("topic.id"))
		}
	}
	return slices.DeleteFunc(seen, func(t Target) bool { return t.Chat == "" })
}

// MemoryFolders lists the folders that hold a memory. Their names are hashes, so
// only [MemoryFolder] can tell whose each is.
func (s *State) MemoryFolders() (folders []string) {
	for _, name := range s.glob("memory/*/*/CHANNEL.json", "memory/*/*/CHANNEL.md") {
		folders = append(folders, path.Dir(name))
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// MemoryFolder returns the name that a chat's or a thread's folder has.
func MemoryFolder(channel string, chat channelbase.ChatID, thread channelbase.ThreadID) string {
	return path.Join("memory", cmp.Or(slug(channel, 20), "_")+"-"+hash(channel, 16), hash(string(chat)+"\x00"+string(thread), 32))
}

// Memory reads a folder's entries. The older file of lines counts only if it is alone.
func (s *State) Memory(folder string) (entries []memory.Entry) {
	name := path.Join(folder, "CHANNEL.json")
	if len(s.glob(name)) == 0 {
		for line := range strings.Lines(string(s.read(path.Join(folder, "CHANNEL.md")))) {
			if line = strings.TrimSpace(line); line != "" {
				entries = append(entries, memory.Entry{Text: line})
			}
		}
		return entries
	}
	type entry struct{ Text, CreatedAt, CreatedBy string }
	file := decode[struct {
		Version int
		Entries []entry
	}](s, name)
	if file.Version > 1 {
		s.note(name, fmt.Errorf("its version is %d, and qtag knows 1", file.Version))
		return nil
	}
	for _, e := range file.Entries {
		at, _ := time.Parse(time.RFC3339, e.CreatedAt) // A fact is worth having without its date.
		entries = append(entries, memory.Entry{Text: e.Text, By: channelbase.Member{ID: channelbase.UserID(e.CreatedBy)}, At: at})
	}
	return entries
}
