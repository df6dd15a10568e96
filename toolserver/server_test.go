package toolserver_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/toolserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var ops, sales = channeltest.Group("ops"), channeltest.Group("sales/%:团")

type greeting struct {
	Word string `json:"word" jsonschema:"How to greet"`
}

func greet() channelbase.Tool {
	tool := channelbase.NewTool("greet", "Greets.", func(_ context.Context, turn *channelbase.RunningTurn, in greeting) (string, error) {
		if in.Word == "" {
			return "", errors.New("a word is needed")
		}
		return fmt.Sprint(in.Word, " ", turn.Requester().ID, " in ", turn.Room.ID), nil
	})
	tool.Harmless = true
	return tool
}

func newServer(tb testing.TB) *toolserver.Server {
	server, err := toolserver.New(toolserver.Config{})
	require.NoError(tb, err)
	return server
}

// run serves until stop is called or the test ends. wait returns when Run has.
func run(tb testing.TB, server *toolserver.Server) (stop, wait func()) {
	ctx, stop := context.WithCancel(tb.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		assert.NoError(tb, server.Run(ctx))
	}()
	wait = func() { <-done }
	tb.Cleanup(wait)
	return stop, wait
}

func attach(tb testing.TB, server *toolserver.Server, tools ...channelbase.Tool) *channeltest.Harness {
	return channeltest.Start(tb, func(_ *channeltest.Harness, config *channelbase.Config) {
		config.Features = []channelbase.Feature{server, channelbase.Hooks{Tools: tools}}
	})
}

func start(tb testing.TB, tools ...channelbase.Tool) *channeltest.Harness {
	server := newServer(tb)
	run(tb, server)
	return attach(tb, server, tools...)
}

// endpoint is the server as one session was given it.
type endpoint channelbase.MCPServer

func endpointOf(turn *channeltest.Turn) endpoint { return endpoint(turn.Spec.MCPServers[0]) }

func firstEndpoint(h *channeltest.Harness, chat channelbase.Chat) endpoint {
	h.Ask(chat, "alice", "hello")
	turns := h.Agent.Turns()
	return endpointOf(turns[len(turns)-1])
}

func (e endpoint) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", e.Headers["Authorization"])
	return http.DefaultTransport.RoundTrip(r)
}

func (e endpoint) connect(ctx context.Context) (*mcp.ClientSession, error) {
	return mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).
		Connect(ctx, &mcp.StreamableClientTransport{Endpoint: e.URL, HTTPClient: &http.Client{Transport: e}, MaxRetries: -1}, nil)
}

// call returns what the model would read.
func (e endpoint) call(ctx context.Context, tool, arguments string) string {
	session, err := e.connect(ctx)
	if err != nil {
		return "protocol: " + err.Error()
	}
	defer session.Close()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return "protocol: " + err.Error()
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError {
		return "error: " + text
	}
	return text
}

func (e endpoint) request(ctx context.Context, body string) *http.Request {
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, e.URL, strings.NewReader(body))
	r.Header = http.Header{
		"Authorization": {e.Headers["Authorization"]}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
	}
	return r
}

func calling(tool, arguments string) channeltest.Script {
	return func(ctx context.Context, turn *channeltest.Turn) error {
		turn.Text(endpointOf(turn).call(ctx, tool, arguments))
		return nil
	}
}

func TestACallActsForItsSessionsTurn(t *testing.T) {
	h := start(t, greet())
	h.Agent.Play(calling("greet", `{"word": "hi"}`))
	assert.Equal(t, "hi alice in ops", h.Ask(ops, "alice", "go"))
	assert.Equal(t, "hi bob in ops", h.Ask(ops, "bob", "go"))
	assert.Equal(t, "hi bob in sales/%:团", h.Ask(sales, "bob", "go"))

	turns := h.Agent.Turns()
	assert.Equal(t, channelbase.ToolServer, endpointOf(turns[0]).Name)
	assert.Equal(t, endpointOf(turns[0]), endpointOf(turns[1]))
	assert.NotEqual(t, endpointOf(turns[0]).Headers, endpointOf(turns[2]).Headers)

	h.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
		turn.Text(endpointOf(turns[0]).call(ctx, "greet", `{"word": "hi"}`))
		return nil
	})
	assert.Equal(t, "error: "+channelbase.ErrNoTurn.Error(), h.Ask(sales, "bob", "go"), "an idle room's secret does nothing")
}

