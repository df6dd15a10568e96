package daemontest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"qtag/acp/internal/jsonrpc"
)

// session is one that is open. The daemon's lock guards it.
type session struct {
	*record
	id, cwd, model string
	conn           *jsonrpc.Conn
	created        time.Time
	prompts        []prompt // the first is running
	requests       map[string]openRequest
	events
}

type prompt struct {
	id     string
	blocks json.RawMessage
}

type openRequest struct {
	id      jsonrpc.ID
	options []gjson.Result
}

func (d *Daemon) routeSessions() {
	d.route("POST /session", d.create)
	d.route("POST /session/{id}/resume", d.resume)
	d.routes.HandleFunc("GET /session/{id}/events", d.stream)
	type handler = func(s *session, r *http.Request, body gjson.Result) reply
	shows := func(view func(*session) reply) handler {
		return func(s *session, _ *http.Request, _ gjson.Result) reply { return view(s) }
	}
	for pattern, handle := range map[string]handler{
		"POST /session/{id}/prompt":               d.prompt,
		"POST /session/{id}/approval-mode":        d.setMode,
		"POST /session/{id}/permission/{request}": (*session).vote,
		"GET /session/{id}/turns/{prompt}":        (*session).turn,
		"GET /session/{id}/transcript":            (*session).page,
		"POST /session/{id}/cancel":               shows((*session).cancel),
		"DELETE /session/{id}":                    shows(d.close),
		"GET /session/{id}/status":                shows(func(s *session) reply { return ok(s.status()) }),
		"GET /session/{id}/supported-commands":    shows(func(*session) reply { return d.commands() }),
		"GET /session/{id}/hooks":                 shows(func(*session) reply { return ok(object{"disabled": d.settings.Get("disableAllHooks").Bool()}) }),
		"GET /session/{id}/context": shows(func(s *session) reply {
			return ok(object{"state": object{"models": object{"currentModelId": "$runtime|openai|" + s.model + "(openai)"}}})
		}),
	} {
		d.route(pattern, func(r *http.Request, body gjson.Result) reply {
			if s := d.sessions[r.PathValue("id")]; s != nil {
				return handle(s, r, body)
			}
			return noSession()
		})
	}
}

func noSession() reply {
	return refuse(http.StatusNotFound, "session_not_found", "No session with that id")
}

func (d *Daemon) create(r *http.Request, body gjson.Result) reply {
	if shared := d.live(cmp.Or(body.Get("cwd").Str, d.cfg.Workspace)); len(shared) > 0 && body.Get("sessionScope").Str != "thread" {
		return ok(object{"sessionId": shared[0]["sessionId"], "attached": true})
	}
	return d.open("session/new", "", r, body)
}

func (d *Daemon) resume(r *http.Request, body gjson.Result) reply {
	if s := d.sessions[r.PathValue("id")]; s != nil {
		state := s.status()
		state["attached"] = true
		return ok(state)
	}
	return d.open("session/resume", r.PathValue("id"), r, body)
}

func (d *Daemon) open(method, id string, r *http.Request, body gjson.Result) reply {
	cwd := cmp.Or(body.Get("cwd").Str, d.cfg.Workspace)
	if _, known := d.workspaces[cwd]; !known {
		return mismatch()
	}
	state, err := d.call(method, object{"sessionId": id, "cwd": cwd, "mcpServers": d.mcpServers()})
	switch {
	case jsonrpc.Code(err) == jsonrpc.CodeNotFound:
		return noSession()
	case err != nil && strings.Contains(err.Error(), "Session limit"):
		return refuse(http.StatusServiceUnavailable, "session_limit_exceeded", "Session limit reached")
	case err != nil || d.process == nil:
		return refuse(http.StatusInternalServerError, "", "agent channel closed")
	}
	id = state.Get("sessionId").Str
	if d.records[id] == nil {
		d.records[id] = &record{source: body.Get("sourceId").Str, turns: map[string]object{}}
	}
	s := &session{
		record: d.records[id], id: id, cwd: cwd, model: d.cfg.Agent.Model, conn: d.process.conn, created: time.Now(), requests: map[string]openRequest{},
		events: events{epoch: uuid.NewString(), size: d.cfg.RingSize, changed: make(chan struct{})},
	}
	d.sessions[id] = s
	if mode := body.Get("approvalMode"); mode.Exists() {
		if answer := d.setMode(s, r, gjson.Parse(`{"mode":`+mode.Raw+`}`)); answer.status != http.StatusOK {
			return answer
		}
	}
	return ok(s.status())
}

func (s *session) status() object {
	return object{"sessionId": s.id, "sourceId": s.source, "createdAt": s.created, "hasActivePrompt": len(s.prompts) > 0}
}

