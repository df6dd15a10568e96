package memory_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"qtag/channelbase"
	"qtag/memory"
	"qtag/store"
)

// dyingReader is killed as a write begins, before the text has changed.
type dyingReader struct {
	memory.Storage
	db *store.DB
}

func (s dyingReader) Update(context.Context, channelbase.Room, func(string) (memory.Edit, error)) error {
	_ = s.db.Close()
	return store.ErrClosed
}

// crashing runs a test whose storage is the one that doom makes, until it restarts.
func crashing(t *testing.T, doom func(memory.Storage, *store.DB) memory.Storage, test func(t *testing.T, f *fixture, restart func())) {
	t.Helper()
	doomed := true
	inBubble(t, func(t *testing.T, f *fixture) {
		test(t, f, func() {
			synctest.Wait()
			f.Crash()
			doomed = false
			f.Start()
			ctx, stop := context.WithTimeout(t.Context(), time.Hour)
			defer stop()
			assert.NoError(t, f.memory.Run(ctx))
		})
	}, func(own *memory.Config, _ *channelbase.Config) {
		if doomed {
			own.Storage = doom(memory.Files{StateDir: own.StateDir}, own.Store)
		}
	})
}

func afterTheWrite(files memory.Storage, db *store.DB) memory.Storage {
	return &dyingStorage{Storage: files, db: db}
}

func beforeTheWrite(files memory.Storage, db *store.DB) memory.Storage { return dyingReader{files, db} }

func TestAnyWriteThatACrashCutShortRaisesItsEventOnce(t *testing.T) {
	for want, write := range map[string]func(*fixture){
		"bob append": func(f *fixture) {
			f.using("remember", "fact", "we deploy on Tuesdays")
			f.Say(ops, "bob", "note that")
		},
		"alice replace": func(f *fixture) {
			_, _ = f.memory.Replace(context.Background(), opsRoom, alice, "we deploy on Tuesdays", "")
		},
	} {
		crashing(t, afterTheWrite, func(t *testing.T, f *fixture, restart func()) {
			write(f)
			restart()
			assert.Equal(t, []string{"we deploy on Tuesdays"}, f.file().facts())
			assert.Equal(t, []string{want}, f.changes())
		})
	}
}

func TestACompactionThatACrashCutShortIsFinished(t *testing.T) {
	for name, doom := range map[string]func(memory.Storage, *store.DB) memory.Storage{"before": beforeTheWrite, "after": afterTheWrite} {
		t.Run(name, func(t *testing.T) {
			crashing(t, doom, func(t *testing.T, f *fixture, restart func()) {
				f.file().write("- we deploy on Tuesdays\n- we deploy at noon\n")
				f.Agent.Play(slowly(`[{"notes": [1, 2], "into": "we deploy Tuesday noon"}]`))
				f.Ask(ops, "alice", "/memory compact")
				time.Sleep(time.Minute)
				restart()
				assert.Contains(t, f.Next(ops), "The memory is compacted")
				assert.Equal(t, []string{"we deploy Tuesday noon"}, f.file().facts())
				assert.Equal(t, []string{"alice compact"}, f.changes())
			})
		})
	}
}