func TestASecretOutlivesAReload(t *testing.T) {
	h := start(t, greet())
	given := firstEndpoint(h, ops)
	h.Stop()
	h.Start()
	h.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
		turn.Text(given.call(ctx, "greet", `{"word": "hi"}`))
		return nil
	})
	assert.Equal(t, "hi bob in ops", h.Ask(ops, "bob", "go"))
}

func TestToolsAreListedWithTheirSchemas(t *testing.T) {
	h := start(t, greet(), channelbase.Tool{Name: "ping", ReadOnly: true, Run: greet().Run})
	session, err := firstEndpoint(h, ops).connect(t.Context())
	require.NoError(t, err)
	defer session.Close()
	listed, err := session.ListTools(t.Context(), nil)
	require.NoError(t, err)
	require.Len(t, listed.Tools, 2)
	schema, err := json.Marshal(listed.Tools[0].InputSchema)
	require.NoError(t, err)
	assert.JSONEq(t, string(greet().Schema), string(schema))
	assert.True(t, listed.Tools[1].Annotations.ReadOnlyHint)
	assert.Empty(t, session.ID(), "the server keeps no session")
}

func TestFailuresAreResultsThatTheModelCanRead(t *testing.T) {
	deploy := channelbase.NewTool("deploy", "Deploys.", func(context.Context, *channelbase.RunningTurn, struct{}) (string, error) {
		t.Error("it ran without approval")
		return "", nil
	})
	h := start(t, greet(), deploy)
	for _, c := range []struct{ tool, arguments, want string }{
		{"greet", `{"word": ""}`, "error: a word is needed"},
		{"greet", `{"word": "hi", "room": "sales"}`, "error: bad input"},
		{"deploy", `{}`, "error: no_approver"},
	} {
		h.Agent.Play(calling(c.tool, c.arguments))
		assert.Contains(t, h.Ask(ops, "alice", "go"), c.want)
	}
}

func TestOnlyTheAgentIsServed(t *testing.T) {
	const ping = `{"jsonrpc": "2.0", "id": 1, "method": "ping"}`
	e, foreign := firstEndpoint(start(t, greet()), ops), firstEndpoint(start(t, greet()), ops)
	header := func(name, value string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set(name, value) }
	}
	secret := e.Headers["Authorization"]
	for name, c := range map[string]struct {
		change func(*http.Request)
		status int
	}{
		"as given":                {func(*http.Request) {}, http.StatusOK},
		"no secret":               {header("Authorization", ""), http.StatusUnauthorized},
		"a short secret":          {header("Authorization", secret[:20]), http.StatusUnauthorized},
		"an altered route":        {header("Authorization", secret[:20]+"AAAA"+secret[24:]), http.StatusUnauthorized},
		"another server's secret": {header("Authorization", foreign.Headers["Authorization"]), http.StatusUnauthorized},
		"an origin":               {header("Origin", "http://example.com"), http.StatusForbidden},
		"another host":            {func(r *http.Request) { r.Host = "example.com" }, http.StatusForbidden},
		"another path":            {func(r *http.Request) { r.URL.Path = "/" }, http.StatusNotFound},
		"a stream":                {func(r *http.Request) { r.Method = http.MethodGet }, http.StatusMethodNotAllowed},
		"too much":                {func(r *http.Request) { *r = *e.request(t.Context(), strings.Repeat(" ", 4<<20)+ping) }, http.StatusRequestEntityTooLarge},
	} {
		request := e.request(t.Context(), ping)
		c.change(request)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err, name)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, c.status, response.StatusCode, name)
	}
}

