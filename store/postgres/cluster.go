package postgres

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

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
	handle *sql.DB
	// lock is the advisory lock, and names the notification channel. It comes from
	// the schema, so that installations in one database leave each other alone.
	lock int64
	// origin lets the listener drop this process's own notices.
	origin string

	ctx     context.Context // ends on close
	stop    context.CancelFunc
	workers sync.WaitGroup

	joining chan struct{} // held while a lease is taken or given up
	mu      sync.Mutex
	lease   *lease
}

func newCluster(ctx context.Context, handle *sql.DB, config Config) (*cluster, error) {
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
	c := &cluster{Config: config, handle: handle, lock: int64(binary.BigEndian.Uint64(sum[:]) >> 1), origin: rand.Text()[:8], joining: make(chan struct{}, 1)}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c, nil
}

func (c *cluster) close() {
	c.stop()
	c.workers.Wait()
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

// message is one notification.
type message struct {
	Origin string
	store.Notice
}

func (c *cluster) listen(hear func(store.Notice)) error {
	conn, err := c.handle.Conn(c.ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(raw any) error {
		session := raw.(*stdlib.Conn).Conn()
		_, err := session.Exec(c.ctx, "LISTEN "+c.channel())
		if err == nil {
			hear(store.Notice{})
		}
		for err == nil {
			quiet, cancel := context.WithTimeout(c.ctx, c.LeaseTime)
			notification, waitErr := session.WaitForNotification(quiet)
			cancel()
			var m message
			switch {
			case waitErr != nil: // silence, or a dead connection
				check, cancel := context.WithTimeout(c.ctx, c.LeaseTime)
				err = session.Ping(check)
				cancel()
			case json.Unmarshal([]byte(notification.Payload), &m) == nil && m.Origin != c.origin:
				hear(m.Notice)
			}
		}
		return errors.Join(err, driver.ErrBadConn) // a listening session must not return to the pool
	})
}
