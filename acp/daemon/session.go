package daemon

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"qtag/acp/internal/relay"
	"qtag/channelbase"
	"qtag/internal/lanes"
	"qtag/internal/paths"
	"qtag/router"
)

// owner marks the sessions and workspaces that qtag makes.
const owner = "qtag"

// session is a conversation that is open in the daemon, and has been checked.
// Calls for one session never overlap.
type session struct {
	id    router.SessionID
	path  string
	cwd   string // with its links resolved, as the daemon has it
	model string
	spec  channelbase.SessionSpec // of the coming turn
	// stale says that a prompt may be running which nobody follows.
	stale bool
	busy  atomic.Bool
	// mode is the last that the daemon told of, if that is known.
	mode atomic.Pointer[string]
}

// observe notes a change of mode.
func (s *session) observe(e event) {
	switch {
	case e.kind == "approval_mode_changed":
		s.mode.Store(new(gjson.GetBytes(e.data, "data.next").Str))
	case bytes.Contains(e.data, []byte(`current_mode_update"`)), bytes.Contains(e.data, []byte(`config_option_update"`)):
		s.mode.Store(new(gjson.GetBytes(e.data, "data.update.currentModeId").Str))
	}
}

// Open implements [channelbase.Bridge]. It sets the mode, which also shows whether
// the daemon still has the session, unless a resting stream vouches for both.
func (b *Bridge) Open(ctx context.Context, spec channelbase.SessionSpec) (router.SessionID, error) {
	spec.Mode = cmp.Or(spec.Mode, channelbase.ModeAsk)
	if err := b.supports(spec); err != nil {
		return "", fmt.Errorf("daemon: %w: %w", channelbase.ErrAgentUnusable, err)
	}
	s, err := b.open(ctx, spec)
	if err != nil {
		return "", fmt.Errorf("daemon: %w", err)
	}
	return s.id, nil
}

func (b *Bridge) supports(spec channelbase.SessionSpec) error {
	for _, server := range spec.MCPServers {
		if server.Name != channelbase.ToolServer || b.cfg.Tools.URL == "" {
			return fmt.Errorf("the daemon cannot give one session the MCP server %q; put it in the daemon's own settings", server.Name)
		}
	}
	if b.cfg.Tools.URL != "" && (spec.Mode == channelbase.ModeAuto || spec.Mode == channelbase.ModeYolo) {
		return fmt.Errorf("in mode %q the daemon may call qtag's tools unasked, and their room is then unknown; choose a stricter mode", spec.Mode)
	}
	return nil
}

func (b *Bridge) open(ctx context.Context, spec channelbase.SessionSpec) (*session, error) {
	if s := b.find(spec.Resume); s != nil && s.spec.Cwd == spec.Cwd {
		if mode := s.mode.Load(); mode != nil && *mode == string(spec.Mode) && b.rests(s) {
			s.spec = spec
			return s, nil
		}
		if err := b.setMode(ctx, s, spec.Mode); refused(err).status != http.StatusNotFound {
			s.spec = spec
			return s, err
		}
	}
	b.forget(spec.Resume)
	s, err := b.attach(ctx, spec)
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sessions[s.id] = s
	return s, nil
}

func (b *Bridge) setMode(ctx context.Context, s *session, mode channelbase.ApprovalMode) error {
	s.mode.Store(nil)
	reply, err := b.api.post(ctx, s.path+"/approval-mode", object{"mode": mode})
	if err != nil {
		return err
	}
	if reply.Get("mode").Str != string(mode) {
		return fmt.Errorf("the daemon did not confirm the mode %q", mode)
	}
	s.mode.CompareAndSwap(nil, new(string(mode))) // what the stream has told meanwhile may be newer
	return nil
}

