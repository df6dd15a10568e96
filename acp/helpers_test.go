package acp_test

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/acp"
	"qtag/acp/acptest"
	"qtag/channelbase"
	"qtag/router"
)

// recorder keeps a turn's events. Without a permit function it denies.
type recorder struct {
	text     string
	tools    []channelbase.ToolCall
	usage    []channelbase.Usage
	requests []channelbase.PermissionRequest
	permit   func(context.Context, channelbase.PermissionRequest) channelbase.Decision
	onText   func()
}

func (r *recorder) Text(chunk string) {
	if r.text += chunk; r.onText != nil {
		r.onText()
	}
}
func (r *recorder) Retract(n int)                  { r.text = r.text[:len(r.text)-n] }
func (r *recorder) Tool(call channelbase.ToolCall) { r.tools = append(r.tools, call) }
func (r *recorder) Usage(usage channelbase.Usage)  { r.usage = append(r.usage, usage) }
func (r *recorder) Permit(ctx context.Context, request channelbase.PermissionRequest) channelbase.Decision {
	if r.requests = append(r.requests, request); r.permit == nil {
		return channelbase.Decision{Verdict: channelbase.Deny}
	}
	return r.permit(ctx, request)
}

func allowing(answers ...string) *recorder {
	return &recorder{permit: func(context.Context, channelbase.PermissionRequest) channelbase.Decision {
		return channelbase.Decision{Verdict: channelbase.Allow, Answers: answers}
	}}
}

type logBuffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.data.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.data.String()
}

// fixture is a running bridge.
type fixture struct {
	*acp.Bridge
	t    testing.TB
	log  *logBuffer
	cwd  string
	stop func()
}

func start(t testing.TB, cfg acp.Config) *fixture {
	t.Helper()
	f := &fixture{t: t, log: &logBuffer{}, cwd: os.TempDir()}
	cfg.Logger = slog.New(slog.NewTextHandler(f.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	var err error
	f.Bridge, err = acp.New(cfg)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- f.Run(ctx) }()
	f.stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-done)
		if t.Failed() {
			t.Logf("%.8000s", f.log)
		}
	})
	t.Cleanup(f.stop)
	return f
}

func startScripted(t testing.TB, agent *acptest.Agent) *fixture {
	t.Helper()
	t.Cleanup(func() { assert.Empty(t, agent.Faults()) })
	return start(t, acp.Config{Serve: agent.Serve})
}

func (f *fixture) spec(resume router.SessionID) channelbase.SessionSpec {
	return channelbase.SessionSpec{Resume: resume, Cwd: f.cwd}
}

func (f *fixture) open(resume router.SessionID) router.SessionID {
	f.t.Helper()
	id, err := f.Open(f.t.Context(), f.spec(resume))
	require.NoError(f.t, err)
	return id
}

func (f *fixture) prompt(ctx context.Context, id router.SessionID, text string, events *recorder) (channelbase.StopReason, error) {
	result, err := f.Prompt(ctx, id, channelbase.Prompt{Text: text}, events)
	return result.Stop, err
}

// ask runs a turn that must end well.
func (f *fixture) ask(id router.SessionID, text string, events *recorder) *recorder {
	f.t.Helper()
	stop, err := f.prompt(f.t.Context(), id, text, events)
	require.NoError(f.t, err)
	require.Equal(f.t, channelbase.StopEndTurn, stop)
	return events
}
