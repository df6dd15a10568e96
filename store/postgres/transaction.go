package postgres

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"qtag/store"
)

// maxPayload is a little under what NOTIFY takes.
const maxPayload = 7900

type transaction struct {
	*cluster
	conn *sql.Conn
	ctx  context.Context
	id   string
}

// Begin implements [store.Cluster]. The lease is checked under the lock, so
// whatever a replica commits comes before anything that its successor does.
func (c *cluster) Begin(conn *sql.Conn) (store.Transaction, error) {
	t, held := &transaction{cluster: c, conn: conn, ctx: c.ctx}, c.held()
	if held != nil {
		if t.ctx = held.ctx; !held.Valid() {
			return nil, store.ErrLeaseLost
		}
	}
	// The time-out frees the lock from a process that froze while holding it, and
	// the name lets the others end its session if it froze in mid-statement.
	_, err := conn.ExecContext(t.ctx, fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED;
		SET LOCAL idle_in_transaction_session_timeout = %d; SET LOCAL application_name = 'qtag %s';
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
		SELECT pg_advisory_xact_lock(%d)`, c.LeaseTime.Milliseconds()/2, held.ID(), c.lock))
	switch {
	case err != nil:
		return nil, err
	case held == nil:
		return t, conn.QueryRowContext(t.ctx, `SELECT pg_current_xact_id()::text`).Scan(&t.id)
	}
	var standing bool
	err = conn.QueryRowContext(t.ctx, `SELECT pg_current_xact_id()::text, EXISTS (SELECT 1 FROM qtag_replicas WHERE id = $1)`, held.id).Scan(&t.id, &standing)
	if err == nil && !standing {
		held.end(store.ErrLeaseLost)
		return nil, store.ErrLeaseLost
	}
	return t, err
}

func (t *transaction) Context() context.Context { return t.ctx }

func (t *transaction) Commit(notices []store.Notice) error {
	if len(notices) > 0 {
		payloads := make([]string, len(notices))
		for i, notice := range notices {
			payload, _ := json.Marshal(message{t.origin, notice}) // strings always encode
			if len(payload) > maxPayload {
				payload = []byte("{}") // which has every subscriber look for itself
			}
			payloads[i] = string(payload)
		}
		if _, err := t.conn.ExecContext(t.ctx, `SELECT pg_notify($1, payload) FROM unnest($2::text[]) payload`, t.channel(), payloads); err != nil {
			return err
		}
	}
	// In a failed transaction COMMIT would roll back and report no error; SELECT does.
	_, err := t.conn.ExecContext(t.ctx, `SELECT 1; COMMIT`)
	if err != nil && t.committedAfterAll() {
		return nil
	}
	return err
}

// committedAfterAll settles a commit whose reply was lost, so that a caller who
// tries again does not store the same thing twice.
func (t *transaction) committedAfterAll() bool {
	ctx, cancel := context.WithTimeout(t.ctx, t.LeaseTime)
	defer cancel()
	for {
		// An id that a crashed server never stored is, to it, from the future.
		var status sql.NullString
		err := t.handle.QueryRowContext(ctx, `SELECT CASE WHEN $1::text::xid8 < pg_current_xact_id() THEN pg_xact_status($1::text::xid8) END`, t.id).Scan(&status)
		if err == nil && status.String != "in progress" {
			return status.String == "committed"
		}
		if !pause(ctx, retryPause) {
			return false
		}
	}
}
