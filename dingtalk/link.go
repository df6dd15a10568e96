package dingtalk

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/jonboulle/clockwork"

	"qtag/internal/webclient"
)

const (
	pingEvery = 20 * time.Second
	pongWait  = 5 * time.Second
	closeWait = time.Second
)

var errSilent = errors.New("dingtalk: the socket went silent: two pings got no pong")

// link is one socket.
type link struct {
	*stream
	socket *webclient.Socket
	clock  clockwork.Clock
	logger *slog.Logger

	// alive ends, with the cause, when the socket does; cut ends both.
	alive context.Context
	cut   context.CancelCauseFunc
	// recalled is closed when the server asks for a replacement.
	recalled chan struct{}
	recall   func()
	// holds counts reasons to stay open: being current, and each ack still owed.
	holds    atomic.Int64
	unneeded chan struct{}
	dismiss  func()
}

func (s *stream) startLink(socket *webclient.Socket) *link {
	l := &link{
		stream: s, socket: socket, clock: s.adapter.config.Clock, logger: s.adapter.config.Logger,
		recalled: make(chan struct{}), unneeded: make(chan struct{}),
	}
	l.alive, l.cut = context.WithCancelCause(s.intake.Working)
	l.recall = sync.OnceFunc(func() { close(l.recalled) })
	l.dismiss = sync.OnceFunc(func() { close(l.unneeded) })
	l.holds.Store(1)
	s.links.Go(l.read)
	s.links.Go(l.watch)
	s.links.Go(l.closeWhenUnneeded)
	return l
}

func (l *link) release() {
	if l.holds.Add(-1) == 0 {
		l.dismiss()
	}
}

func (l *link) read() {
	for {
		raw, size, err := l.socket.Next(l.alive)
		switch {
		case err != nil:
			l.cut(fmt.Errorf("dingtalk: the socket closed: %w", err))
			return
		case size > webclient.MaxFrame:
			l.onOversized(raw, size)
		default:
			l.onFrame(string(raw))
		}
	}
}

// watch judges the socket by pongs, since a healthy one can be quiet for hours.
func (l *link) watch() {
	ticker := l.clock.NewTicker(pingEvery)
	defer ticker.Stop()
	for {
		select {
		case <-l.alive.Done():
			return
		case <-ticker.Chan():
		}
		if l.ping() == nil {
			continue
		}
		if l.ping() != nil {
			l.cut(errSilent)
		}
	}
}

func (l *link) ping() error {
	ctx, cancel := context.WithCancel(l.alive)
	defer cancel()
	defer l.clock.AfterFunc(pongWait, cancel).Stop()
	return l.socket.Ping(ctx)
}

func (l *link) closeWhenUnneeded() {
	select {
	case <-l.alive.Done():
		_ = l.socket.CloseNow()
	case <-l.unneeded:
		// The handshake shows that the last acks were read, but is not worth a long wait.
		defer l.clock.AfterFunc(closeWait, func() { l.cut(nil) }).Stop()
		_ = l.socket.Close(websocket.StatusNormalClosure, "")
	}
}

// ack needs no deadline: a write that is stuck also holds up the pings.
func (l *link) ack(frameID string, ack Ack) {
	if frameID == "" {
		return
	}
	if err := l.socket.Write(context.Background(), websocket.MessageText, ack.Frame(frameID)); err != nil {
		l.logger.Debug("the socket closed before an ack could be sent", "frame", frameID, "error", err)
	}
}
