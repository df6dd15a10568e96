package daemon

import (
	"context"
	"io"
	"strconv"
	"sync/atomic"
	"time"

	"qtag/acp"
)

const (
	// A stream has a heartbeat every 15 s, so one that is silent for this long is
	// dead. One that has rested for this long is not worth its heartbeats.
	maxSilence = 45 * time.Second
	// maxResting leaves most of the daemon's 256 connections to running turns.
	maxResting = 64
)

// stream is one connection to a session's events. After a turn it rests for a
// while: the next turn then needs no new connection, and since the stream would
// tell of the session's end or of a new mode, no request to make sure of those.
type stream struct {
	frames
	body   io.ReadCloser
	epoch  string
	hangUp func()
	// waiting, if set, is called before each read of the body.
	waiting func()
	heard   atomic.Bool

	resting, lapsing atomic.Bool
	rested           chan struct{} // closed when the reading passes to a turn again
	held             *event        // the first that the resting reader did not take
}

// connect opens a session's events, from just after one. ctx bounds only that.
func (b *Bridge) connect(ctx context.Context, s *session, from receipt) (*stream, error) {
	life, hangUp := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, hangUp)()
	st := &stream{hangUp: hangUp}
	b.watchSilence(life, st)
	header := b.api.header.Clone()
	header.Set("Last-Event-ID", strconv.FormatInt(from.After, 10))
	header.Set("X-Qwen-Event-Epoch", from.Epoch)
	body, reply, err := b.api.web.Open(life, b.api.url+s.path+"/events?maxQueued=2048", header) //nolint:contextcheck // It outlives the turn.
	if body == nil {
		if hangUp(); err == nil {
			err = b.api.refusal(reply)
		}
		return nil, err
	}
	context.AfterFunc(life, func() { _ = body.Close() }) // nothing was written
	st.frames, st.body, st.epoch = newFrames(st), body, reply.Header.Get("X-Qwen-Event-Epoch")
	return st, nil
}

func (b *Bridge) watchSilence(life context.Context, st *stream) {
	ticker := b.cfg.Clock.NewTicker(maxSilence)
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-life.Done():
				return
			case <-ticker.Chan():
			}
			if !st.heard.Swap(false) || st.resting.Load() && st.lapsing.Swap(true) {
				st.hangUp()
			}
		}
	}()
}

func (st *stream) Read(p []byte) (int, error) {
	if st.waiting != nil {
		st.waiting()
	}
	n, err := st.body.Read(p)
	st.heard.Store(true)
	return n, err
}

// read returns the next event to a turn.
func (st *stream) read() (event, error) {
	if held := st.held; held != nil {
		st.held = nil
		return *held, nil
	}
	return st.next()
}

// rest keeps a stream for the session's next turn, if there is room.
func (b *Bridge) rest(s *session, st *stream) {
	b.mu.Lock()
	defer b.mu.Unlock()
	running := b.status.State != acp.StateNew && b.status.State != acp.StateStopped // so that it is hung up in the end
	if !running || b.sessions[s.id] != s || len(b.resting) >= maxResting {
		st.hangUp()
		return
	}
	b.resting[s], st.rested, st.waiting = st, make(chan struct{}), nil
	st.lapsing.Store(false)
	st.resting.Store(true)
	go func() {
		defer close(st.rested)
		for {
			e, err := st.next()
			if !st.resting.Load() && err == nil {
				st.held = &e
				return
			}
			if err != nil || e.kind == "state_resync_required" {
				break
			}
			s.observe(e)
		}
		st.hangUp()
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.resting[s] == st {
			delete(b.resting, s)
		}
	}()
}

// rouse takes a session's resting stream, if it has one. No event that comes
// later is dropped, so it is called before the prompt is sent.
func (b *Bridge) rouse(s *session) *stream {
	b.mu.Lock()
	defer b.mu.Unlock()
	st := b.resting[s]
	if st != nil {
		delete(b.resting, s)
		st.resting.Store(false)
	}
	return st
}

// close may be called for none.
func (st *stream) close() {
	if st != nil {
		st.hangUp()
	}
}

func (b *Bridge) rests(s *session) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.resting[s] != nil
}
