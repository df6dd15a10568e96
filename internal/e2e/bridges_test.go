//go:build linux

package e2e_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"qtag/acp/daemon/daemontest"
	"qtag/dingtalk/dingtalktest"
	"qtag/gateway"
	"qtag/gateway/settings"
	"qtag/internal/e2e"
	"qtag/internal/gatewaytest"
	"qtag/internal/qwentest"
)

// BenchmarkBridges is the CPU of the whole gateway process for a turn on each
// bridge. In one operation each room has a turn, all at once. The platform and
// the scripted agent are in other processes.
func BenchmarkBridges(b *testing.B) {
	for _, load := range []struct{ rooms, chunks int }{{1, 1}, {1, 200}, {30, 1}, {30, 200}} {
		for _, bridge := range []string{"stdio", "daemon"} {
			b.Run(fmt.Sprintf("%drooms/%dchunks/%s", load.rooms, load.chunks, bridge), func(b *testing.B) {
				s := gatewaytest.New(b)
				qtag := e2e.Start(b, e2e.Command(b, s.Home, "run", "--config", settingsFor(b, s, bridge)))
				s.Context = b.Context()
				awaitConnected(qtag, "dingtalk")
				waves := 0
				wave := func() {
					waves++
					for room := range load.rooms {
						_, err := s.Say(dingtalktest.Message{Group: fmt.Sprint("cid", room), Text: fmt.Sprintf("do:stream %d_%d", load.chunks, waves)})
						require.NoError(b, err)
					}
					for room := range load.rooms {
						s.Hear(fmt.Sprint("cid", room), fmt.Sprintf("(%d)", waves))
					}
				}
				wave() // opens the sessions
				before := cpuSeconds(b, qtag.PID)
				for b.Loop() {
					wave()
				}
				b.ReportMetric((cpuSeconds(b, qtag.PID)-before)*1e6/float64(b.N*load.rooms), "cpu-µs/turn")
			})
		}
	}
}

func settingsFor(b *testing.B, s *gatewaytest.Site, bridge string) string {
	notes := b.TempDir()
	file := object{"channels": object{"dingtalk": s.Channel(nil)}}
	if bridge == "stdio" {
		file["agent"] = object{"command": []string{self(b), agentRole, notes}}
		return s.Write(file)
	}
	server := httptest.NewUnstartedServer(nil)
	file["agent"] = object{"daemon": object{"url": server.Listener.Addr().String(), "token": "daemon-token", "tools": object{"address": qwentest.FreeAddress(b)}}}
	path := s.Write(file)
	loaded, err := settings.Load(path, os.Environ())
	require.NoError(b, err)
	lockdown, err := gateway.Daemons(loaded, s.State)[0].Settings()
	require.NoError(b, err)
	fake := daemontest.New(daemontest.Config{
		Agent: diary(notes).agent(), Token: "daemon-token", Workspace: b.TempDir(), Settings: lockdown,
	})
	server.Config.Handler = fake
	server.Start()
	b.Cleanup(func() {
		fake.Close()
		server.Close()
	})
	return path
}

// cpuSeconds counts in hundredths, so a run needs a thousand turns or so.
func cpuSeconds(b *testing.B, pid int) float64 {
	process, err := procfs.NewProc(pid)
	require.NoError(b, err)
	stat, err := process.Stat()
	require.NoError(b, err)
	return stat.CPUTime()
}
