//go:build unix

package acp_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"qtag/acp"
	"qtag/acp/acptest"
	"qtag/channelbase"
)

// TestMain lets the test binary play the other processes.
func TestMain(m *testing.M) {
	switch os.Args[min(1, len(os.Args)-1)] {
	case "agent":
		if err := (&acptest.Agent{Script: obey, Dir: os.Args[2]}).Serve(context.Background(), os.Stdin, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err, os.Getenv("OPENAI_API_KEY"))
			os.Exit(3)
		}
	case "streamer":
		stream()
	case "host":
		bridge, _ := acp.New(acp.Config{Dir: os.Args[2], Command: os.Args[3:]})
		_ = bridge.Run(context.Background())
	default:
		m.Run()
	}
}

func TestChildCrashIsExplainedWithoutSecrets(t *testing.T) {
	f := start(t, acp.Config{Command: []string{os.Args[0], "agent", t.TempDir()}, Dir: t.TempDir(), Env: map[string]string{"OPENAI_API_KEY": "sk-0123456789"}})
	id := f.open("")
	_, err := f.prompt(t.Context(), id, "crash", &recorder{})
	assert.ErrorIs(t, err, channelbase.ErrAgentDied)
	assert.ErrorContains(t, err, "exit status 3 (it last said: the script crashed the agent")
	assert.Equal(t, "default [crash]", f.ask(f.open(id), "next", &recorder{}).text)
	assert.NotContains(t, f.log.String()+err.Error(), "sk-0123456789")
}

func TestMissingAgentIsUnusable(t *testing.T) {
	f := start(t, acp.Config{Command: []string{filepath.Join(t.TempDir(), "absent")}, Dir: t.TempDir()})
	_, err := f.Open(t.Context(), f.spec(""))
	assert.ErrorIs(t, err, channelbase.ErrAgentUnusable)
	assert.ErrorContains(t, err, "absent")
}

func TestNoProcessIsLeft(t *testing.T) {
	for _, how := range []string{"stopped", "killed"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			// The agent's child ignores its input and SIGTERM, and holds a pipe open while it lives.
			fifo := filepath.Join(t.TempDir(), "alive")
			require.NoError(t, syscall.Mkfifo(fifo, 0o600))
			command := []string{"sh", "-c", `trap '' TERM; read -r _; sleep 600 >"$0" & cat >/dev/null`, fifo}
			var end func()
			if how == "stopped" {
				end = start(t, acp.Config{Command: command, Dir: t.TempDir()}).stop
			} else {
				host := exec.Command(os.Args[0], append([]string{"host", t.TempDir()}, command...)...)
				require.NoError(t, host.Start())
				end = func() { _, _ = host.Process.Kill(), host.Wait() }
			}
			alive, err := os.Open(fifo)
			require.NoError(t, err)
			defer alive.Close()
			end()
			_ = alive.SetReadDeadline(time.Now().Add(time.Minute))
			_, err = io.ReadAll(alive)
			assert.NoError(t, err)
		})
	}
}

// stream is an agent that costs next to nothing, and writes each chunk by itself.
func stream() {
	const update = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":`
	chunk := update + `"agent_message_chunk","content":{"type":"text","text":"好的 ok "}}}}` + "\n"
	commands := update + `"available_commands_update","availableCommands":["` + strings.Repeat("x", 560_000) + "\"]}}}\n"
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		switch gjson.Get(lines.Text(), "params.prompt.0.text").Str {
		case "200chunks":
			for range 199 {
				os.Stdout.WriteString(chunk)
			}
		case "560kB":
			os.Stdout.WriteString(commands)
		}
		fmt.Printf("%s{\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":{\"protocolVersion\":1,\"sessionId\":\"s\"}}\n", chunk, gjson.Get(lines.Text(), "id").Raw)
	}
}

// BenchmarkTurn runs turns against a child process. cpu-µs/op is this process's alone.
func BenchmarkTurn(b *testing.B) {
	cpu := func() int64 {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	for _, load := range []string{"1chunk", "200chunks", "560kB"} {
		b.Run(load, func(b *testing.B) {
			f := start(b, acp.Config{Command: []string{os.Args[0], "streamer"}, Dir: b.TempDir()})
			id := f.open("")
			b.ReportAllocs()
			began := cpu()
			for b.Loop() {
				if _, err := f.prompt(b.Context(), f.open(id), load, &recorder{}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(cpu()-began)/1000/float64(b.N), "cpu-µs/op")
		})
	}
}
