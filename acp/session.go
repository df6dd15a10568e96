package acp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"qtag/acp/internal/jsonrpc"
	"qtag/acp/internal/relay"
	"qtag/channelbase"
	"qtag/router"
)

// session is a conversation that is open in a process.
type session struct {
	id     router.SessionID
	wireID string // the agent's id for it
	agent  *agent
	cwd    string

	// These are guarded by agent.mu.
	modes, models selector
	mode          channelbase.ApprovalMode // the last that was set
	modeID        string                   // and what the agent calls it
	turn          *relay.Turn
	// stuck is set if the agent would neither cancel a prompt nor close the
	// session. It is closed when that prompt does end.
	stuck <-chan struct{}
}

// current returns the running turn, if there is a session and a turn.
func (s *session) current() *relay.Turn {
	if s == nil {
		return nil
	}
	return s.turn
}

// Open implements [channelbase.Bridge]. It waits for the agent to start.
func (b *Bridge) Open(ctx context.Context, spec channelbase.SessionSpec) (router.SessionID, error) {
	s, err := b.reuse(ctx, spec)
	if err == nil && s == nil {
		s, err = b.attach(ctx, spec)
	}
	if err != nil {
		return "", fmt.Errorf("acp: %w", err)
	}
	if err := s.setMode(ctx, spec.Mode); err != nil {
		// A new session's id is about to be lost, and nobody would close a spare.
		if spec.Resume == "" || spec.Isolated || says(err, saysGone) {
			_ = b.release(context.WithoutCancel(ctx), s)
		}
		return "", fmt.Errorf("acp: %w", err)
	}
	return s.id, nil
}

func (b *Bridge) find(id router.SessionID) *session {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.sessions[id]
}

// reuse returns the session if it is open in the right place. If it is open
// elsewhere it is closed there, as that copy is about to go stale.
func (b *Bridge) reuse(ctx context.Context, spec channelbase.SessionSpec) (*session, error) {
	s := b.find(spec.Resume)
	if s == nil {
		return nil, nil
	}
	if stuck := s.stuckOn(); stuck != nil {
		select {
		case <-stuck:
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for the agent to give up the session's last turn: %w", context.Cause(ctx))
		}
	}
	if s.agent.usable() && s.agent.spare == spec.Isolated && s.cwd == spec.Cwd {
		return s, nil
	}
	if err := b.release(ctx, s); err != nil {
		b.cfg.Logger.Warn("the agent did not close a session that is moving", "session", s.id, "error", err)
	}
	return nil, context.Cause(ctx)
}

func (s *session) stuckOn() <-chan struct{} {
	s.agent.mu.Lock()
	defer s.agent.mu.Unlock()
	return s.stuck
}

// attach creates or restores a session in the main process or a new spare.
func (b *Bridge) attach(ctx context.Context, spec channelbase.SessionSpec) (*session, error) {
	a, err := b.processFor(ctx, spec)
	if err != nil {
		return nil, err
	}
	s, err := a.openSession(ctx, spec)
	if err == nil {
		err = b.register(s)
	}
	if err == nil {
		if err = s.setModel(ctx); err != nil {
			_ = b.release(context.WithoutCancel(ctx), s)
		}
	}
	if err != nil && a.spare {
		a.stop()
	}
	return s, err
}

