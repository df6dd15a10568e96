package acptest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"qtag/acp/internal/jsonrpc"
)

type object = map[string]any

// process is one life of an agent.
type process struct {
	agent *Agent
	conn  *jsonrpc.Conn
	life  context.Context
	exit  context.CancelCauseFunc

	mu          sync.Mutex
	initialized bool
	sessions    map[string]*session
}

type session struct {
	transcript
	mode    string
	servers gjson.Result
	turn    *Turn
	open    context.Context // ends when the session is closed
	close   context.CancelFunc
}

var errOverlap = errors.New("another prompt came for the session")

func modes() []string { return []string{"plan", "default", "auto-edit", "auto", "yolo"} }

func internalError(format string, args ...any) *jsonrpc.Error {
	data, _ := json.Marshal(object{"details": fmt.Sprintf(format, args...)})
	return &jsonrpc.Error{Code: jsonrpc.CodeInternal, Message: "Internal error", Data: data}
}

func (p *process) Junk(line []byte, cause error) {
	p.agent.fault(fmt.Sprintf("%v: %.100s", cause, line))
}

func (p *process) Handle(method string, id jsonrpc.ID, params gjson.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if result := p.answer(method, id, gjson.Parse(strings.Clone(params.Raw))); result != nil && id != "" {
		p.conn.Reply(id, result)
	}
}

// answer returns a result, an error, or nil if the reply comes later.
func (p *process) answer(method string, id jsonrpc.ID, params gjson.Result) any {
	a, name := p.agent, params.Get("sessionId").Str
	s := p.sessions[name]
	switch {
	case method == "initialize":
		p.initialized = true
		return p.hello()
	case !p.initialized:
		return internalError("%s came before initialize", method)
	case method == "session/new":
		return p.open(uuid.NewString(), transcript{Cwd: params.Get("cwd").Str}, params)
	case method == "session/resume" && !a.NoResume, method == "session/load" && !a.NoLoad:
		return p.restore(name, params, method == "session/load")
	case !slices.Contains([]string{"session/prompt", "session/cancel", "session/set_mode", "session/close"}, method),
		method == "session/close" && a.NoClose:
		return &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "Method not found"}
	case s == nil:
		return internalError("Session not found: %s", name)
	case method == "session/prompt":
		p.prompt(id, name, s, params.Get("prompt"))
		return nil
	case method == "session/set_mode":
		if !slices.Contains(modes(), params.Get("modeId").Str) {
			return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "Unknown approval mode"}
		}
		s.mode = params.Get("modeId").Str
	case method == "session/close":
		s.close()
		delete(p.sessions, name)
	case s.turn != nil:
		s.turn.cancel(nil)
	}
	return object{}
}

func (p *process) hello() object {
	abilities := object{}
	if !p.agent.NoResume {
		abilities["resume"] = object{}
	}
	if !p.agent.NoClose {
		abilities["close"] = object{}
	}
	return object{"protocolVersion": 1, "agentInfo": object{"name": "acptest", "version": "1"}, "agentCapabilities": object{
		"loadSession": !p.agent.NoLoad, "sessionCapabilities": abilities,
		"promptCapabilities": object{"image": true}, "mcpCapabilities": object{"http": true},
	}}
}

func (p *process) open(name string, past transcript, params gjson.Result) any {
	if !filepath.IsAbs(past.Cwd) || !params.Get("mcpServers").IsArray() {
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "cwd must be absolute, and mcpServers an array"}
	}
	if p.sessions[name] == nil { // a live session keeps its copy, however stale
		if limit := p.agent.MaxSessions; limit > 0 && len(p.sessions) >= limit {
			return internalError("Session limit reached (%d)", limit)
		}
		s := &session{transcript: past, servers: params.Get("mcpServers")}
		s.open, s.close = context.WithCancel(p.life)
		p.sessions[name] = s
	}
	p.sessions[name].mode = "auto"
	var offered []object
	for _, mode := range modes() {
		offered = append(offered, object{"id": mode, "name": mode})
	}
	state := object{"sessionId": name, "modes": object{"currentModeId": "auto", "availableModes": offered}}
	if model := p.agent.Model; model != "" {
		state["models"] = object{"currentModelId": model, "availableModels": []object{{"modelId": model, "name": model}}}
	}
	return state
}

func (p *process) restore(name string, params gjson.Result, replay bool) any {
	past, ok := p.agent.load(name)
	if !ok || past.Cwd != params.Get("cwd").Str {
		return &jsonrpc.Error{Code: jsonrpc.CodeNotFound, Message: "Resource not found: session:" + name}
	}
	if replay {
		for i, prompt := range past.Prompts {
			p.update(name, chunk{Kind: "user_message_chunk", Content: content{"text", prompt}})
			p.update(name, chunk{Kind: "agent_message_chunk", Content: content{"text", past.Answers[i]}})
			p.update(name, usageChunk(1000, 100))
		}
	}
	return p.open(name, past, params)
}

func (p *process) prompt(id jsonrpc.ID, name string, s *session, blocks gjson.Result) {
	if s.turn != nil {
		p.agent.fault("overlapping prompts in session " + name)
		s.turn.cancel(errOverlap)
	}
	if p.agent.NoHistory {
		s.Prompts, s.Answers = nil, nil
	}
	t := &Turn{Session: name, Cwd: s.Cwd, Mode: s.mode, History: slices.Clone(s.Prompts), process: p, session: s}
	t.ctx, t.cancel = context.WithCancelCause(s.open)
	t.read(blocks)
	index := len(s.Prompts)
	s.turn, s.Prompts, s.Answers = t, append(s.Prompts, t.Prompt), append(s.Answers, "")
	t.record()
	go func() {
		defer func() { // the script may leave by Goexit
			p.mu.Lock()
			defer p.mu.Unlock()
			if s.turn == t {
				s.turn = nil
			}
			if p.life.Err() == nil {
				s.Answers[index] = t.said.String()
				t.record()
				p.conn.Reply(id, t.response())
			}
			t.cancel(nil)
		}()
		if script := p.agent.Script; script != nil {
			script(t)
		} else {
			t.Say(t.Prompt)
		}
	}()
}

// record saves the session. The caller holds the process's lock.
func (t *Turn) record() {
	past := t.session.transcript
	past.Answers = slices.Clone(past.Answers)
	if err := t.process.agent.save(t.Session, past); err != nil {
		t.process.exit(err)
	}
}

func (t *Turn) response() any {
	switch {
	case errors.Is(context.Cause(t.ctx), errOverlap):
		return internalError("%v", errOverlap)
	case t.ctx.Err() != nil:
		return object{"stopReason": "cancelled"}
	case t.failure != nil:
		return t.failure
	}
	return object{"stopReason": cmp.Or(t.stop, "end_turn")}
}

// These are structs to keep their fields in the order that real agents send them.
type (
	notification struct {
		SessionID string `json:"sessionId"`
		Update    any    `json:"update"`
	}
	chunk struct {
		Kind    string  `json:"sessionUpdate"`
		Content content `json:"content"`
		Meta    object  `json:"_meta,omitempty"`
	}
	content struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
)

func usageChunk(input, output int64) chunk {
	return chunk{"agent_message_chunk", content{Type: "text"},
		object{"usage": object{"inputTokens": input, "outputTokens": output, "totalTokens": input + output}}}
}

func (p *process) update(session string, update any) {
	if p.life.Err() == nil {
		_ = p.conn.Notify(p.life, "session/update", notification{session, update})
	}
}
