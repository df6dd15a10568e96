package channelbase

import (
	"context"
	"errors"
	"sync"
	"time"

	"qtag/internal/guard"
	"qtag/internal/lanes"
	"qtag/router"
	"qtag/store"
)

const (
	// openAttempts, a second apart and doubling, outlast an agent's restart.
	openAttempts = 6
	closeTimeout = 10 * time.Second
)

// sessions tracks the sessions that are open in the agent. The router has the rest.
type sessions struct {
	*env
	outbox *outbox

	mu   sync.Mutex
	live map[router.Key]*session
}

type session struct {
	router.Session // read and written only by whoever holds the session
	route          router.Key
	agent          *agentTerms // what it was last opened with

	held    chan struct{} // closed on release; nil while idle
	idleAt  time.Time
	cleared bool // the route has been unbound since Session was read
}

// hold takes a route's session, waiting if it is being closed.
func (ss *sessions) hold(ctx context.Context, route router.Key) (*session, error) {
	for {
		ss.mu.Lock()
		s := ss.live[route]
		if s == nil {
			s = &session{route: route, agent: ss.terms().agent}
			ss.live[route] = s
		}
		held, cleared := s.held, s.cleared
		if held == nil {
			s.held = make(chan struct{})
		}
		ss.mu.Unlock()
		switch {
		case held == nil && cleared:
			ss.close(ctx, s)
		case held == nil:
			return s, nil
		default:
			select {
			case <-held:
			case <-ctx.Done():
				return nil, context.Cause(ctx)
			}
		}
	}
}

func (ss *sessions) release(s *session) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	close(s.held)
	s.held, s.idleAt = nil, ss.clock.Now()
}

// close releases a held session in the agent as well.
func (ss *sessions) close(ctx context.Context, s *session) {
	ss.closeInAgent(ctx, s.agent.bridge, s.ID)
	ss.mu.Lock()
	defer ss.mu.Unlock()
	delete(ss.live, s.route)
	close(s.held)
}

func (ss *sessions) closeInAgent(ctx context.Context, bridge Bridge, id router.SessionID) {
	if id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	if err := guard.Call(func() error { return bridge.Close(ctx, id) }); err != nil {
		ss.log.Warn("cannot close a session", "session", id, "error", err)
	}
}

// move has a held session opened on the present terms from now on.
func (ss *sessions) move(ctx context.Context, s *session) {
	if present := ss.terms().agent; s.agent != present {
		ss.closeInAgent(ctx, s.agent.bridge, s.ID)
		s.agent = present
	}
}

// load finds out which session a held route has, if that is not known yet.
func (ss *sessions) load(ctx context.Context, s *session) (err error) {
	if s.ID == "" {
		s.Session, err = ss.router.Session(ctx, s.route)
	}
	return err
}

// open readies a loaded session for a turn, and tells the room if its
// conversation could not be kept.
func (ss *sessions) open(ctx context.Context, s *session, turn *Turn, spec SessionSpec) error {
	before, notice := s.Session, say.sessionLost
	if spec.Resume = before.ID; before.ID != "" && before.Cwd != spec.Cwd {
		ss.closeInAgent(ctx, s.agent.bridge, s.ID)
		spec.Resume, notice = "", say.workspaceChanged
	}
	id, err := ss.openInAgent(ctx, s.agent.bridge, spec)
	if errors.Is(err, ErrSessionGone) && spec.Resume != "" {
		ss.log.Warn("the agent has lost a session; starting another", "ref", turn.ID, "route", s.route, "error", err)
		spec.Resume = ""
		id, err = ss.openInAgent(ctx, s.agent.bridge, spec)
	}
	if err != nil || spec.Resume != "" && id == spec.Resume {
		return err
	}
	s.Session = router.Session{ID: id, Cwd: spec.Cwd}
	return ss.persist(ctx, func(tx *store.Tx) error {
		if err := ss.bind(tx, s); err != nil || !before.Primed {
			return err
		}
		return ss.outbox.add(tx, turn.letter(purposeNotice, notice))
	})
}

func (ss *sessions) openInAgent(ctx context.Context, bridge Bridge, spec SessionSpec) (router.SessionID, error) {
	for attempt, pause := 1, time.Second; ; {
		id, err := bridge.Open(ctx, spec)
		full := errors.Is(err, ErrSessionLimit)
		switch {
		case err == nil || ctx.Err() != nil || errors.Is(err, ErrSessionGone) || errors.Is(err, ErrAgentUnusable):
			return id, err
		case full && ss.closeOldest(ctx):
			continue
		case full: // another channel or a running turn will free one; the turn's deadline bounds the wait
			_ = ss.db.Write(ctx, func(tx *store.Tx) error { tx.Notify(topicAgentFull, ss.name); return nil }) // it is asked again
		case attempt == openAttempts:
			return "", err
		default:
			ss.log.Warn("cannot open a session; trying again", "route", spec.Route, "error", err)
			attempt, pause = attempt+1, time.Second<<(attempt-1)
		}
		if err := lanes.Sleep(ctx, ss.clock, pause); err != nil {
			return "", err
		}
	}
}

// bind stores a held session, unless /clear has come in the meantime.
func (ss *sessions) bind(tx *store.Tx, s *session) error {
	ss.mu.Lock()
	cleared := s.cleared
	ss.mu.Unlock()
	if cleared {
		return nil
	}
	return ss.router.Bind(tx, s.route, s.Session)
}

// clear gives a route a fresh session from its next turn on.
func (ss *sessions) clear(tx *store.Tx, route router.Key) error {
	mark := func() {
		ss.mu.Lock()
		defer ss.mu.Unlock()
		if s := ss.live[route]; s != nil {
			s.cleared = true
		}
	}
	mark()               // for a bind later in this commit
	tx.AfterCommit(mark) // for a turn that reads the route before it
	return ss.router.Unbind(tx, route)
}
