//go:build unix

package qwentest

import (
	"bufio"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/tmaxmax/go-sse"

	"qtag/internal/paths"
)

// Daemon is a real "qwen serve" on loopback.
type Daemon struct {
	URL   string
	token string
	t     testing.TB
}

// Serve runs a daemon on a free port, with this model and these further
// variables, until the test ends.
func (m *Model) Serve(t testing.TB, home, token string, variables map[string]string) *Daemon {
	t.Helper()
	command := exec.Command(Command(t)[0], "serve", "--hostname", "127.0.0.1", "--port", "0", "--require-auth", "--no-web",
		"--initialize-timeout-ms", "120000", "--workspace", t.TempDir())
	env := m.Env(home)
	maps.Copy(env, variables)
	env["PATH"], env["QWEN_SERVER_TOKEN"], env["QWEN_CODE_NO_RELAUNCH"] = os.Getenv("PATH"), token, "true"
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	command.Dir, command.SysProcAttr = home, &syscall.SysProcAttr{Setpgid: true}
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	command.Stderr = command.Stdout
	require.NoError(t, command.Start())
	drained := make(chan struct{})
	t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGTERM) // it ends its own children
		<-drained
		_ = command.Wait()
	})
	d, listening := &Daemon{token: token, t: t}, regexp.MustCompile(`listening on (http://127\.0\.0\.1:\d+)`)
	for lines := bufio.NewScanner(output); d.URL == "" && lines.Scan(); {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			d.URL = match[1]
		}
	}
	go func() {
		defer close(drained)
		_, _ = io.Copy(io.Discard, output)
	}()
	require.NotEmpty(t, d.URL, "the daemon did not start")
	return d
}

func (d *Daemon) get(path string) io.ReadCloser {
	request, err := http.NewRequestWithContext(d.t.Context(), http.MethodGet, d.URL+path, nil)
	require.NoError(d.t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + d.token}, "Last-Event-Id": {"0"}}
	reply, err := http.DefaultClient.Do(request)
	require.NoError(d.t, err)
	d.t.Cleanup(func() { _ = reply.Body.Close() })
	return reply.Body
}

// AwaitEnd returns when a workspace's running prompt, which holds these words, is over.
func (d *Daemon) AwaitEnd(workspace, words string) {
	d.t.Helper()
	live, err := io.ReadAll(d.get("/workspaces/" + url.PathEscape(paths.Resolve(workspace)) + "/sessions/live-state"))
	require.NoError(d.t, err)
	for _, id := range gjson.GetBytes(live, "sessions.#(hasActivePrompt==true)#.sessionId").Array() {
		begun := false
		for event, err := range sse.Read(d.get("/session/"+id.Str+"/events"), &sse.ReadConfig{MaxEventSize: 4 << 20}) {
			require.NoError(d.t, err)
			if begun = begun || strings.Contains(event.Data, words); begun && event.Type == "turn_complete" {
				break
			}
		}
	}
}
