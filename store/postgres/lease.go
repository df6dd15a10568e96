package postgres

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"qtag/store"
)

// beats is how many times a lease is renewed within its time.
const beats = 10

// lease is a row of qtag_replicas, which the whole process shares.
type lease struct {
	id string
	// ctx ends if the lease is lost. A release leaves it, and so the writes that
	// are under way, alone.
	ctx context.Context
	end context.CancelCauseFunc
	// until is when it runs out by this process's clock, which is before it does
	// by the database's.
	until    atomic.Pointer[time.Time]
	holders  int           // guarded by cluster.joining
	released chan struct{} // closed when the last holder is done
}

func (l *lease) ID() string {
	if l == nil {
		return ""
	}
	return l.id
}

func (l *lease) Context() context.Context { return l.ctx }

func (l *lease) isReleased() bool {
	select {
	case <-l.released:
		return true
	default:
		return false
	}
}

func (l *lease) Valid() bool {
	if l.isReleased() {
		return false
	}
	// The monotonic clock stands still while a machine is suspended.
	now, until := time.Now(), *l.until.Load()
	if !now.Before(until) || !now.Round(0).Before(until) {
		l.end(store.ErrLeaseLost)
	}
	return l.ctx.Err() == nil
}

// hold is one holder's share of a lease.
type hold struct {
	*lease
	release func()
}

func (h *hold) Release() { h.release() }

func (c *cluster) held() *lease {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lease
}

func (c *cluster) setHeld(l *lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lease = l
}

// Join implements [store.Cluster].
func (c *cluster) Join(ctx context.Context) (store.Lease, error) {
	for {
		select {
		case c.joining <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		l, err := c.held(), error(nil)
		if l == nil {
			l, err = c.take(ctx)
		}
		usable := err == nil && (l.holders == 0 || l.Valid())
		if usable {
			l.holders++
		}
		<-c.joining
		switch {
		case err != nil:
			return nil, fmt.Errorf("postgres: take a lease: %w", err)
		case usable:
			return &hold{l, sync.OnceFunc(func() { c.release(l) })}, nil
		}
		select {
		case <-l.released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *cluster) take(ctx context.Context) (*lease, error) {
	l := &lease{id: newReplicaID(), released: make(chan struct{})}
	if err := c.evictExpired(reader{ctx, c.handle}); err != nil {
		return nil, err
	}
	c.courtesy(`DELETE FROM qtag_commits WHERE origin <> $1 AND at < clock_timestamp() - interval '1 day'`, c.origin) // left by crashes
	err := c.showPresence(l.id)
	if err == nil {
		l.until.Store(new(c.deadline()))
		_, err = c.handle.ExecContext(ctx, `INSERT INTO qtag_replicas VALUES ($1, clock_timestamp(), clock_timestamp() + make_interval(secs => $2))`,
			l.id, c.LeaseTime.Seconds())
	}
	if err == nil {
		err = c.checkPresence(ctx)
	}
	if err != nil {
		c.strikeOff(l.id)
		return nil, err
	}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	c.setHeld(l)
	c.workers.Go(func() { c.renew(l) })
	return l, nil
}

// newReplicaID is fit for a file name and an SQL literal, and tells an operator
// which process it is.
func newReplicaID() string {
	host, _ := os.Hostname()
	host = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, strings.ToLower(host))
	return fmt.Sprintf("%s-%d-%s", host[:min(len(host), 40)], os.Getpid(), strings.ToLower(rand.Text()[:6]))
}

// deadline leaves a margin for clocks that run at different rates.
func (c *cluster) deadline() time.Time { return time.Now().Add(c.LeaseTime - c.LeaseTime/beats) }

// renew keeps a connection to itself, so that a busy pool cannot cost it the lease.
func (c *cluster) renew(l *lease) {
	var conn *sql.Conn
	hangUp := func() {
		if conn != nil {
			_ = conn.Close() // the pool finds out whether it still works
			conn = nil
		}
	}
	defer hangUp()
	ticker := time.NewTicker(c.LeaseTime / beats)
	defer ticker.Stop()
	for failing := false; l.Valid(); {
		ctx, cancel := context.WithDeadline(c.ctx, *l.until.Load())
		var err error
		if conn == nil {
			conn, err = c.handle.Conn(ctx)
		}
		if err == nil {
			err = c.beat(ctx, conn, l)
		}
		if cancel(); err != nil {
			if hangUp(); !failing && c.ctx.Err() == nil {
				c.Logger.Warn("cannot renew this replica's lease", "replica", l.id, "error", err)
			}
		}
		failing = err != nil
		select {
		case <-ticker.C:
		case <-l.released:
		case <-l.ctx.Done():
		case <-c.ctx.Done():
			l.end(store.ErrLeaseLost)
			return
		}
	}
	if l.ctx.Err() != nil && time.Now().After(*l.until.Load()) {
		c.sockets.cut()
	}
}

// beat takes no advisory lock, so that a stuck writer cannot cost others their leases.
func (c *cluster) beat(ctx context.Context, conn *sql.Conn, l *lease) error {
	until := c.deadline()
	result, err := conn.ExecContext(ctx, `UPDATE qtag_replicas SET expires_at = clock_timestamp() + make_interval(secs => $2) WHERE id = $1`,
		l.id, c.LeaseTime.Seconds())
	if err != nil {
		return err
	}
	if renewed, _ := result.RowsAffected(); renewed == 0 {
		l.struckOff()
		return nil
	}
	l.until.Store(&until)
	return c.evictExpired(reader{ctx, conn})
}

// struckOff is called on finding the lease's row gone.
func (l *lease) struckOff() (lost bool) {
	if lost = !l.isReleased(); lost {
		l.end(store.ErrLeaseLost)
	}
	return lost
}

func (c *cluster) evictExpired(r reader) error {
	evicted, err := store.All(r, store.Column[string], `DELETE FROM qtag_replicas WHERE expires_at < clock_timestamp() RETURNING id`)
	for _, id := range evicted {
		c.Logger.Warn("a replica's lease has run out; its rooms pass to the others", "replica", id)
		c.removePresence(id)
		_, terminateErr := store.All(r, store.Column[bool], `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1`, "qtag "+id)
		if terminateErr != nil { // it may have another role; its own time-out is then all there is
			c.Logger.Warn("cannot end that replica's session", "replica", id, "error", terminateErr)
		}
	}
	return err
}

func (c *cluster) release(l *lease) {
	c.joining <- struct{}{}
	defer func() { <-c.joining }()
	if l.holders--; l.holders > 0 {
		return
	}
	c.setHeld(nil)
	close(l.released)
	c.strikeOff(l.id)
}

func (c *cluster) strikeOff(id string) {
	if c.courtesy(`DELETE FROM qtag_replicas WHERE id = $1`, id) {
		c.removePresence(id)
	}
}

// Replica implements [store.Cluster].
func (c *cluster) Replica() string { return c.held().ID() }

// Replicas implements [store.Cluster].
func (c *cluster) Replicas(ctx context.Context) ([]store.Replica, error) {
	self := c.Replica()
	return store.All(reader{ctx, c.handle}, func(row store.Row) (r store.Replica, err error) {
		err = row.Scan(&r.ID, &r.JoinedAt, &r.ExpiresAt)
		r.Self = r.ID == self
		return r, err
	}, `SELECT id, joined_at, expires_at FROM qtag_replicas WHERE expires_at > clock_timestamp() ORDER BY joined_at`)
}
