package store

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxBatch bounds how long the first write of a group waits for the last.
	maxBatch = 256
	// A group of plenty gains little from waiting for more.
	plenty        = 64
	longestGather = time.Millisecond
)

type write struct {
	change func(*Tx) error
	err    error
	done   chan struct{}
}

// writer commits whatever is waiting as one group. A lone write is not
// delayed. Its goroutine stays, as regrowing the stack that SQLite
// needs would cost more than most writes.
type writer struct {
	driver    Driver
	tx        *Tx // the write connection; used by drain alone
	listeners listeners
	failing   atomic.Bool // the latest group could not be committed

	mu      sync.Mutex
	waiting []*write
	wake    chan struct{} // nil until the first write
	stopped bool
	drained sync.WaitGroup
}

func (w *writer) submit(change func(*Tx) error) error {
	next := &write{change: change, done: make(chan struct{})}
	w.mu.Lock()
	if w.stopped {
		w.mu.Unlock()
		return ErrClosed
	}
	w.waiting = append(w.waiting, next)
	if w.wake == nil {
		w.wake = make(chan struct{}, 1)
		w.drained.Go(func() {
			for range w.wake {
				w.drain()
			}
		})
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
	w.mu.Unlock()
	<-next.done
	return next.err
}

func (w *writer) drain() {
	for batch := w.take(); len(batch) > 0; batch = w.take() {
		began := time.Now()
		err := w.commit(batch)
		if w.failing.Store(err != nil); err != nil {
			err = fmt.Errorf("store: %w", err)
		}
		for _, write := range batch {
			if write.err == nil || errors.Is(err, ErrInterrupted) { // its own error may be only a symptom
				write.err = err
			}
			if write.err != nil && w.driver.BlamesDisk != nil && w.driver.BlamesDisk(write.err) {
				write.err = fmt.Errorf("%w: %w", ErrDisk, write.err)
			}
			close(write.done)
		}
		// In a crowd, a short pause makes the next group larger and its sync cheaper
		// for each. The pause follows the cost of a commit, as what it can save does.
		if len(batch) > 1 && len(batch) < plenty {
			time.Sleep(min(2*time.Since(began), longestGather))
		}
	}
}

func (w *writer) take() []*write {
	w.mu.Lock()
	defer w.mu.Unlock()
	size := min(len(w.waiting), maxBatch)
	batch := w.waiting[:size]
	if w.waiting = w.waiting[size:]; len(w.waiting) == 0 {
		w.waiting = nil
	}
	return batch
}

func (w *writer) commit(batch []*write) error {
	stale := w.tx != nil
	commit, err := w.begin()
	if err != nil && stale && !errors.Is(err, ErrLeaseLost) { // the server may have restarted since
		commit, err = w.begin()
	}
	for err != nil && w.driver.Cluster != nil && w.driver.Cluster.Outlast(context.Background(), err) {
		commit, err = w.begin()
	}
	if err != nil {
		return err
	}
	tx := w.tx
	defer func() { tx.committed, tx.notices, tx.broken = nil, nil, nil }()
	if len(batch) == 1 { // alone, it needs no savepoint
		if batch[0].err = tx.call(batch[0].change); batch[0].err != nil {
			return w.rollback(nil)
		}
	} else {
		for _, write := range batch {
			write.err = tx.Try(write.change)
		}
	}
	if tx.broken != nil {
		return w.rollback(tx.broken)
	}
	if err := commit(); err != nil {
		_ = w.rollback(nil) // only commit can tell what was kept
		return err
	}
	for _, do := range tx.committed {
		do()
	}
	for _, notice := range tx.notices {
		w.listeners.tell(notice)
	}
	return nil
}

func (w *writer) begin() (commit func() error, err error) {
	if w.tx == nil {
		conn, err := w.driver.Handle.Conn(context.Background())
		if err != nil {
			return nil, err
		}
		w.tx = &Tx{ctx: context.Background(), conn: conn}
		w.tx.statements.source = conn
	}
	tx := w.tx
	if w.driver.Cluster == nil {
		commit, err = func() error { return tx.Do("COMMIT") }, tx.Do(w.driver.Begin)
	} else if shared, failure := w.driver.Cluster.Begin(tx.conn); failure == nil {
		commit, tx.ctx = func() error { return shared.Commit(tx.notices) }, shared.Context()
	} else {
		err = failure
	}
	if err != nil {
		w.disconnect()
	}
	return commit, err
}

// rollback returns why the group failed: cause, unless it was the connection.
func (w *writer) rollback(cause error) error {
	err := w.tx.script("ROLLBACK")
	if err == nil {
		return cause
	}
	if w.disconnect(); w.driver.Cluster == nil {
		return cause
	}
	// Not wrapped: cause may be one write's own error, and the whole group gets this.
	return fmt.Errorf("%w: %s", ErrInterrupted, cmp.Or(cause, err).Error())
}

// disconnect discards the write connection, which may hold half a transaction
// and so must not return to the pool.
func (w *writer) disconnect() {
	w.tx.statements.close()
	_ = w.tx.conn.Raw(func(any) error { return driver.ErrBadConn })
	w.tx = nil
}

func (w *writer) stop() {
	w.mu.Lock()
	if w.stopped = true; w.wake != nil {
		close(w.wake)
	}
	w.mu.Unlock()
	w.drained.Wait()
	if w.tx != nil {
		w.disconnect()
	}
}
