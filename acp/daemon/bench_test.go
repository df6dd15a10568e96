//go:build unix

package daemon_test

import (
	"context"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"qtag/acp"
	"qtag/acp/acptest"
	"qtag/acp/bridgetest"
	"qtag/acp/daemon"
	"qtag/acp/daemon/daemontest"
	"qtag/channelbase"
)

// TestMain lets the test binary play an agent that writes as many chunks as it is asked to.
func TestMain(m *testing.M) {
	agent := &acptest.Agent{Script: func(turn *acptest.Turn) {
		chunks, _ := strconv.Atoi(turn.Prompt)
		turn.Say(slices.Repeat([]string{"好的 ok "}, chunks)...)
		turn.Usage(1000, 20)
	}}
	switch os.Args[len(os.Args)-1] {
	case "stdio":
		_ = agent.Serve(context.Background(), os.Stdin, os.Stdout)
	case "serve":
		settings, _ := daemon.Config{}.Settings()
		fmt.Println(httptest.NewServer(daemontest.New(daemontest.Config{Agent: agent, Token: token, Workspace: "/primary", Settings: settings})).URL)
		_, _ = io.Copy(io.Discard, os.Stdin)
	default:
		m.Run()
	}
}

// BenchmarkTurn runs the same turns through both bridges, against a child
// process. cpu-µs/op is this process's alone.
func BenchmarkTurn(b *testing.B) {
	stdio, err := acp.New(acp.Config{Command: []string{os.Args[0], "stdio"}, Dir: b.TempDir()})
	require.NoError(b, err)
	background(b, stdio.Run)
	child, config := exec.Command(os.Args[0], "serve"), daemon.Config{Token: token}
	input, _ := child.StdinPipe()
	output, _ := child.StdoutPipe()
	require.NoError(b, child.Start())
	b.Cleanup(func() { input.Close(); _ = child.Wait() })
	_, err = fmt.Fscan(output, &config.URL)
	require.NoError(b, err)
	cpu := func() int64 {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	cold, err := daemon.New(config) // It is not run, so it keeps no stream: as for turns that are minutes apart.
	require.NoError(b, err)
	for name, bridge := range map[string]channelbase.Bridge{"stdio": stdio, "daemon-cold": cold, "daemon": runBridge(b, config)} {
		for _, chunks := range []string{"1", "200"} {
			b.Run(name+"/"+chunks+"chunks", func(b *testing.B) {
				spec, began := channelbase.SessionSpec{Cwd: b.TempDir()}, cpu()
				for b.Loop() {
					spec.Resume, err = bridge.Open(b.Context(), spec)
					require.NoError(b, err)
					_, err = bridge.Prompt(b.Context(), spec.Resume, channelbase.Prompt{Text: chunks}, &bridgetest.Recorder{})
					require.NoError(b, err)
				}
				b.ReportMetric(float64(cpu()-began)/1000/float64(b.N), "cpu-µs/op")
			})
		}
	}
}
