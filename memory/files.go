package memory

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/jonboulle/clockwork"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"qtag/channelbase"
	"qtag/internal/atomicfile"
)

const (
	textFile, previousFile, metaFile, lockFile = "QWEN.md", "QWEN.previous.md", "meta.json", ".lock"

	lockPatience = 30 * time.Second
	// maxReadBytes lets a file that was filled past the limit by hand be compacted.
	maxReadBytes = 2 * MaxBytes
)

// Files is the built-in [Storage]: memory/<channel>/<room's slug>/QWEN.md under
// the state folder, beside meta.json and QWEN.previous.md. Any number of
// processes may share it.
type Files struct {
	// StateDir must be the channels' own, which the agent's file tools are denied.
	StateDir string
	// Clock dates meta.json. It defaults to the real one.
	Clock clockwork.Clock
}

// Path returns the name of a room's file, which need not exist.
func (f Files) Path(room channelbase.Room) string {
	return filepath.Join(f.StateDir, "memory", room.Channel, room.Slug(), textFile)
}

// Version implements [Storage], by the file's size and time.
func (f Files) Version(_ context.Context, room channelbase.Room) (string, error) {
	// On a network volume only opening a file makes sure that what is known of it is current.
	file, err := os.Open(f.Path(room))
	if err != nil {
		return "", unlessMissing(err)
	}
	info, err := file.Stat()
	if err := errors.Join(err, file.Close()); err != nil {
		return "", err
	}
	// A second write within one tick of the file system's clock could leave both as they are.
	tick, changed := 20*time.Millisecond, info.ModTime()
	if changed.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	if now := time.Now(); now.Sub(changed).Abs() < tick {
		return fmt.Sprint(info.Size(), "~", changed.UnixNano(), "~", now.UnixNano()), nil
	}
	return fmt.Sprint(info.Size(), "@", changed.UnixNano()), nil
}

// Read implements [Storage].
func (f Files) Read(_ context.Context, room channelbase.Room) (string, error) {
	_, text, err := readText(f.Path(room))
	return text, err
}

// Update implements [Storage].
func (f Files) Update(ctx context.Context, room channelbase.Room, edit func(text string) (Edit, error)) error {
	path := f.Path(room)
	dir := filepath.Dir(path)
	if _, err := os.Stat(dir); err != nil {
		if first, err := edit(""); err != nil || first.Text == "" {
			return err
		}
		if err := makeRoomDir(dir); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	lock := flock.New(filepath.Join(dir, lockFile))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer lock.Close()

	saved, text, err := readText(path)
	if err != nil {
		return err
	}
	next, err := edit(text)
	if err != nil || next.Text == text {
		return err
	}
	data, err := encodingOf(saved).NewEncoder().Bytes([]byte(next.Text))
	if err != nil {
		return err
	}
	atomicfile.Sweep(dir)
	if next.KeepPrevious && text != "" {
		if err := atomicfile.Rewrite(filepath.Join(dir, previousFile), saved); err != nil {
			return err
		}
	}
	// The text goes last, so that an error means that it has not changed.
	if err := f.writeMeta(filepath.Join(dir, metaFile), room); err != nil {
		return err
	}
	return atomicfile.Rewrite(path, data)
}

func makeRoomDir(dir string) error {
	channel := filepath.Dir(dir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root := filepath.Dir(channel)
	return errors.Join(atomicfile.SyncDir(channel), atomicfile.SyncDir(root), atomicfile.SyncDir(filepath.Dir(root)))
}

func readText(path string) (saved []byte, text string, err error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxReadBytes {
		return nil, "", fmt.Errorf("%s has %d MiB, and a memory is at most %d", path, info.Size()>>20, MaxBytes>>20)
	}
	if saved, err = os.ReadFile(path); err != nil {
		return nil, "", unlessMissing(err)
	}
	if encodingOf(saved) == encoding.Nop { // which would copy it once more
		return saved, string(saved), nil
	}
	decoded, err := encodingOf(saved).NewDecoder().Bytes(saved)
	return saved, string(decoded), err
}

// encodingOf keeps a file that was saved as UTF-16 that way.
func encodingOf(saved []byte) encoding.Encoding {
	switch string(saved[:min(len(saved), 2)]) {
	case "\xff\xfe":
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case "\xfe\xff":
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return encoding.Nop
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// meta tells people which room a folder belongs to. qtag never relies on it.
type meta struct {
	ChannelName string             `json:"channelName"`
	ChatID      channelbase.ChatID `json:"chatId"`
	DisplayName string             `json:"displayName"`
	CreatedAt   time.Time          `json:"createdAt"`
	LastWriteAt time.Time          `json:"lastWriteAt"`
}

func (f Files) writeMeta(path string, room channelbase.Room) error {
	var old meta
	if data, err := os.ReadFile(path); err == nil {
		_ = json.Unmarshal(data, &old) // a damaged one is written afresh
	}
	now := cmp.Or(f.Clock, clockwork.NewRealClock()).Now().UTC().Truncate(time.Millisecond)
	data, err := json.MarshalIndent(meta{room.Channel, room.ID, cmp.Or(room.Title, old.DisplayName), cmp.Or(old.CreatedAt, now), now}, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Rewrite(path, append(data, '\n'))
}
