//go:build linux

package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"qtag/dingtalk/dingtalktest"
	"qtag/feishu/feishutest"
	"qtag/internal/e2e"
	"qtag/internal/gatewaytest"
)

// BenchmarkPlatforms is the CPU of the whole gateway process for a turn on each
// platform, with its default way of showing progress. In one operation 30 rooms
// each have a turn.
func BenchmarkPlatforms(b *testing.B) {
	const rooms = 30
	type say func(group, text string) error
	type hear func(group, words string)
	measure := func(b *testing.B, s *gatewaytest.Site, channel object, say say, hear hear) {
		s.Context = b.Context()
		qtag := e2e.Start(b, e2e.Command(b, s.Home, "run", "--config", s.Write(object{
			"agent": object{"command": []string{self(b), agentRole, b.TempDir()}}, "channels": object{"eng": channel},
		})))
		awaitConnected(qtag, "eng")
		waves := 0
		wave := func() {
			waves++
			for room := range rooms {
				require.NoError(b, say(fmt.Sprint("oc_", room), fmt.Sprintf("do:stream 200_%d", waves)))
			}
			for room := range rooms {
				hear(fmt.Sprint("oc_", room), fmt.Sprintf("(%d)", waves))
			}
		}
		wave() // opens the sessions
		before := cpuSeconds(b, qtag.PID)
		for b.Loop() {
			wave()
		}
		b.ReportMetric((cpuSeconds(b, qtag.PID)-before)*1e6/float64(b.N*rooms), "cpu-µs/turn")
	}

	b.Run("dingtalk", func(b *testing.B) {
		s := gatewaytest.New(b)
		measure(b, s, s.Channel(object{"progress": "reaction"}), func(group, text string) error {
			_, err := s.Say(dingtalktest.Message{Group: group, Text: text})
			return err
		}, func(group, words string) { s.Hear(group, words) })
	})
	b.Run("feishu", func(b *testing.B) {
		s := gatewaytest.New(b)
		p, err := feishutest.Start(feishutest.Config{NoRateLimits: true})
		require.NoError(b, err)
		b.Cleanup(p.Close)
		channel := feishu{Platform: p}.channel()
		channel["progress"] = "card"
		measure(b, s, channel, func(group, text string) error {
			_, err := p.Say(feishutest.Message{Group: group, Text: text})
			return err
		}, func(group, words string) {
			_, err := feishutest.Wait(b.Context(), p, func(post feishutest.Post) bool { return post.Chat == group && strings.Contains(post.Text, words) })
			require.NoError(b, err)
		})
	})
}