func TestACallEndsIfTheAgentHangsUp(t *testing.T) {
	waiting, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	ended := make(chan struct{})
	h := start(t, channelbase.Tool{Name: "wait", Harmless: true, Run: func(ctx context.Context, _ *channelbase.RunningTurn, _ json.RawMessage) (string, error) {
		hangUp()
		<-ctx.Done()
		close(ended)
		return "", ctx.Err()
	}})
	h.Agent.Play(func(_ context.Context, turn *channeltest.Turn) error {
		response, err := http.DefaultClient.Do(endpointOf(turn).request(waiting, `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "wait"}}`))
		if err == nil {
			defer response.Body.Close()
		}
		<-ended
		turn.Text("ended")
		return nil
	})
	assert.Equal(t, "ended", h.Ask(ops, "alice", "go"))
}

func TestASlowCallReportsProgress(t *testing.T) {
	clock, heard := clockwork.NewFakeClock(), make(chan struct{})
	server, err := toolserver.New(toolserver.Config{Clock: clock})
	require.NoError(t, err)
	run(t, server)
	h := attach(t, server, channelbase.Tool{Name: "slow", Harmless: true, Run: func(context.Context, *channelbase.RunningTurn, json.RawMessage) (string, error) {
		<-heard
		return "at last", nil
	}})
	e := firstEndpoint(h, ops)
	h.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
		go func() {
			assert.NoError(t, clock.BlockUntilContext(ctx, 1))
			clock.Advance(time.Minute)
		}()
		response, err := http.DefaultClient.Do(e.request(ctx,
			`{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "slow", "_meta": {"progressToken": 7}}}`))
		close(heard) // the headers come with the first event
		if err != nil {
			return err
		}
		defer response.Body.Close()
		events, err := io.ReadAll(response.Body)
		turn.Text(string(events))
		return err
	})
	assert.Regexp(t, `(?s)notifications/progress.*"progressToken":7.*at last`, h.Ask(ops, "alice", "go"))
}

func TestARunningTurnKeepsItsToolsThroughAStop(t *testing.T) {
	server := newServer(t)
	stop, wait := run(t, server)
	h := attach(t, server, greet())
	h.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
		stop()
		return calling("greet", `{"word": "bye"}`)(ctx, turn)
	})
	assert.Equal(t, "bye alice in ops", h.Ask(ops, "alice", "go"))
	wait()
	assert.ErrorContains(t, server.Run(t.Context()), "twice")
}

func TestMistakesAreNamed(t *testing.T) {
	for _, address := range []string{":7001", "0.0.0.0:7001", "localhost:7001", "127.0.0.1"} {
		_, err := toolserver.New(toolserver.Config{Address: address})
		assert.ErrorContains(t, err, "Address")
	}
	for want, tool := range map[string]channelbase.Tool{
		"call its Run":         greet(),
		"Schema of tool wrong": {Name: "wrong", Schema: json.RawMessage(`{"type": "string"}`), Run: greet().Run},
	} {
		synctest.Test(t, func(t *testing.T) {
			h := attach(t, newServer(t), tool)
			message := h.Say(ops, "alice", "go")
			h.Next(ops)
			assert.Contains(t, h.Record(message).Detail, want)
		})
	}
}

func TestAChannelWithNoToolsIsOfferedNoServer(t *testing.T) {
	h := start(t)
	h.Ask(ops, "alice", "hello")
	assert.Empty(t, h.Agent.Turns()[0].Spec.MCPServers)
}

func TestAClearedSessionsSecretIsDead(t *testing.T) {
	h := start(t, greet())
	old := firstEndpoint(h, ops)
	assert.Equal(t, old, firstEndpoint(h, ops), "a session keeps its secret")
	h.Ask(ops, "alice", "/clear confirm")
	h.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
		turn.Text(old.call(ctx, "greet", `{"word": "hi"}`) + "; " + endpointOf(turn).call(ctx, "greet", `{"word": "hello"}`))
		return nil
	})
	assert.Regexp(t, "^protocol: .*Unauthorized.*; hello bob in ops$", h.Ask(ops, "bob", "go"))
}
