package channelbase_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
)

// BenchmarkTurn takes a message to its delivered answer, every commit synced,
// between a platform and an agent that cost nothing.
func BenchmarkTurn(b *testing.B) {
	for _, c := range []struct{ rooms, bytes int }{{1, 100}, {200, 100}, {2000, 100}, {1, channelbase.MaxTextBytes}} {
		b.Run(fmt.Sprintf("rooms=%d/bytes=%d", c.rooms, c.bytes), func(b *testing.B) {
			answered := map[channelbase.ChatID]chan struct{}{}
			for i := range c.rooms {
				answered[channelbase.ChatID(fmt.Sprint("room", i))] = make(chan struct{}, 1)
			}
			h := channeltest.Start(b, func(h *harness, config *channelbase.Config) {
				config.Logger = slog.New(slog.DiscardHandler)
				h.Agent.Play(sayOK)
				h.Platform.FailSends(func(message channelbase.Outgoing) error {
					answered[message.Chat.ID] <- struct{}{}
					return nil
				})
			})
			text := strings.Repeat("rows[1]\n", c.bytes/8)
			var turns atomic.Int64
			var rooms sync.WaitGroup
			b.ResetTimer()
			for id, answer := range answered {
				rooms.Go(func() {
					for turns.Add(1) <= int64(b.N) {
						h.Say(channeltest.Group(id), "alice", text)
						<-answer
					}
				})
			}
			rooms.Wait()
		})
	}
}

func sayOK(_ context.Context, turn *channeltest.Turn) error {
	turn.Text("ok")
	return nil
}
