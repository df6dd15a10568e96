package daemon_test

import (
	"context"
	"log/slog"
	"net/http"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/acp/acptest"
	"qtag/acp/bridgetest"
	"qtag/acp/daemon"
	"qtag/acp/daemon/daemontest"
	"qtag/channelbase"
	"qtag/internal/memnet"
	"qtag/internal/paths"
	"qtag/router"
)

const token = "daemon-token-0123"

// fixture is a fake daemon in memory, and a running bridge to it.
type fixture struct {
	*daemon.Bridge
	t      *testing.T
	fake   *daemontest.Daemon
	config daemon.Config
	cwd    string
}

// inBubble runs a test in virtual time.
func inBubble(t *testing.T, fake daemontest.Config, script func(*acptest.Turn), test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		if fake.Agent == nil {
			fake.Agent = &acptest.Agent{Script: script}
		}
		test(t, start(t, fake, daemon.Config{}))
	})
}

func start(t *testing.T, fake daemontest.Config, config daemon.Config) *fixture {
	listener, root := memnet.Listen(), paths.Resolve(t.TempDir())
	config.URL, config.Token, config.HTTPClient = "http://daemon.test", token, listener.Client()
	config.HostEnv, config.Logger = []string{"HOME=" + root}, slog.New(slog.NewTextHandler(t.Output(), nil))
	fake.Token, fake.Workspace, fake.Settings = token, filepath.Join(root, "primary"), settingsOf(t, config)
	f := &fixture{t: t, fake: daemontest.New(fake), config: config, cwd: filepath.Join(root, "room")}
	server := &http.Server{Handler: f.fake}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		assert.NoError(t, server.Close())
		f.fake.Close()
		config.HTTPClient.CloseIdleConnections()
		assert.Empty(t, fake.Agent.Faults())
	})
	f.Bridge = runBridge(t, config)
	synctest.Wait()
	return f
}

func settingsOf(t testing.TB, config daemon.Config) []byte {
	settings, err := config.Settings()
	require.NoError(t, err)
	return settings
}

func runBridge(t testing.TB, config daemon.Config) *daemon.Bridge {
	bridge, err := daemon.New(config)
	require.NoError(t, err)
	background(t, bridge.Run)
	return bridge
}

// background runs something until the test ends.
func background(t testing.TB, run func(context.Context) error) {
	done := make(chan error)
	go func() { done <- run(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-done) })
}

func (f *fixture) tryOpen(resume router.SessionID) (router.SessionID, error) {
	return f.Open(f.t.Context(), channelbase.SessionSpec{Resume: resume, Cwd: f.cwd})
}

func (f *fixture) open(resume router.SessionID) router.SessionID {
	f.t.Helper()
	id, err := f.tryOpen(resume)
	require.NoError(f.t, err)
	return id
}

// ask runs a turn that must end well.
func (f *fixture) ask(id router.SessionID, text string, events *bridgetest.Recorder) *bridgetest.Recorder {
	f.t.Helper()
	result, err := f.Prompt(f.t.Context(), id, channelbase.Prompt{Text: text}, events)
	require.NoError(f.t, err)
	require.Equal(f.t, channelbase.StopEndTurn, result.Stop)
	return events
}

func TestConformance(t *testing.T) {
	bridgetest.Run(t, func(t *testing.T, agent *acptest.Agent) channelbase.Bridge {
		return start(t, daemontest.Config{Agent: agent}, daemon.Config{})
	})
}
