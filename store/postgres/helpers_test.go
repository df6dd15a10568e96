package postgres_test

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"qtag/store"
	"qtag/store/postgres"
	"qtag/store/storetest"
)

// shortLease is for tests that wait for one to run out.
const shortLease = 2 * time.Second

var notes = store.Schema{Name: "notes", Steps: []string{`CREATE TABLE qtag_notes (id {{serial}}, body TEXT NOT NULL)`}}

func open(t *testing.T, config postgres.Config) *store.DB {
	t.Helper()
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	db, err := postgres.Open(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	require.NoError(t, db.Migrate(t.Context(), notes))
	return db
}

func pair(t *testing.T) (a, b *store.DB) {
	t.Helper()
	config := postgres.Config{URL: storetest.PostgresURL(t)}
	return open(t, config), open(t, config)
}

func join(t *testing.T, db *store.DB) store.Lease {
	t.Helper()
	lease, err := db.Join(t.Context())
	require.NoError(t, err)
	t.Cleanup(lease.Release)
	return lease
}

func note(body string) func(*store.Tx) error {
	return func(tx *store.Tx) error { return tx.Do(`INSERT INTO qtag_notes (body) VALUES ($1)`, body) }
}

func noted(t *testing.T, db *store.DB) []string {
	t.Helper()
	bodies, err := store.All(db.Read(t.Context()), store.Column[string], `SELECT body FROM qtag_notes ORDER BY id`)
	require.NoError(t, err)
	return bodies
}

// wire is a proxy on loopback in front of the test's database.
type wire struct {
	URL, Direct string
	// LoseCommit and LoseReply break a connection once, before or after the server gets a commit.
	LoseCommit, LoseReply atomic.Bool
	// Down refuses connections, and reports on Refused.
	Down    atomic.Bool
	Refused chan struct{}

	mu     sync.Mutex
	conns  []net.Conn
	silent int // so many of conns carry nothing
}

func newWire(t *testing.T) *wire {
	t.Helper()
	w := &wire{Direct: storetest.PostgresURL(t), Refused: make(chan struct{}, 1)}
	address, err := url.Parse(w.Direct)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, query := address.Host, address.Query()
	query.Set("sslmode", "disable")
	address.Host, address.RawQuery = listener.Addr().String(), query.Encode()
	w.URL = address.String()
	var carrying sync.WaitGroup
	carrying.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			carrying.Go(func() { w.carry(client, server) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		w.Down.Store(true)
		w.Cut()
		carrying.Wait()
	})
	return w
}

func (w *wire) carry(client net.Conn, address string) {
	defer client.Close()
	w.mu.Lock()
	w.conns = append(w.conns, client)
	number := len(w.conns)
	w.mu.Unlock()
	if w.Down.Load() {
		select {
		case w.Refused <- struct{}{}:
		default:
		}
		return
	}
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	if err != nil {
		return
	}
	var replyLost atomic.Bool
	pump := func(from, to net.Conn, breaks func([]byte) bool) {
		defer to.Close()
		defer from.Close()
		for data := make([]byte, 64<<10); ; {
			n, err := from.Read(data)
			if err != nil || breaks(data[:n]) {
				return
			}
			w.mu.Lock()
			silent := number <= w.silent
			w.mu.Unlock()
			if !silent {
				_, _ = to.Write(data[:n]) // the next read fails
			}
		}
	}
	go pump(server, client, func([]byte) bool { return replyLost.Load() })
	pump(client, server, func(data []byte) bool {
		if !bytes.Contains(data, []byte("SELECT 1; COMMIT")) {
			return false
		}
		replyLost.Store(w.LoseReply.Swap(false))
		return w.LoseCommit.Swap(false)
	})
}

// Cut closes every connection.
func (w *wire) Cut() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, conn := range w.conns {
		conn.Close()
	}
}

// Silence leaves the connections so far open but dead, as after a failover.
func (w *wire) Silence() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.silent = len(w.conns)
}