func (b *Bridge) processFor(ctx context.Context, spec channelbase.SessionSpec) (*agent, error) {
	if !spec.Isolated {
		return b.awaitMain(ctx)
	}
	select {
	case b.spares <- struct{}{}:
		return b.start(ctx, true)
	case <-b.life.Done():
		return nil, errStopped
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (a *agent) openSession(ctx context.Context, spec channelbase.SessionSpec) (*session, error) {
	if a.qwen {
		if err := a.bridge.plan.Write(); err != nil {
			return nil, fmt.Errorf("writing the lock-down: %w", err)
		}
	}
	s := &session{id: spec.Resume, wireID: string(spec.Resume), agent: a, cwd: spec.Cwd}
	params := object{"cwd": spec.Cwd, "mcpServers": a.mcpServers(spec.MCPServers)}
	var state gjson.Result
	var err error
	if spec.Resume == "" {
		state, err = a.call(ctx, "session/new", params)
	} else {
		params["sessionId"] = s.wireID
		state, err = a.restore(ctx, params)
	}
	if says(err, saysFull) {
		return nil, fmt.Errorf("%w: %w", channelbase.ErrSessionLimit, err)
	}
	if err != nil {
		return nil, err
	}
	if spec.Resume == "" {
		if s.wireID = own(state.Get("sessionId")); s.wireID == "" {
			return nil, errors.New("session/new: the agent gave no session id")
		}
		s.id = router.SessionID(s.wireID)
		if !a.canRestore() { // its next process may well count from 1 again
			s.id += router.SessionID("@" + rand.Text()[:8])
		}
	}
	s.observe(state)
	return s, nil
}

// restore prefers resume, since load replays the whole history.
func (a *agent) restore(ctx context.Context, params object) (state gjson.Result, err error) {
	err = &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "the agent can neither resume nor load a session"}
	if a.can("sessionCapabilities.resume") {
		state, err = a.call(ctx, "session/resume", params)
	}
	if jsonrpc.Code(err) == jsonrpc.CodeMethodNotFound && a.can("loadSession") {
		state, err = a.call(ctx, "session/load", params)
	}
	if code := jsonrpc.Code(err); code == jsonrpc.CodeMethodNotFound || code == jsonrpc.CodeNotFound || says(err, saysGone) {
		err = fmt.Errorf("%w: %w", channelbase.ErrSessionGone, err)
	}
	return state, err
}

func (a *agent) mcpServers(servers []channelbase.MCPServer) []object {
	pairs := func(values map[string]string) []object {
		list := []object{}
		for _, name := range slices.Sorted(maps.Keys(values)) {
			list = append(list, object{"name": name, "value": values[name]})
		}
		return list
	}
	offered := []object{}
	for _, server := range servers {
		transport := "http"
		if server.SSE {
			transport = "sse"
		}
		switch allowed := a.bridge.cfg.AllowMCPServers; {
		case allowed != nil && !slices.Contains(allowed, server.Name):
			a.bridge.warnOnce(fmt.Sprintf("the MCP server %q is not among the allowed ones, so the agent does not get it", server.Name))
		case server.URL == "" && len(server.Command) > 0:
			offered = append(offered, object{"name": server.Name, "command": server.Command[0], "args": server.Command[1:], "env": pairs(server.Env)})
		case server.URL != "" && a.can("mcpCapabilities."+transport):
			offered = append(offered, object{"type": transport, "name": server.Name, "url": server.URL, "headers": pairs(server.Headers)})
		default:
			a.bridge.warnOnce(fmt.Sprintf("the agent cannot reach the MCP server %q over %s, so it goes without those tools", server.Name, transport))
		}
	}
	return offered
}

func (b *Bridge) register(s *session) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s.agent.life.Err() != nil {
		return fmt.Errorf("opening a session: %w", channelbase.ErrAgentDied)
	}
	if b.sessions[s.id] != nil {
		return fmt.Errorf("the agent gave the id %q to two sessions", s.id)
	}
	b.sessions[s.id] = s
	s.agent.mu.Lock()
	defer s.agent.mu.Unlock()
	s.agent.sessions[s.wireID] = s
	return nil
}

func (b *Bridge) forget(s *session) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sessions[s.id] == s {
		delete(b.sessions, s.id)
	}
	s.agent.mu.Lock()
	defer s.agent.mu.Unlock()
	delete(s.agent.sessions, s.wireID)
}

func (b *Bridge) forgetAll(a *agent) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.sessions, func(_ router.SessionID, s *session) bool { return s.agent == a })
}

// Close implements [channelbase.Bridge]. A session that the agent could not
// restore is kept open, unless it has a spare process to give back.
func (b *Bridge) Close(ctx context.Context, id router.SessionID) error {
	s := b.find(id)
	if s == nil || !s.agent.spare && (s.stuckOn() != nil || !s.agent.canRestore()) {
		return nil
	}
	if err := b.release(ctx, s); err != nil {
		return fmt.Errorf("acp: %w", err)
	}
	return nil
}

// release makes the bridge forget a session, and the agent too if it can.
func (b *Bridge) release(ctx context.Context, s *session) error {
	if s.agent.spare {
		s.agent.stop()
		return s.agent.awaitGone(ctx)
	}
	b.forget(s)
	if !s.agent.usable() {
		return nil
	}
	err := s.close(ctx)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, channelbase.ErrAgentDied) || says(err, saysGone) {
		return nil
	}
	return err
}

// close asks only an agent that claims to know how: some say yes to anything.
func (s *session) close(ctx context.Context) error {
	method := "session/close"
	if !s.agent.can("sessionCapabilities.close") {
		if !s.agent.qwen {
			return errors.ErrUnsupported
		}
		method = qwenClose
	}
	ctx, cancel := s.agent.bridge.withTimeout(ctx, 2*grace, context.DeadlineExceeded)
	defer cancel()
	_, err := s.agent.call(ctx, method, object{"sessionId": s.wireID})
	return err
}
