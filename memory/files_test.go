package memory_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"qtag/channelbase"
	"qtag/memory"
	"qtag/store"
)

const writerVariable = "QTAG_TEST_MEMORY_WRITER"

func TestMain(m *testing.M) {
	if dir := os.Getenv(writerVariable); dir != "" {
		writeForever(dir)
	}
	os.Exit(m.Run())
}

// writeForever is a child process. It prints each line once that is stored.
func writeForever(dir string) {
	for i := 0; ; i++ {
		line := fmt.Sprintf("- child %d wrote %d\n", os.Getpid(), i)
		err := memory.Files{StateDir: dir}.Update(context.Background(), opsRoom, func(text string) (memory.Edit, error) {
			return memory.Edit{Text: text + line}, nil
		})
		if _, gone := fmt.Print(line); err != nil || gone != nil {
			os.Exit(1)
		}
	}
}

func TestAKilledWriterLeavesAWholeFile(t *testing.T) {
	dir := t.TempDir()
	m, file := offline(t, memory.Config{StateDir: dir})
	base := filler(2000)
	file.write(base)
	for round := range 12 {
		child := exec.CommandContext(t.Context(), os.Args[0])
		child.Env = append(os.Environ(), writerVariable+"="+dir)
		stdout, err := child.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, child.Start())
		var confirmed []string
		for lines := bufio.NewScanner(stdout); len(confirmed) < 3 && lines.Scan(); {
			confirmed = append(confirmed, lines.Text())
		}
		for range round { // a reader never sees part of a write, and each round's kill comes at another moment
			require.True(t, strings.HasPrefix(file.read(), base))
		}
		require.NoError(t, child.Process.Kill())
		require.Error(t, child.Wait())

		require.Len(t, confirmed, 3)
		rest, whole := strings.CutPrefix(file.read(), base)
		require.True(t, whole)
		require.Regexp(t, `^(- child \d+ wrote \d+\n)+$`, rest)
		require.Contains(t, rest, strings.Join(confirmed, "\n"))
		require.True(t, json.Valid([]byte(file.sibling("meta.json").read())))
	}
	_, err := m.Append(t.Context(), opsRoom, alice, "the lock died with its holder")
	require.NoError(t, err)
	left, err := filepath.Glob(file.sibling("*").path)
	require.NoError(t, err)
	assert.Len(t, left, 3, "the text, meta.json and the lock")
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	dir := t.TempDir()
	var replicas [4]*memory.Memory // they share nothing but the files
	var file file
	for i := range replicas {
		replicas[i], file = offline(t, memory.Config{StateDir: dir})
	}
	want := []string{"everyone says this"}
	var writers sync.WaitGroup
	for i := range 100 {
		own := fmt.Sprint("fact ", i)
		want = append(want, own)
		writers.Go(func() {
			for _, fact := range []string{own, "everyone says this"} {
				_, err := replicas[i%len(replicas)].Append(t.Context(), opsRoom, alice, fact)
				assert.NoError(t, err)
			}
		})
	}
	writers.Wait()
	assert.Equal(t, sorted(want), sorted(file.facts()))
}

func TestAFileEditedByHandIsChangedOnlyWhereAsked(t *testing.T) {
	const handWritten = "# Team notes\n\nWe are the platform team, and this paragraph is wrapped at a\ncolumn as editors do.\nShort fact\n\n" +
		"* star\n+ plus\n\t- nested\n•dot\n\n---\n1) numbered\n2、编号\n\n```sh\n# make\n- not a bullet\n```\n-5 degrees is too cold"
	want := []string{
		"Team notes", "We are the platform team, and this paragraph is wrapped at a\ncolumn as editors do.", "Short fact",
		"star", "plus\n\t- nested", "dot", "numbered", "编号", "```sh\n# make\n- not a bullet\n```", "-5 degrees is too cold",
	}
	crlf := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	for name, save := range map[string]func(string) string{
		"plain": strings.Clone, "CRLF": crlf,
		"BOM": func(text string) string { return "\ufeff" + text },
		"UTF-16": func(text string) string {
			saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(text))
			return saved
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, f *fixture) {
				f.file().write(save(handWritten))
				snapshot, err := f.memory.Read(t.Context(), opsRoom)
				require.NoError(t, err)
				assert.Equal(t, want, texts(snapshot.Entries()))

				assert.Contains(t, f.Ask(ops, "alice", "/remember star"), "already remembered, as #4")
				f.Ask(ops, "alice", "/forget 4")
				f.Ask(ops, "alice", "/remember new")
				added := "\n" + `- new <!-- qtag {"by":"Alice","id":"alice","at":"2000-01-01T00:00:00Z"} -->` + "\n"
				assert.Equal(t, save(strings.Replace(handWritten, "* star\n", "", 1)+added), f.file().read())
			})
		})
	}
}

func TestAFileInAnotherEncodingIsNamedAndLeftAlone(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		const gbk = "- fine\n- \xd6\xdc\xb6\xfe\n"
		f.file().write(gbk)
		assert.Contains(t, f.Ask(ops, "alice", "/remember more"), "Line 2 of the memory is not UTF-8")
		assert.Contains(t, f.Ask(ops, "alice", "/memory"), "Line 2 of the memory is not UTF-8")
		assert.Contains(t, f.prompt(ops, "hello"), "fine")
		assert.Equal(t, gbk, f.file().read())
	})
}

