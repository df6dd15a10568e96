package acptest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

const mcpVersion = "2025-06-18"

// CallMCP uses a tool of one of the session's HTTP MCP servers, as Use does, and
// returns its text. A tool that reports a failure gives that text as the error.
func (t *Turn) CallMCP(server, tool string, arguments map[string]any) (text string, err error) {
	if arguments == nil {
		arguments = object{}
	}
	t.Use(Tool{Name: "mcp__" + server + "__" + tool, Input: arguments, Run: func() {
		var result gjson.Result
		result, err = t.askMCP(server, "tools/call", object{"name": tool, "arguments": arguments})
		for _, part := range result.Get("content.#.text").Array() {
			text += part.Str
		}
		if result.Get("isError").Bool() {
			text, err = "", errors.New(text)
		}
	}})
	return text, err
}

// MCPTools lists the tools of one of the session's HTTP MCP servers.
func (t *Turn) MCPTools(server string) ([]string, error) {
	result, err := t.askMCP(server, "tools/list", object{})
	var names []string
	for _, name := range result.Get("tools.#.name").Array() {
		names = append(names, name.Str)
	}
	return names, err
}

// askMCP makes one request, after the handshake, over Streamable HTTP.
func (t *Turn) askMCP(name, method string, params object) (result gjson.Result, err error) {
	var url string
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for _, server := range t.session.servers.Array() {
		if server.Get("name").Str == name {
			url = server.Get("url").Str
			for _, pair := range server.Get("headers").Array() {
				header.Set(pair.Get("name").Str, pair.Get("value").Str)
			}
		}
	}
	if url == "" {
		return result, fmt.Errorf("the session has no HTTP MCP server named %q", name)
	}
	for _, message := range []object{
		{"id": 1, "method": "initialize", "params": object{
			"protocolVersion": mcpVersion, "capabilities": object{}, "clientInfo": object{"name": "acptest", "version": "1"},
		}},
		{"method": "notifications/initialized"},
		{"id": 2, "method": method, "params": params},
	} {
		message["jsonrpc"] = "2.0"
		if result, err = t.postMCP(url, header, message); err != nil {
			return result, fmt.Errorf("%s: %w", message["method"], err)
		}
		header.Set("Mcp-Protocol-Version", mcpVersion)
	}
	return result, nil
}

func (t *Turn) postMCP(url string, header http.Header, message object) (result gjson.Result, err error) {
	body, err := json.Marshal(message)
	if err != nil {
		return result, err
	}
	request, err := http.NewRequestWithContext(t.ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	request.Header, request.Close = header.Clone(), true
	response, err := cmp.Or(t.process.agent.HTTPClient, http.DefaultClient).Do(request)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return result, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return result, fmt.Errorf("%s: %.200s", response.Status, body)
	}
	if id := response.Header.Get("Mcp-Session-Id"); id != "" {
		header.Set("Mcp-Session-Id", id)
	}
	reply := gjson.ParseBytes(body)
	for line := range strings.Lines(string(body)) { // in a stream, the reply is the last event
		if data, ok := strings.CutPrefix(line, "data:"); ok {
			reply = gjson.Parse(data)
		}
	}
	if failure := reply.Get("error.message"); failure.Exists() {
		return result, errors.New(failure.Str)
	}
	return reply.Get("result"), nil
}
