package postgres

import (
	"context"
	"database/sql"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"qtag/store"
)

// maxPayload is a little under what NOTIFY takes.
const maxPayload = 7900

type transaction struct {
	*cluster
	conn   *sql.Conn
	ctx    context.Context
	serial int64 // zero while qtag_commits is being made
}

// Begin implements [store.Cluster]. The lease is checked under the lock, so
// whatever a replica commits comes before anything that its successor does.
func (c *cluster) Begin(conn *sql.Conn) (store.Transaction, error) {
	t, held := &transaction{cluster: c, conn: conn, ctx: c.ctx}, c.held()
	if held != nil {
		if t.ctx = held.ctx; !held.Valid() && !held.isReleased() {
			return nil, store.ErrLeaseLost
		}
	}
	// The time-out frees the lock from a process that froze while holding it, and
	// the name lets the others end its session if it froze in mid-statement.
	script := fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED;
		SET LOCAL idle_in_transaction_session_timeout = %d; SET LOCAL application_name = 'qtag %s';
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';`, c.LeaseTime.Milliseconds()/2, held.ID())
	if c.writes.Load() > 0 {
		t.serial = c.writes.Add(1)
		script += fmt.Sprintf(`INSERT INTO qtag_commits VALUES ('%s', %d, now())
			ON CONFLICT (origin) DO UPDATE SET serial = excluded.serial, at = excluded.at;`, c.origin, t.serial)
	}
	script += fmt.Sprintf(`SELECT pg_advisory_xact_lock(%d);`, c.lock)
	if held != nil {
		script += fmt.Sprintf(`SELECT id FROM qtag_replicas WHERE id = '%s'`, held.id)
	}
	standing, err := run(t.ctx, conn, script)
	if held != nil && (held.ctx.Err() != nil || err == nil && standing == "" && held.struckOff()) {
		return nil, store.ErrLeaseLost
	}
	return t, err
}

// run sends several statements in one round trip, since every other writer may be
// waiting. It returns the first value of the last query.
func run(ctx context.Context, conn *sql.Conn, script string) (value string, err error) {
	err = conn.Raw(func(raw any) error {
		results, err := raw.(*stdlib.Conn).Conn().PgConn().Exec(ctx, script).ReadAll()
		for _, result := range results {
			if len(result.Rows) > 0 {
				value = string(result.Rows[0][0])
			} else if result.CommandTag.Select() {
				value = ""
			}
		}
		return err
	})
	return value, err
}

func (t *transaction) Context() context.Context { return t.ctx }

func (t *transaction) Commit(notices []store.Notice) error {
	var script strings.Builder
	for _, notice := range notices {
		fmt.Fprintf(&script, `NOTIFY %s, '%s';`, t.channel(), encodeNotice(t.origin, notice))
	}
	// In a failed transaction COMMIT would roll back and report no error; SELECT does.
	script.WriteString(`SELECT 1; COMMIT`)
	_, err := run(t.ctx, t.conn, script.String())
	if _, refused := errors.AsType[*pgconn.PgError](err); err == nil || refused && !isOutage(err) || t.serial == 0 {
		return err
	}
	return t.settle(err)
}

// settle finds out what became of a commit whose reply was lost, so that a caller
// who tries again does not store the same thing twice. It asks for a row rather
// than a transaction's id, which a server that has crashed may give out again.
func (t *transaction) settle(lost error) error {
	ctx, cancel := context.WithTimeout(t.ctx, t.LeaseTime)
	defer cancel()
	for {
		switch latest, err := t.latestCommit(ctx); {
		case err == nil && latest == strconv.FormatInt(t.serial, 10):
			return nil
		case err == nil:
			return fmt.Errorf("%w: %w", store.ErrInterrupted, lost)
		case !pause(ctx, retryPause):
			return fmt.Errorf("cannot tell whether the write was committed: %w", lost)
		}
	}
}

// latestCommit takes the lock, and so waits for the transaction's end.
func (c *cluster) latestCommit(ctx context.Context) (string, error) {
	conn, err := c.handle.Conn(ctx)
	if err != nil {
		return "", err
	}
	defer conn.Close() // pgx discards one that is left in a transaction
	return run(ctx, conn, fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(%d);
		SELECT serial FROM qtag_commits WHERE origin = '%s'; COMMIT`, c.lock, c.origin))
}

// encodeNotice gives text that is safe in any SQL literal.
func encodeNotice(origin string, notice store.Notice) string {
	payload := origin + " " + base64.StdEncoding.EncodeToString([]byte(notice.Topic)) + " " + base64.StdEncoding.EncodeToString([]byte(notice.Detail))
	if len(payload) > maxPayload {
		return origin
	}
	return payload
}

// decodeNotice makes of anything else the zero notice, which has every
// subscriber look for itself.
func decodeNotice(payload string) (origin string, notice store.Notice) {
	origin, rest, _ := strings.Cut(payload, " ")
	encodedTopic, encodedDetail, _ := strings.Cut(rest, " ")
	topic, topicErr := base64.StdEncoding.DecodeString(encodedTopic)
	detail, detailErr := base64.StdEncoding.DecodeString(encodedDetail)
	if topicErr != nil || detailErr != nil {
		return origin, store.Notice{}
	}
	return origin, store.Notice{Topic: string(topic), Detail: string(detail)}
}
