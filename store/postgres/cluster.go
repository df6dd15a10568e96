package postgres

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jonboulle/clockwork"

	"qtag/internal/lanes"
	"qtag/store"
)

// retryPause spaces attempts to reach a database that is away.
const retryPause = 250 * time.Millisecond

// cluster is the [store.Cluster]. It runs on real time: a lease means nothing on
// any other.
type cluster struct {
	Config
	handle  *sql.DB
	sockets *sockets // those of a pool that Open made
	// lock is the advisory lock, and names the notification channel. It comes from
	// the schema, so that installations in one database leave each other alone.
	lock int64
	// origin names this process's notices and its row of qtag_commits.
	origin string
	// writes numbers its transactions. It is zero until that table exists.
	writes atomic.Int64

	ctx     context.Context // ends on close
	stop    context.CancelFunc
	workers sync.WaitGroup

	joining chan struct{} // held while a lease is taken or given up
	mu      sync.Mutex
	lease   *lease
}

func newCluster(ctx context.Context, handle *sql.DB, sockets *sockets, config Config) (*cluster, error) {
	var schema sql.NullString
	var encoding string
	if err := handle.QueryRowContext(ctx, `SELECT current_schema(), current_setting('server_encoding')`).Scan(&schema, &encoding); err != nil {
		return nil, err
	}
	if !schema.Valid {
		return nil, errors.New("the search path names no schema that exists")
	}
	if encoding != "UTF8" && encoding != "SQL_ASCII" {
		return nil, fmt.Errorf("the database's encoding is %s, which cannot hold every message; use UTF8", encoding)
	}
	sum := sha256.Sum256([]byte("qtag " + schema.String))
	c := &cluster{Config: config, handle: handle, sockets: sockets, origin: rand.Text()[:16], joining: make(chan struct{}, 1)}
	c.lock = int64(binary.BigEndian.Uint64(sum[:]) >> 1)
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c, nil
}

func (c *cluster) close() {
	c.courtesy(`DELETE FROM qtag_commits WHERE origin = $1`, c.origin)
	c.stop()
	c.workers.Wait()
}

// courtesy tidies up what would otherwise expire, and reports whether it could.
func (c *cluster) courtesy(statement, key string) bool {
	ctx, cancel := context.WithTimeout(c.ctx, time.Second)
	defer cancel()
	_, err := c.handle.ExecContext(ctx, statement, key)
	return err == nil
}

func (c *cluster) channel() string { return fmt.Sprint("qtag_", c.lock) }

func pause(ctx context.Context, d time.Duration) bool {
	return lanes.Sleep(ctx, clockwork.NewRealClock(), d) == nil
}

// Listen implements [store.Cluster].
func (c *cluster) Listen(hear func(store.Notice)) {
	c.workers.Go(func() {
		for ok := true; ok; ok = pause(c.ctx, retryPause) {
			if err := c.listen(hear); c.ctx.Err() == nil {
				c.Logger.Debug("not listening for other replicas", "error", err)
			}
		}
	})
}

func (c *cluster) listen(hear func(store.Notice)) error {
	conn, err := c.handle.Conn(c.ctx)
	if err != nil {
		return err
	}
	// A listening session must not return to the pool.
	defer func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }()
	// The wait is outside Raw, whose lock is also needed to close any statement that
	// was once prepared here. Nobody else uses the session while conn is held.
	var session *pgx.Conn
	if err := conn.Raw(func(raw any) error { session = raw.(*stdlib.Conn).Conn(); return nil }); err != nil {
		return err
	}
	_, err = session.Exec(c.ctx, "LISTEN "+c.channel())
	if err == nil {
		hear(store.Notice{})
	}
	for err == nil {
		quiet, cancel := context.WithTimeout(c.ctx, c.LeaseTime)
		notification, _ := session.WaitForNotification(quiet)
		cancel()
		if notification == nil { // silence, or a dead connection
			check, cancel := context.WithTimeout(c.ctx, c.LeaseTime)
			err = session.Ping(check)
			cancel()
		} else if origin, notice := decodeNotice(notification.Payload); origin != c.origin {
			hear(notice)
		}
	}
	return err
}

// Outlast implements [store.Cluster]. So an outage is either unseen by a running
// turn, or ends the lease and is recovered from like a crash.
func (c *cluster) Outlast(ctx context.Context, err error) bool {
	held := c.held()
	return held != nil && isOutage(err) && held.Valid() && pause(ctx, retryPause)
}

// isOutage tells a fault of the connection from one of the statement.
func isOutage(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// Connections, shut-downs and start-ups, our own idle time-out, and a full server.
		return strings.HasPrefix(refusal.Code, "08") || strings.HasPrefix(refusal.Code, "57P") || refusal.Code == "25P03" || refusal.Code == "53300"
	}
	_, network := errors.AsType[net.Error](err)
	return network || pgconn.SafeToRetry(err) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone)
}