func TestReplaceGuardsAgainstAConcurrentChange(t *testing.T) {
	var events []channelbase.Event
	m, file := offline(t, memory.Config{Secrets: []string{appSecret}, Record: func(_ *store.Tx, event channelbase.Event) error {
		events = append(events, event)
		return nil
	}})
	replace := func(text, revision string) (bool, error) {
		return m.Replace(t.Context(), opsRoom, alice, text, revision)
	}
	empty, err := m.Read(t.Context(), opsRoom)
	require.NoError(t, err)
	for _, first := range []bool{true, false} {
		changed, err := replace("- one\n", empty.Revision)
		require.NoError(t, err)
		assert.Equal(t, first, changed)
	}
	_, err = replace("- two\n", empty.Revision)
	requireRefusal(t, memory.ReasonConflict, err)
	_, err = replace("- one\n- "+appSecret, "")
	requireRefusal(t, memory.ReasonCredential, err)
	_, err = replace(filler(50_000), "")
	requireRefusal(t, channelbase.ReasonTooLarge, err)

	_, err = replace("- two\n", "")
	require.NoError(t, err)
	assert.Equal(t, "- one\n", file.sibling("QWEN.previous.md").read())
	require.Len(t, events, 2)
	assert.Equal(t, alice, events[1].Member)
	assert.Equal(t, "1 added, 1 removed", events[1].Detail)

	file.write(filler(50_000))
	_, err = replace("- a small edit to a large memory\n"+filler(50_000), "")
	assert.NoError(t, err)
}

func TestImportKeepsAuthorsAndIsWholeOrNothing(t *testing.T) {
	m, file := offline(t, memory.Config{})
	old := memory.Entry{Text: "from before", By: channelbase.Member{Name: "Bob --> <b>"}, At: time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)}
	_, err := m.Import(t.Context(), opsRoom, alice, []memory.Entry{old, {Text: strings.Repeat("x", memory.MaxWriteBytes)}})
	requireRefusal(t, channelbase.ReasonTooLarge, err)
	added, err := m.Import(t.Context(), opsRoom, alice, []memory.Entry{old, old})
	require.NoError(t, err)
	assert.Equal(t, 1, added)
	assert.Equal(t, []memory.Entry{old}, memory.Snapshot{Text: file.read()}.Entries())
}

func TestBadRoomsAndConfigsAreNamed(t *testing.T) {
	m, _ := offline(t, memory.Config{})
	_, err := m.Append(t.Context(), channelbase.Room{Channel: "../up", Chat: ops}, alice, "fact")
	assert.ErrorContains(t, err, "cannot name a channel")
	_, err = m.Read(t.Context(), channelbase.Room{Channel: "test"})
	assert.ErrorContains(t, err, "chat id")
	_, err = memory.New(t.Context(), memory.Config{})
	assert.ErrorContains(t, err, "Store")
}

// hostStorage is a host's own Storage.
type hostStorage struct {
	mu    sync.Mutex
	texts map[channelbase.ChatID]string
	reads int
}

func (s *hostStorage) Version(_ context.Context, room channelbase.Room) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.texts[room.ID], nil
}

func (s *hostStorage) Read(_ context.Context, room channelbase.Room) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reads++
	return s.texts[room.ID], nil
}

func (s *hostStorage) Update(_ context.Context, room channelbase.Room, edit func(string) (memory.Edit, error)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next, err := edit(s.texts[room.ID])
	if err == nil {
		s.texts[room.ID] = next.Text
	}
	return err
}

func TestAHostsStorageIsReadOnlyWhenItHasChanged(t *testing.T) {
	storage := &hostStorage{texts: map[channelbase.ChatID]string{}}
	inBubble(t, func(t *testing.T, f *fixture) {
		f.prompt(ops, "hello")
		assert.Zero(t, storage.reads)
		f.Ask(ops, "bob", "/remember we deploy on Tuesdays")
		assert.Contains(t, f.prompt(ops, "hello"), "Tuesdays")
		reads := storage.reads
		f.prompt(ops, "hello")
		assert.Equal(t, reads, storage.reads)
		assert.NoFileExists(t, f.file().path)
	}, func(own *memory.Config, _ *channelbase.Config) { own.Storage = storage })
}

func TestIndexesAreEvictedWhenTooLargeOrIdle(t *testing.T) {
	storage := &hostStorage{texts: map[channelbase.ChatID]string{ops.ID: filler(2000), sales.ID: filler(2001)}}
	inBubble(t, func(t *testing.T, f *fixture) {
		readsAfter := func(chats ...channelbase.Chat) int {
			for _, chat := range chats {
				f.prompt(chat, "hello")
			}
			return storage.reads
		}
		assert.Equal(t, 1, readsAfter(ops, ops))
		assert.Equal(t, 3, readsAfter(sales, ops, ops), "only one fits")
		time.Sleep(time.Hour)
		assert.Equal(t, 4, readsAfter(ops))
	}, func(own *memory.Config, _ *channelbase.Config) { own.Storage, own.CacheBytes = storage, 600<<10 })
}