func (d *Daemon) setMode(s *session, _ *http.Request, body gjson.Result) reply {
	mode := body.Get("mode").Str
	if _, err := d.call("session/set_mode", object{"sessionId": s.id, "modeId": mode}); err != nil {
		return refuse(http.StatusBadRequest, "invalid_approval_mode", err.Error())
	}
	s.publish("approval_mode_changed", object{"next": mode})
	return ok(object{"mode": mode})
}

func (d *Daemon) close(s *session) reply {
	s.publish("session_closed", object{})
	d.end(s)
	_ = s.conn.Start(context.Background(), "session/close", object{"sessionId": s.id}, func(gjson.Result, error) {}) // or it is dead
	return reply{status: http.StatusNoContent}
}

func (d *Daemon) end(s *session) {
	delete(d.sessions, s.id)
	s.prompts, s.over = nil, true
	s.notify()
}

func (d *Daemon) prompt(s *session, _ *http.Request, body gjson.Result) reply {
	switch {
	case len(body.Get("prompt").Array()) == 0:
		return refuse(http.StatusBadRequest, "", "`prompt` is required")
	case len(s.prompts) >= 5:
		return refuse(http.StatusServiceUnavailable, "prompt_queue_full", "Too many pending prompts")
	}
	p, last := prompt{uuid.NewString(), json.RawMessage(body.Get("prompt").Raw)}, s.last
	if s.prompts = append(s.prompts, p); len(s.prompts) == 1 {
		d.startPrompt(s)
	}
	return reply{http.StatusAccepted, object{"promptId": p.id, "lastEventId": last, "eventEpoch": s.epoch}}
}

func (d *Daemon) startPrompt(s *session) {
	p := s.prompts[0]
	s.update(gjson.Parse(`{"sessionUpdate":"user_message_chunk","content":` + gjson.GetBytes(p.blocks, "0").Raw + `,"_meta":{"promptId":"` + p.id + `"}}`))
	_ = s.conn.Start(context.Background(), "session/prompt", object{"sessionId": s.id, "prompt": p.blocks}, func(result gjson.Result, err error) {
		if errors.Is(err, jsonrpc.ErrClosed) { // the process's death is told otherwise
			return
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		if s.over {
			return
		}
		s.conclude(p.id, strings.Clone(result.Get("stopReason").Str), err)
		if s.prompts = s.prompts[1:]; len(s.prompts) > 0 {
			d.startPrompt(s)
		}
	})
}

func (s *session) conclude(prompt, stop string, err error) {
	if err != nil {
		s.turns[prompt] = object{"state": "error", "error": object{"message": err.Error()}}
		s.publish("turn_error", object{"message": err.Error()})
		return
	}
	s.turns[prompt] = object{"state": "completed", "stopReason": stop}
	if stop == "cancelled" {
		s.turns[prompt]["state"] = stop
	}
	s.publish("turn_complete", object{"stopReason": stop})
}

func (s *session) turn(r *http.Request, _ gjson.Result) reply {
	id := r.PathValue("prompt")
	if slices.ContainsFunc(s.prompts, func(p prompt) bool { return p.id == id }) {
		return ok(object{"state": "running"})
	}
	if s.turns[id] == nil {
		return refuse(http.StatusNotFound, "prompt_not_found", "Prompt not found")
	}
	return ok(s.turns[id])
}

func (s *session) cancel() reply {
	s.publish("prompt_cancelled", object{})
	_ = s.conn.Notify(context.Background(), "session/cancel", object{"sessionId": s.id}) // or it is dead
	for id := range s.requests {
		s.resolve(id, object{"outcome": object{"outcome": "cancelled"}})
	}
	return reply{status: http.StatusNoContent}
}

func (s *session) request(id jsonrpc.ID, params gjson.Result) {
	params = gjson.Parse(strings.Clone(params.Raw))
	name := uuid.NewString()
	s.requests[name] = openRequest{id, params.Get("options.#.optionId").Array()}
	s.publish("permission_request", object{
		"requestId": name, "toolCall": json.RawMessage(params.Get("toolCall").Raw), "options": json.RawMessage(params.Get("options").Raw),
	})
}

func (s *session) vote(r *http.Request, body gjson.Result) reply {
	request, open := s.requests[r.PathValue("request")]
	offered := slices.ContainsFunc(request.options, func(id gjson.Result) bool { return id.Str == body.Get("outcome.optionId").Str })
	switch {
	case !open:
		return refuse(http.StatusNotFound, "", "No pending permission request")
	case !offered && body.Get("outcome.outcome").Str != "cancelled":
		return refuse(http.StatusBadRequest, "invalid_option_id", "Unknown option")
	}
	s.resolve(r.PathValue("request"), object{"outcome": body.Get("outcome").Value(), "answers": body.Get("answers").Value()})
	return ok(object{})
}

func (s *session) resolve(name string, answer object) {
	s.publish("permission_resolved", object{"requestId": name, "outcome": answer["outcome"]})
	s.conn.Reply(s.requests[name].id, answer)
	delete(s.requests, name)
}
