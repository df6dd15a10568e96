package memory

import (
	"context"
	"sync"
)

// roomLocks lets one of this process's writers at a room at a time, so that its
// events are in the order of its changes. An idle room costs nothing.
type roomLocks struct {
	mu   sync.Mutex
	held map[roomKey]chan struct{} // closed on release
}

func (l *roomLocks) lock(ctx context.Context, key roomKey) (unlock func(), err error) {
	for {
		released, mine := l.try(key)
		if mine {
			return func() {
				l.mu.Lock()
				defer l.mu.Unlock()
				delete(l.held, key)
				close(released)
			}, nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *roomLocks) try(key roomKey) (released chan struct{}, mine bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if released, busy := l.held[key]; busy {
		return released, false
	}
	if l.held == nil {
		l.held = map[roomKey]chan struct{}{}
	}
	l.held[key] = make(chan struct{})
	return l.held[key], true
}
