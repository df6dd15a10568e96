package acp_test

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"qtag/acp"
	"qtag/acp/acptest"
	"qtag/channelbase"
)

// canned is an agent that answers by method, with {} by default, and logs what it is asked.
func canned(asked io.Writer, replies map[string]string) acp.Config {
	replies["initialize"] = `"result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}`
	return acp.Config{Serve: func(_ context.Context, stdin io.Reader, stdout io.Writer) error {
		for lines := bufio.NewScanner(stdin); lines.Scan(); {
			request := gjson.Parse(lines.Text())
			fmt.Fprintln(asked, request.Get("method"), request.Get("params"))
			fmt.Fprintf(stdout, "{\"id\":%s,%s}\r\n", request.Get("id").Raw, cmp.Or(replies[request.Get("method").Str], `"result":{}`))
		}
		return nil
	}}
}

func TestOtherAgentsModes(t *testing.T) {
	for state, want := range map[string]string{
		`"modes":{"availableModes":[{"id":"full-access"},{"id":"read-only"}]}`:                                 `set_mode {"modeId":"read-only"`,
		`"configOptions":[{"id":"p","category":"mode","options":[{"value":"auto"},{"value":"Always Ask"}]}]`:   `"configId":"p","sessionId":"s","value":"Always Ask"`,
		`"configOptions":[{"id":"p","category":"mode","options":[{"group":"g","options":[{"value":"ask"}]}]}]`: `"value":"ask"`,
		`"modes":{"availableModes":[{"id":"build"}]}`:                                                          `none of its modes ["build"]`,
		`"modes":null`: "lists no approval modes",
	} {
		asked := &logBuffer{}
		f := start(t, canned(asked, map[string]string{"session/new": `"result":{"sessionId":"s",` + state + `}`}))
		_, err := f.Open(t.Context(), f.spec(""))
		assert.Contains(t, fmt.Sprint(asked, f.log, err), want)
	}
}

func TestOnlyTheAgentSaysThatASessionIsGone(t *testing.T) {
	for refusal, want := range map[string]error{
		`{"code":-32603,"message":"Internal error","data":{"details":"Session not found: s"}}`: channelbase.ErrSessionGone,
		`{"code":-32000,"message":"Authentication required"}`:                                  channelbase.ErrAgentUnusable,
		`{"code":-32603,"message":"Internal error","data":["model not found"]}`:                nil,
	} {
		f := start(t, canned(io.Discard, map[string]string{"session/load": `"error":` + refusal}))
		_, err := f.Open(t.Context(), f.spec("s"))
		if require.Error(t, err); want == nil {
			assert.NotErrorIs(t, err, channelbase.ErrSessionGone)
		} else {
			assert.ErrorIs(t, err, want)
		}
	}
}

func TestAnyTextArrivesUnchanged(t *testing.T) {
	f := startScripted(t, &acptest.Agent{Script: func(t *acptest.Turn) { t.Say(strings.Split(t.Prompt, "|")...) }})
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("\"}\\|\n好")))).Draw(t, "text")
		assert.Equal(t, strings.ReplaceAll(text, "|", ""), f.ask(f.open(""), text, &recorder{}).text)
	})
}

func FuzzJunkDoesNotEndATurn(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"SESSION","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"\"}}}}`)
	f.Add(`{"method":"session/request_permission","id":"x","params":{"sessionId":"SESSION"}}`)
	f.Add(`{"a":` + strings.Repeat("[", 20000))
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "result") || strings.Contains(line, "error") {
			t.Skip("it may be the prompt's response")
		}
		agent := &acptest.Agent{Script: func(t *acptest.Turn) {
			t.WriteLine(strings.ReplaceAll(line, "SESSION", t.Session))
			t.Say("end")
		}}
		f := start(t, acp.Config{Serve: agent.Serve})
		assert.True(t, strings.HasSuffix(f.ask(f.open(""), "hi", &recorder{}).text, "end"))
	})
}

// serveRecall is an MCP server with one tool.
func serveRecall(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	result := map[string]string{
		"initialize": `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"qtag","version":"1"}}`,
		"tools/list": `{"tools":[{"name":"recall","description":"Recall.","inputSchema":{"type":"object"}}]}`,
		"tools/call": fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, r.Header.Get("Authorization")),
	}[gjson.GetBytes(body, "method").Str]
	id := gjson.GetBytes(body, "id")
	w.Header().Set("Content-Type", "application/json")
	switch {
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case !id.Exists():
		w.WriteHeader(http.StatusAccepted)
	case result == "":
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"Method not found"}}`, id.Raw)
	default:
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, id.Raw, result)
	}
}

func TestSessionGetsTheAllowedMCPServers(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(serveRecall))
	defer server.Close()
	agent := &acptest.Agent{Script: func(t *acptest.Turn) {
		text, _ := t.CallMCP("qtag", "recall", nil)
		_, err := t.MCPTools("other")
		t.Say(text, "; ", err.Error())
	}}
	f := start(t, acp.Config{Serve: agent.Serve, AllowMCPServers: []string{}})
	id, err := f.Open(t.Context(), channelbase.SessionSpec{Cwd: f.cwd, MCPServers: []channelbase.MCPServer{
		{Name: "qtag", URL: server.URL, Headers: map[string]string{"Authorization": "Bearer a"}}, {Name: "other", URL: server.URL},
	}})
	require.NoError(t, err)
	assert.Equal(t, `Bearer a; the session has no HTTP MCP server named "other"`, f.ask(id, "hi", allowing()).text)
}

func TestBadConfigNamesTheField(t *testing.T) {
	for field, cfg := range map[string]acp.Config{
		"Config.Dir":     {},
		"Config.Command": {Dir: t.TempDir(), Command: []string{" "}},
		"Config.Env":     {Dir: t.TempDir(), Env: map[string]string{"A=b": ""}},
		"Config.Modes":   {Dir: t.TempDir(), Modes: map[channelbase.ApprovalMode]string{"wild": "x"}},
	} {
		_, err := acp.New(cfg)
		assert.ErrorContains(t, err, field)
	}
}
