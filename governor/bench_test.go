package governor_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/governor"
	"qtag/store"
)

// BenchmarkGovernedTurn takes turns that report usage once through 200 rooms,
// 50 at a time. "hook" is what any Record hook costs, however little it does.
func BenchmarkGovernedTurn(b *testing.B) {
	large := ledgerTokens(1e15)
	plans := map[string]governor.BudgetPlan{"one-budget": {Channel: large}, "three-budgets": {Channel: large, Room: large, Member: large}}
	for _, name := range []string{"bare", "hook", "no-budget", "one-budget", "three-budgets"} {
		b.Run(name, func(b *testing.B) {
			h := channeltest.Start(b, func(_ *channeltest.Harness, config *channelbase.Config) {
				if name == "hook" {
					config.Features = []channelbase.Feature{channelbase.Hooks{Record: func(*store.Tx, channelbase.Event) error { return nil }}}
				} else if name != "bare" {
					ledgerFeatures(b, config, ledgerPlan(plans[name]))
				}
			})
			h.Agent.Play(ledgerScript)
			b.SetParallelism(max(1, 50/runtime.GOMAXPROCS(0)))
			rooms := make(chan channelbase.Chat, 200)
			for i := range cap(rooms) {
				chat := channeltest.Group(channelbase.ChatID(fmt.Sprint("room-", i)))
				h.Ask(chat, channelbase.UserID(chat.ID), "use 1000")
				rooms <- chat
			}
			b.ReportAllocs()
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					chat := <-rooms
					h.Ask(chat, channelbase.UserID(chat.ID), "use 1000")
					rooms <- chat
				}
			})
			b.StopTimer()
		})
	}
}

// BenchmarkMillionAuditRows spends about a minute on writing them first.
func BenchmarkMillionAuditRows(b *testing.B) {
	trail := newAuditTrail(b, 1_000_000, 0)
	for name, filter := range map[string]governor.AuditFilter{
		"latest":         {},
		"room":           {Channel: "main", Chat: "room-7"},
		"room-old-page":  {Channel: "main", Chat: "room-7", Before: 300_000},
		"room-rare-kind": {Channel: "main", Chat: "room-7", Kind: "budget"},
		"room-member":    {Channel: "main", Chat: "room-7", Member: "member-7"},
		"room-text":      {Channel: "main", Chat: "room-7", Text: "nowhere"},
		"member":         {Member: "member-7"},
		"common-kind":    {Kind: "tool.called"},
		"rare-kind":      {Kind: "budget"},
		"absent-kind":    {Kind: "pause.set"},
		"quiet-channel":  {Channel: "quiet"},
		"turn":           {Turn: 1000},
		"old-day":        {Since: auditEpoch, Until: auditEpoch.Add(24 * time.Hour)},
		"absent-text":    {Text: "nowhere"},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := trail.Query(b.Context(), filter)
				require.NoError(b, err)
			}
		})
	}
	b.Run("verify", func(b *testing.B) {
		ctx, stop := context.WithCancel(b.Context())
		peak := make(chan uint64)
		go func() {
			var most uint64
			var stats runtime.MemStats
			for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-tick {
				runtime.ReadMemStats(&stats)
				most = max(most, stats.HeapInuse)
			}
			peak <- most
		}()
		for b.Loop() {
			proof, err := trail.Verify(b.Context(), "")
			require.NoError(b, err)
			require.EqualValues(b, 1_000_000, proof.Rows)
		}
		stop()
		b.ReportMetric(float64(<-peak)/(1<<20), "peak-heap-MiB")
	})
}
