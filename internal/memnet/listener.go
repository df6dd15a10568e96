// Package memnet is a network in memory, so that a fake platform and its client
// can run inside a [testing/synctest] bubble, where real sockets stop the clock.
//
// Unlike [net.Pipe], a write never waits for the reader. Two WebSocket peers
// that answer each other's pings would otherwise deadlock.
package memnet

import (
	"context"
	"net"
	"net/http"
	"sync"
)

// Listener is a [net.Listener] that is reached through its own DialContext.
type Listener struct {
	arrivals chan net.Conn
	closed   chan struct{}
	once     sync.Once
}

// Listen returns a new listener. Call it inside the bubble that will use it.
func Listen() *Listener {
	return &Listener{arrivals: make(chan net.Conn), closed: make(chan struct{})}
}

// Accept waits for the next connection.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.arrivals:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close refuses new connections, and leaves open ones alone.
func (l *Listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

// Addr returns a name that no real network resolves.
func (l *Listener) Addr() net.Addr { return address{} }

// DialContext connects to the listener, whatever the address.
func (l *Listener) DialContext(ctx context.Context, network, _ string) (net.Conn, error) {
	up, down := newStream(), newStream()
	select {
	case l.arrivals <- &conn{in: up, out: down}:
		return &conn{in: down, out: up}, nil
	case <-l.closed:
		return nil, &net.OpError{Op: "dial", Net: network, Err: net.ErrClosed}
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Client returns an HTTP client whose every request reaches the listener, in
// the clear even if its URL says https.
func (l *Listener) Client() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: l.DialContext, DialTLSContext: l.DialContext}}
}

type address struct{}

func (address) Network() string { return "memory" }
func (address) String() string  { return "memory.invalid" }
