// Package qwentest runs tests against the real Qwen Code, with a scripted model
// on loopback in place of a provider.
//
//	command := qwentest.Command(t) // skips the test if Qwen Code is not installed
//	model := qwentest.NewModel(t, func(r qwentest.Request) qwentest.Reply { return qwentest.Say("Hello.") })
//	bridge, err := acp.New(acp.Config{Command: command, Env: model.Env(t.TempDir()), Dir: t.TempDir()})
package qwentest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// The model's name and key, and the tokens that it reports for each call.
const (
	ModelName    = "mock-model"
	APIKey       = "sk-mock-0123456789"
	InputTokens  = 1000
	OutputTokens = 20
	CachedTokens = 100
)

// Command returns the command that starts Qwen Code as an ACP agent. If that is
// not on PATH it skips the test, or fails it if QTAG_TEST_QWEN is 1.
func Command(t testing.TB) []string {
	t.Helper()
	path, err := exec.LookPath("qwen")
	if err != nil && os.Getenv("QTAG_TEST_QWEN") == "1" {
		t.Fatalf("QTAG_TEST_QWEN=1, but Qwen Code is missing: %v", err)
	}
	if err != nil {
		t.Skip("needs Qwen Code on PATH: npm install -g @qwen-code/qwen-code (Node 22 or later)")
	}
	return []string{path, "--acp"}
}

// Request is one call to the model.
type Request struct {
	Model string
	// Tools are the names of the tools that the model is shown.
	Tools    []string
	Messages []Message
}

// Message is part of a conversation. Its role is "system", "user", "assistant" or "tool".
type Message struct{ Role, Text string }

// Last returns the latest message: a prompt, or a tool's result.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// Reply is what the model does.
type Reply struct {
	Chunks []string
	Calls  []Call
	// Finish replaces the finish reason, with "length" for instance.
	Finish string
	// Cut ends the stream after the chunks, with no finish reason.
	Cut bool
	// Drop breaks the connection after the chunks.
	Drop bool
	// Hang keeps the stream open after the chunks, until the agent drops it.
	Hang bool
}

// Call is the model's use of a tool.
type Call struct {
	Name      string
	Arguments map[string]any
}

// Say is a reply of text.
func Say(chunks ...string) Reply { return Reply{Chunks: chunks} }

// Use is a reply that calls one tool.
func Use(tool string, arguments map[string]any) Reply { return Reply{Calls: []Call{{tool, arguments}}} }

// Model is an OpenAI-compatible server.
type Model struct {
	// URL is the base of its API.
	URL    string
	script func(Request) Reply

	mu       sync.Mutex
	requests []Request
}

// NewModel serves script, which may be called for several sessions at once, until the test ends.
func NewModel(t testing.TB, script func(Request) Reply) *Model {
	m := &Model{script: script}
	server := httptest.NewServer(http.HandlerFunc(m.serve))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.URL = server.URL + "/v1"
	return m
}

// Env is the environment that points Qwen Code at this model, gives it a home
// of its own, and keeps it from reporting to anyone.
func (m *Model) Env(home string) map[string]string {
	return map[string]string{
		"HOME": home, "USERPROFILE": home, "QWEN_HOME": filepath.Join(home, ".qwen"), "QWEN_RUNTIME_DIR": "",
		"OPENAI_API_KEY": APIKey, "OPENAI_BASE_URL": m.URL, "OPENAI_MODEL": ModelName,
		"QWEN_USAGE_STATISTICS_ENABLED": "0", "QWEN_TELEMETRY_ENABLED": "0",
		"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1",
	}
}

// Requests returns every call so far, hidden ones included.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

func readRequest(body gjson.Result) Request {
	request := Request{Model: body.Get("model").Str}
	for _, name := range body.Get("tools.#.function.name").Array() {
		request.Tools = append(request.Tools, name.Str)
	}
	for _, message := range body.Get("messages").Array() {
		var text strings.Builder
		text.WriteString(message.Get("content").Str)
		for _, part := range message.Get("content.#.text").Array() {
			text.WriteString(part.Str)
		}
		request.Messages = append(request.Messages, Message{message.Get("role").Str, text.String()})
	}
	return request
}

type object = map[string]any

func (m *Model) serve(w http.ResponseWriter, r *http.Request) {
	data, _ := io.ReadAll(r.Body)
	request := readRequest(gjson.ParseBytes(data))
	m.mu.Lock()
	m.requests = append(m.requests, request)
	serial := len(m.requests)
	m.mu.Unlock()
	if r.Header.Get("Authorization") != "Bearer "+APIKey {
		http.Error(w, `{"error":{"message":"wrong API key"}}`, http.StatusUnauthorized)
		return
	}
	// Only the agent's hidden calls are not streamed.
	if r.URL.Path != "/v1/chat/completions" || !gjson.GetBytes(data, "stream").Bool() || len(request.Messages) == 0 {
		http.Error(w, `{"error":{"message":"only streamed chat completions are served"}}`, http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(delta object, finish, usage any) {
		event, _ := json.Marshal(object{
			"id": fmt.Sprint("chat-", serial), "object": "chat.completion.chunk", "model": request.Model, "usage": usage,
			"choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}},
		})
		_, _ = fmt.Fprintf(w, "data: %s\n\n", event)
		_ = http.NewResponseController(w).Flush()
	}
	reply, finish := m.script(request), "stop"
	for _, text := range reply.Chunks {
		send(object{"role": "assistant", "content": text}, nil, nil)
	}
	if reply.Drop {
		panic(http.ErrAbortHandler)
	}
	if reply.Hang {
		<-r.Context().Done()
	}
	if reply.Hang || reply.Cut {
		return
	}
	for i, call := range reply.Calls {
		arguments, _ := json.Marshal(call.Arguments)
		finish = "tool_calls"
		send(object{"tool_calls": []object{{
			"index": i, "id": fmt.Sprintf("call_%d_%d", serial, i), "type": "function",
			"function": object{"name": call.Name, "arguments": string(arguments)},
		}}}, nil, nil)
	}
	if reply.Finish != "" {
		finish = reply.Finish
	}
	send(object{}, finish, object{
		"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
		"prompt_tokens_details": object{"cached_tokens": CachedTokens},
	})
	_, _ = io.WriteString(w, "data: [DONE]\n\n")
}
