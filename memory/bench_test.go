package memory_test

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/memory"
	"qtag/store"
)

// fullEntries of the corpus come to just under MaxBytes.
const fullEntries = 118_000

func BenchmarkRecall(b *testing.B) {
	for _, size := range []int{10_000, fullEntries} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			m, file := offline(b, memory.Config{})
			text, questions := corpus(b, size)
			file.write(text)
			search := func(i int) {
				_, err := m.Search(b.Context(), opsRoom, questions[i%len(questions)].text, 5)
				require.NoError(b, err)
			}
			search(0)
			search(0)
			for i := 0; b.Loop(); i++ {
				search(i)
			}
		})
	}
}

// BenchmarkLoad is the first search after a change.
func BenchmarkLoad(b *testing.B) {
	for _, size := range []int{10_000, fullEntries} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			m, file := offline(b, memory.Config{})
			text, _ := corpus(b, size)
			for i := 0; b.Loop(); i++ {
				b.StopTimer()
				file.write(fmt.Sprintln(text, i))
				b.StartTimer()
				_, err := m.Search(b.Context(), opsRoom, "backup", 5)
				require.NoError(b, err)
			}
			b.ReportMetric(float64(len(text))/(1<<20), "MiB")
		})
	}
}

// BenchmarkTurn is a whole turn in a live session, on SQLite.
func BenchmarkTurn(b *testing.B) {
	never := distillEvery(1 << 30)
	quiet := func(_ *memory.Config, config *channelbase.Config) { config.Logger = slog.New(slog.DiscardHandler) }
	_, questions := corpus(b, 0)
	turns := func(b *testing.B, h *channeltest.Harness) {
		h.Ask(ops, "bob", "hello")
		h.Ask(ops, "bob", "hello")
		for i := 0; b.Loop(); i++ {
			h.Ask(ops, "bob", questions[i%len(questions)].text)
		}
	}
	b.Run("without the feature", func(b *testing.B) {
		h := channeltest.Start(b, func(_ *channeltest.Harness, config *channelbase.Config) {
			config.Features = []channelbase.Feature{channelbase.Hooks{Record: func(*store.Tx, channelbase.Event) error { return nil }}}
		})
		h.Agent.Play(answer("ok"))
		turns(b, h)
	})
	b.Run("empty", func(b *testing.B) { turns(b, start(b, never, quiet).Harness) })
	b.Run("full", func(b *testing.B) {
		f := start(b, never, quiet)
		text, _ := corpus(b, fullEntries)
		f.file().write(text)
		turns(b, f.Harness)
	})
}

func BenchmarkAppend(b *testing.B) {
	m, file := offline(b, memory.Config{})
	text, _ := corpus(b, 2000)
	file.write(text)
	for i := 0; b.Loop(); i++ {
		_, err := m.Append(b.Context(), opsRoom, alice, fmt.Sprint("fact ", i))
		require.NoError(b, err)
	}
}
