package feishu

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/jonboulle/clockwork"
	"github.com/tidwall/gjson"

	"qtag/internal/webclient"
)

const (
	// longestPingInterval is Feishu's own default.
	longestPingInterval = 2 * time.Minute
	// pongWait is how long past a ping the socket may stay silent.
	pongWait  = 15 * time.Second
	closeWait = time.Second
)

var errSilent = errors.New("feishu: the socket went silent: a ping got no pong")

// link is one socket.
type link struct {
	intake *intake
	config *Config
	socket *webclient.Socket
	// alive ends, with the cause, when the socket does; cut ends both.
	alive   context.Context
	cut     context.CancelCauseFunc
	running sync.WaitGroup

	// These belong to the reader.
	partial  fragments
	interval time.Duration
	pings    clockwork.Ticker
}

// pingIntervalIn is zero if Feishu's settings for a client do not give one.
func pingIntervalIn(settings gjson.Result) time.Duration {
	return time.Duration(min(max(settings.Get("PingInterval").Int(), 0), int64(longestPingInterval/time.Second))) * time.Second
}

func startLink(in *intake, socket *webclient.Socket, service uint64, interval time.Duration) *link {
	if interval == 0 {
		interval = longestPingInterval
	}
	l := &link{intake: in, config: &in.config, socket: socket, partial: fragments{}, interval: interval, pings: in.config.Clock.NewTicker(interval)}
	l.alive, l.cut = context.WithCancelCause(in.Working)
	l.running.Go(l.read)
	l.running.Go(func() {
		for ping := (frame{service: service, headers: []header{{"type", "ping"}}}); l.alive.Err() == nil; {
			l.write(&ping)
			select {
			case <-l.pings.Chan():
			case <-l.alive.Done():
			}
		}
	})
	return l
}

// close does nothing to a nil link.
func (l *link) close() {
	if l == nil {
		return
	}
	// The handshake shows that the last acks were read, but is not worth a long wait.
	defer l.config.Clock.AfterFunc(closeWait, func() { l.cut(nil) }).Stop()
	_ = l.socket.Close(websocket.StatusNormalClosure, "")
	l.running.Wait()
}

func (l *link) read() {
	defer l.pings.Stop()
	defer func() { _ = l.socket.CloseNow() }()
	watchdog := l.config.Clock.AfterFunc(l.interval+pongWait, func() { l.cut(errSilent) })
	defer watchdog.Stop()
	for {
		raw, size, err := l.socket.Next(l.alive)
		if err != nil {
			l.cut(fmt.Errorf("feishu: the socket closed: %w", err))
			return
		}
		if f, err := decodeFrame(raw); size > webclient.MaxFrame {
			l.config.Logger.Error("a Feishu frame is over the limit of 4 MiB, and was not acknowledged", "bytes", size)
		} else if err != nil {
			l.config.Logger.Error("a Feishu frame is unreadable, and was not acknowledged", "bytes", size, "error", err)
		} else {
			l.onFrame(&f)
		}
		watchdog.Reset(l.interval + pongWait)
	}
}

func (l *link) onFrame(f *frame) {
	if f.method != methodData {
		if interval := pingIntervalIn(gjson.Parse(f.payload)); interval != 0 && interval != l.interval {
			l.interval = interval
			l.pings.Reset(interval)
		}
		return
	}
	arrived := l.config.Clock.Now()
	reply := func(ack Ack) { l.write(f.acknowledged(ack, l.config.Clock.Since(arrived))) }
	payload, complete, err := l.partial.add(f, arrived)
	if err == nil && !complete {
		return
	}
	var e event
	if err == nil {
		e, err = parseEvent(payload)
	}
	if err != nil {
		l.config.Logger.Error("a Feishu event is unreadable, and was refused", "error", err)
		reply(ackFailed())
		return
	}
	l.intake.submit(e, func(ack Ack, _ error) { reply(ack) })
}

// acknowledged is the frame that answers f.
func (f frame) acknowledged(ack Ack, took time.Duration) *frame {
	f.headers = append(f.headers, header{"biz_rt", strconv.FormatInt(took.Milliseconds(), 10)})
	f.payload = ack.payload()
	return &f
}

// write needs no deadline: while one is stuck no ping goes out, so no pong
// comes, and the watchdog closes the socket.
func (l *link) write(f *frame) {
	if err := l.socket.Write(context.Background(), websocket.MessageBinary, f.encode()); err != nil {
		l.config.Logger.Debug("the socket closed before a frame could be sent", "error", err)
	}
}
