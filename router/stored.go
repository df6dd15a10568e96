package router

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"qtag/store"
)

var schema = store.Schema{Name: "router", Steps: []string{`
	CREATE TABLE qtag_routes (
		route   TEXT PRIMARY KEY,
		session TEXT NOT NULL,
		cwd     TEXT NOT NULL,
		primed  BOOLEAN NOT NULL,
		told    TEXT NOT NULL
	)`,
}}

// Stored is the [SessionRouter] that keeps routes in the store.
type Stored struct {
	db    *store.DB
	scope Scope
}

// New returns a router for a scope. The empty scope is [ScopeUser].
func New(ctx context.Context, db *store.DB, scope Scope) (*Stored, error) {
	scope = cmp.Or(scope, ScopeUser)
	if !slices.Contains([]Scope{ScopeUser, ScopeThread, ScopeChatThread, ScopeSingle}, scope) {
		return nil, fmt.Errorf("router: scope %q is not user, thread, chat_thread or single", scope)
	}
	if err := db.Migrate(ctx, schema); err != nil {
		return nil, err
	}
	return &Stored{db, scope}, nil
}

// Scope implements [SessionRouter].
func (r *Stored) Scope() Scope { return r.scope }

// Route implements [SessionRouter].
func (r *Stored) Route(address Address) Key { return r.scope.Route(address) }

// Session implements [SessionRouter].
func (r *Stored) Session(ctx context.Context, route Key) (Session, error) {
	session, _, err := store.One(r.db.Read(ctx), func(row store.Row) (s Session, err error) {
		err = row.Scan(&s.ID, &s.Cwd, &s.Primed, &s.Instructions)
		return s, err
	}, `SELECT session, cwd, primed, told FROM qtag_routes WHERE route = $1`, route)
	return session, err
}

// RouteOf returns the route that has a session now, or the empty key.
func (r *Stored) RouteOf(ctx context.Context, session SessionID) (Key, error) {
	route, _, err := store.One(r.db.Read(ctx), store.Column[Key], `SELECT route FROM qtag_routes WHERE session = $1 ORDER BY route LIMIT 1`, session)
	return route, err
}

// Sessions returns the session of every route that has one.
func (r *Stored) Sessions(ctx context.Context) (map[Key]Session, error) {
	sessions := map[Key]Session{}
	err := store.Each(r.db.Read(ctx), func(row store.Row) error {
		var route Key
		var s Session
		err := row.Scan(&route, &s.ID, &s.Cwd, &s.Primed, &s.Instructions)
		sessions[route] = s
		return err
	}, `SELECT route, session, cwd, primed, told FROM qtag_routes`)
	return sessions, err
}

// Bind implements [SessionRouter].
func (r *Stored) Bind(tx *store.Tx, route Key, session Session) error {
	return tx.Do(`INSERT INTO qtag_routes (route, session, cwd, primed, told) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (route) DO UPDATE SET session = excluded.session, cwd = excluded.cwd, primed = excluded.primed, told = excluded.told`,
		route, session.ID, session.Cwd, session.Primed, session.Instructions)
}

// Unbind implements [SessionRouter].
func (r *Stored) Unbind(tx *store.Tx, route Key) error {
	return tx.Do(`DELETE FROM qtag_routes WHERE route = $1`, route)
}

// SessionIDs lists the sessions that routes are bound to.
func (r *Stored) SessionIDs(ctx context.Context) ([]SessionID, error) {
	return store.All(r.db.Read(ctx), store.Column[SessionID], `SELECT session FROM qtag_routes`)
}
