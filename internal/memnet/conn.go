package memnet

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// stream is one direction of a connection.
type stream struct {
	mu       sync.Mutex
	changed  sync.Cond
	unread   bytes.Buffer
	ended    error // What the reader gets once nothing is unread.
	deadline time.Time
}

func newStream() *stream {
	s := &stream{}
	s.changed.L = &s.mu
	return s
}

func (s *stream) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

// wait blocks, with the lock held, until a change or the deadline.
func (s *stream) wait() {
	if !s.deadline.IsZero() {
		defer time.AfterFunc(time.Until(s.deadline), func() { s.update(func() {}) }).Stop()
	}
	s.changed.Wait()
}

type conn struct{ in, out *stream }

func (c *conn) Read(into []byte) (int, error) {
	s := c.in
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch {
		case !s.deadline.IsZero() && !time.Now().Before(s.deadline):
			return 0, os.ErrDeadlineExceeded
		case s.unread.Len() > 0:
			return s.unread.Read(into)
		case s.ended != nil:
			return 0, s.ended
		}
		s.wait()
	}
}

func (c *conn) Write(data []byte) (n int, err error) {
	c.out.update(func() {
		if err = net.ErrClosed; c.out.ended == nil {
			n, err = c.out.unread.Write(data)
		}
	})
	return n, err
}

func (c *conn) Close() error {
	c.in.update(func() { c.in.unread, c.in.ended = bytes.Buffer{}, net.ErrClosed })
	c.out.update(func() { c.out.ended = io.EOF })
	return nil
}

func (c *conn) SetReadDeadline(deadline time.Time) error {
	c.in.update(func() { c.in.deadline = deadline })
	return nil
}

func (c *conn) SetDeadline(deadline time.Time) error { return c.SetReadDeadline(deadline) }
func (*conn) SetWriteDeadline(time.Time) error       { return nil }
func (*conn) LocalAddr() net.Addr                    { return address{} }
func (*conn) RemoteAddr() net.Addr                   { return address{} }
