package console

import (
	"sync"
	"time"

	"qtag/channelbase"
)

// backlog is how many events a stream may fall behind before it is cut.
const backlog = 256

// Event says that something happened. It has no field that could hold anyone's
// words or name: whoever needs more asks the API.
type Event struct {
	Kind    channelbase.EventKind `json:"kind"`
	At      time.Time             `json:"at"`
	Channel string                `json:"channel"`
	Room    channelbase.ChatID    `json:"room,omitempty"`
	Turn    channelbase.TurnID    `json:"turn,omitempty"`
	State   channelbase.State     `json:"state,omitempty"`
	Reason  channelbase.Reason    `json:"reason,omitempty"`
}

// Feed is the [channelbase.Feature] that passes events to the server's streams,
// and never waits for one. The zero Feed is ready.
type Feed struct {
	mu sync.Mutex
	// listeners holds the room that each wants. What it leaves empty matches all.
	listeners map[chan Event]channelbase.Room
	closed    bool
}

// Attach implements [channelbase.Feature].
func (f *Feed) Attach(*channelbase.ChannelBase) channelbase.Hooks {
	return channelbase.Hooks{Observe: f.observe}
}

func (f *Feed) observe(e channelbase.Event) {
	event := Event{Kind: e.Kind, At: e.At, Channel: e.Room.Channel, Room: e.Room.ID, Turn: e.TurnID, Reason: e.Reason}
	if e.Outcome != nil {
		event.State = e.Outcome.State
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for listener, wanted := range f.listeners {
		if wanted.Channel != "" && wanted.Channel != event.Channel || wanted.ID != "" && wanted.ID != event.Room {
			continue
		}
		select {
		case listener <- event:
		default: // An end tells the reader that it has missed something, which a gap would not.
			f.drop(listener)
		}
	}
}

// Close ends every stream, so that an HTTP server's shutdown need not wait for them.
func (f *Feed) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	for listener := range f.listeners {
		f.drop(listener)
	}
}

func (f *Feed) listen(wanted channelbase.Room) (events <-chan Event, stop func()) {
	listener := make(chan Event, backlog)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.listeners == nil {
		f.listeners = map[chan Event]channelbase.Room{}
	}
	if f.listeners[listener] = wanted; f.closed {
		f.drop(listener)
	}
	return listener, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.listeners, listener)
	}
}

func (f *Feed) drop(listener chan Event) {
	delete(f.listeners, listener)
	close(listener)
}