// attach creates or resumes a session, and checks it. After a restart of the
// daemon no prompt is sent without coming through here.
func (b *Bridge) attach(ctx context.Context, spec channelbase.SessionSpec) (*session, error) {
	can, err := b.capabilities(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{spec: spec, cwd: paths.Resolve(cmp.Or(spec.Cwd, can.Get("workspaceCwd").Str))}
	if err := b.register(ctx, s.cwd, can.Get("workspaces").Array()); err != nil {
		return nil, err
	}
	if err := b.verify(ctx, b.lockdown.ofWorkspace(s.cwd)); err != nil {
		return nil, err
	}
	state, err := b.start(ctx, s)
	if err != nil {
		return nil, err
	}
	s.id = cmp.Or(spec.Resume, router.SessionID(strings.Clone(state.Get("sessionId").Str)))
	if s.id == "" || spec.Resume == "" && state.Get("attached").Bool() {
		return nil, fmt.Errorf("%w: the daemon did not make a session of the room's own", channelbase.ErrAgentUnusable)
	}
	s.path, s.stale = sessionPath(s.id), state.Get("hasActivePrompt").Bool()
	if err = b.prepare(ctx, s); err != nil && (spec.Resume == "" || errors.Is(err, channelbase.ErrAgentUnusable)) {
		ctx, cancel := b.withGrace(ctx)
		defer cancel()
		_ = b.api.remove(ctx, s.path) // or else the daemon reaps it
	}
	return s, err
}

func (b *Bridge) prepare(ctx context.Context, s *session) error {
	if err := b.verify(ctx, b.lockdown.ofSession(s)); err != nil {
		return err
	}
	state, err := b.api.get(ctx, s.path+"/context")
	if err != nil {
		return err
	}
	s.model = strings.Clone(relay.QwenModel(state.Get("state.models.currentModelId").Str))
	return b.setMode(ctx, s, s.spec.Mode) // the reply to a resume does not confirm it
}

// start asks for the session. At the limit it first frees what an earlier run left open.
func (b *Bridge) start(ctx context.Context, s *session) (gjson.Result, error) {
	b.mu.Lock()
	retryAt, wasFull := b.full[s.cwd]
	delete(b.full, s.cwd)
	b.mu.Unlock()
	if wasFull {
		if err := lanes.Sleep(ctx, b.cfg.Clock, b.cfg.Clock.Until(retryAt)); err != nil {
			return gjson.Result{}, err
		}
	}
	path, body := sessionPath(s.spec.Resume)+"/resume", object{"cwd": s.cwd, "approvalMode": s.spec.Mode}
	if s.spec.Resume == "" { // without that scope, all callers share one session
		path, body["sessionScope"], body["sourceType"], body["sourceId"] = "/session", "thread", "channel", owner
	}
	state, err := b.api.post(ctx, path, body)
	if refused(err).code == codeSessionLimit && b.closeOrphans(ctx, s.cwd) {
		state, err = b.api.post(ctx, path, body)
	}
	switch r := refused(err); {
	case r.code == codeSessionLimit:
		b.mu.Lock()
		defer b.mu.Unlock()
		b.full[s.cwd] = b.cfg.Clock.Now().Add(r.retryAfter)
		return state, fmt.Errorf("%w: %w", channelbase.ErrSessionLimit, err)
	case r.code == codeNoSession && s.spec.Resume != "":
		return state, fmt.Errorf("%w: %w", channelbase.ErrSessionGone, err)
	case strings.Contains(r.text, "Authentication required"):
		return state, fmt.Errorf("%w: %w", channelbase.ErrAgentUnusable, err)
	}
	return state, err
}

// closeOrphans closes a workspace's idle sessions that are qtag's but not this
// bridge's, and reports whether there were any. They stay resumable.
func (b *Bridge) closeOrphans(ctx context.Context, cwd string) (closed bool) {
	live, _ := b.api.get(ctx, workspacePath(cwd)+"/sessions/live-state") // without it, there are none
	for _, name := range names(live.Get("sessions.#(hasActivePrompt==false)#.sessionId")) {
		id := router.SessionID(name)
		if b.find(id) != nil {
			continue
		}
		status, _ := b.api.get(ctx, sessionPath(id)+"/status")
		// A young one may be in the middle of being opened, here or by a replica.
		young := b.cfg.Clock.Since(status.Get("createdAt").Time()) < 2*grace
		if status.Get("sourceId").Str == owner && !young && !status.Get("hasActivePrompt").Bool() && b.api.remove(ctx, sessionPath(id)) == nil {
			closed = true
		}
	}
	return closed
}

func (b *Bridge) find(id router.SessionID) *session {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.sessions[id]
}

func (b *Bridge) forget(id router.SessionID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.resting[b.sessions[id]].close()
	delete(b.sessions, id)
}

// Close implements [channelbase.Bridge]. It also ends a prompt from an earlier run.
func (b *Bridge) Close(ctx context.Context, id router.SessionID) error {
	b.forget(id)
	if err := b.api.remove(ctx, sessionPath(id)); err != nil {
		return fmt.Errorf("daemon: %w", err)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.full) // there may be room now
	return nil
}
