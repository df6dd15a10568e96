// Package daemontest is a fake "qwen serve", with an [acptest.Agent] behind it.
//
// It is as strict as the real one. Every route needs the token. A workspace must
// be registered, and cannot lie inside another. Callers share one session unless
// they ask for their own. A restored session is back in mode "auto", and its
// events are numbered anew. Streams replay only what a ring still holds. What it
// shows of its lock-down follows from the settings that it is given.
package daemontest

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"qtag/acp/acptest"
	"qtag/acp/internal/jsonrpc"
)

type object = map[string]any

// Config describes a daemon. Limits that are zero are those of the real one.
type Config struct {
	// Agent runs the prompts. Its MaxSessions is the daemon's.
	Agent *acptest.Agent
	// Token, if empty, lets anyone in.
	Token string
	// Workspace is the primary one.
	Workspace string
	// Settings are its system settings.
	Settings []byte
	// RingSize is how many events a session keeps, and ReplayBudget how many it replays at once.
	RingSize, ReplayBudget int
	MaxWorkspaces          int
}

// Daemon is an [http.Handler].
type Daemon struct {
	cfg    Config
	routes *http.ServeMux

	starting sync.Mutex // held while a process starts or stops

	mu         sync.Mutex
	life       string
	settings   gjson.Result
	workspaces map[string]string // their display names
	process    *process
	sessions   map[string]*session
	records    map[string]*record
	intercept  func(http.ResponseWriter, *http.Request) bool
}

// New returns a daemon, which must be closed.
func New(cfg Config) *Daemon {
	cfg.RingSize, cfg.ReplayBudget, cfg.MaxWorkspaces = cmp.Or(cfg.RingSize, 8000), cmp.Or(cfg.ReplayBudget, 8000), cmp.Or(cfg.MaxWorkspaces, 256)
	d := &Daemon{cfg: cfg, routes: http.NewServeMux(), sessions: map[string]*session{}, records: map[string]*record{}}
	d.routeWorkspaces()
	d.routeSessions()
	d.Restart(cfg.Settings)
	return d
}

// Restart kills the daemon and starts it with these settings. Only transcripts survive.
func (d *Daemon) Restart(settings []byte) {
	d.Close()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.life, d.settings, d.workspaces = uuid.NewString(), gjson.ParseBytes(settings), map[string]string{d.cfg.Workspace: ""}
}

// Close ends every session and stream, without a word.
func (d *Daemon) Close() {
	d.starting.Lock()
	defer d.starting.Unlock()
	d.mu.Lock()
	p := d.process
	for _, s := range d.sessions {
		d.end(s)
	}
	d.mu.Unlock()
	if p != nil {
		p.kill()
		<-p.gone
	}
}

// Reap closes the sessions that run no prompt, as the idle timeout does.
func (d *Daemon) Reap() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.sessions {
		if len(s.prompts) == 0 {
			d.close(s)
		}
	}
}

// DropStreams cuts the event streams that are open.
func (d *Daemon) DropStreams() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.sessions {
		s.drops++
		s.notify()
	}
}

// Intercept shows each request to a function first, which reports whether it has
// answered it. Nil ends that.
func (d *Daemon) Intercept(answer func(http.ResponseWriter, *http.Request) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.intercept = answer
}

// Sessions counts the open sessions.
func (d *Daemon) Sessions() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.sessions)
}

func (d *Daemon) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	intercept := d.intercept
	d.mu.Unlock()
	switch {
	case intercept != nil && intercept(w, r):
	case d.cfg.Token != "" && r.Header.Get("Authorization") != "Bearer "+d.cfg.Token:
		reply{http.StatusUnauthorized, object{"error": "Unauthorized"}}.write(w)
	default:
		d.routes.ServeHTTP(w, r)
	}
}

type reply struct {
	status int
	body   object
}

func ok(body object) reply { return reply{http.StatusOK, body} }

func refuse(status int, code, text string) reply {
	return reply{status, object{"error": text, "code": code}}
}

func (r reply) write(w http.ResponseWriter) {
	if r.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "5")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.status)
	if r.body != nil {
		_ = json.NewEncoder(w).Encode(r.body) // the client has gone
	}
}

// route adds a handler that runs under the lock.
func (d *Daemon) route(pattern string, handle func(r *http.Request, body gjson.Result) reply) {
	d.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 10<<20))
		if err != nil {
			refuse(http.StatusRequestEntityTooLarge, "", "Request body too large").write(w)
			return
		}
		d.mu.Lock()
		answer := handle(r, gjson.ParseBytes(body))
		d.mu.Unlock()
		answer.write(w)
	})
}

// process is one life of the agent.
type process struct {
	daemon *Daemon
	conn   *jsonrpc.Conn
	kill   func()
	gone   chan struct{}
}

// call asks the agent, and starts it if need be. The lock is let go meanwhile.
func (d *Daemon) call(method string, params object) (gjson.Result, error) {
	d.mu.Unlock()
	defer d.mu.Lock()
	return d.running().conn.Call(context.Background(), method, params)
}

func (d *Daemon) running() *process {
	d.starting.Lock()
	defer d.starting.Unlock()
	d.mu.Lock()
	p := d.process
	d.mu.Unlock()
	if p != nil {
		return p
	}
	ctx, kill := context.WithCancel(context.Background())
	p = &process{daemon: d, conn: jsonrpc.NewConn(), kill: kill, gone: make(chan struct{})}
	d.mu.Lock()
	d.process = p
	d.mu.Unlock()
	stdin, toAgent := io.Pipe()
	fromAgent, stdout := io.Pipe()
	go func() {
		_ = d.cfg.Agent.Serve(ctx, stdin, stdout) // however it ends, it has died
		stdin.Close()
		stdout.Close()
	}()
	go func() { _ = p.conn.Write(toAgent) }()
	go func() {
		p.conn.Read(fromAgent, p)
		p.died()
	}()
	_, _ = p.conn.Call(ctx, "initialize", object{"protocolVersion": 1}) // the next call fails too
	return p
}

func (p *process) died() {
	d := p.daemon
	d.mu.Lock()
	d.process = nil
	for _, s := range d.sessions {
		s.publish("turn_error", object{"message": "agent channel closed"})
		s.publish("session_died", object{"reason": "channel_closed"})
		d.end(s)
	}
	d.mu.Unlock()
	p.conn.Close()
	p.kill()
	close(p.gone)
}

func (p *process) Junk([]byte, error) {}

func (p *process) Handle(method string, id jsonrpc.ID, params gjson.Result) {
	p.daemon.mu.Lock()
	defer p.daemon.mu.Unlock()
	switch s := p.daemon.sessions[params.Get("sessionId").Str]; {
	case s == nil:
	case method == "session/update":
		s.update(params.Get("update"))
	case method == "session/request_permission":
		s.request(id, params)
	}
}
