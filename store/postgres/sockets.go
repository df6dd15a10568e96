package postgres

import (
	"context"
	"net"
	"sync"
)

// sockets are a pool's open connections. After a network partition or a
// failover they may stay silent for many minutes, and hold up whoever uses them.
type sockets struct {
	open sync.Map // *socket → nil
}

type socket struct {
	net.Conn
	of *sockets
}

func (s *sockets) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	tracked := &socket{conn, s}
	s.open.Store(tracked, nil)
	return tracked, nil
}

func (s *socket) Close() error {
	s.of.open.Delete(s)
	return s.Conn.Close()
}

// cut has the pool start afresh.
func (s *sockets) cut() {
	for open := range s.open.Range {
		_ = open.(*socket).Close() // its user gets the error
	}
}
