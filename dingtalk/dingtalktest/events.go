package dingtalktest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"
)

// Event is a [Said], [Post], [Card], [Clicked], [Ack], [Reaction], [Refusal],
// [Connected] or [Disconnected].
type Event interface{ event() }

// Said is a member's message.
type Said struct {
	// Message has its defaults filled in. Say it again to redeliver it.
	Message
	// Chat is the conversation id, of a group or of a direct chat.
	Chat string
	// Frame is the id of the first frame that carried it.
	Frame string
}

// Post is a message that the robot got into a chat.
type Post struct {
	Chat, Title, Text string
	// Mentions are the members who were really notified, and AtAll says that everyone was.
	Mentions []string
	AtAll    bool
	// File is set, in place of Text, for a picture or a file.
	File *File
	// Cold says that it came by the robot API, not by a session webhook.
	Cold bool
	// Bytes is its size as its path's limit counts it.
	Bytes int
	At    time.Time
}

// Ack is a well-formed reply to a frame, on the socket that carried it.
type Ack struct {
	Frame string
	// Message is the id of the member's message in that frame, if there was one.
	Message string
	Code    int
	Data    string
	Socket  int
}

// Reaction is a mark that the robot put on a message, or took off.
type Reaction struct {
	Chat, Message, Label string
	Removed              bool
}

// Refusal is a call or an ack that the platform did not accept.
type Refusal struct {
	Path, Code string
}

// Connected is a socket opening. Sockets are numbered from 1.
type Connected struct{ Socket int }

// Disconnected is a socket closing.
type Disconnected struct{ Socket int }

func (Said) event()         {}
func (Post) event()         {}
func (Card) event()         {}
func (Clicked) event()      {}
func (Ack) event()          {}
func (Reaction) event()     {}
func (Refusal) event()      {}
func (Connected) event()    {}
func (Disconnected) event() {}

// journal is everything that has happened, so that no wait can start too late.
type journal struct {
	mu     sync.Mutex
	events []Event
	grew   chan struct{}
}

func (j *journal) add(event Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.events = append(j.events, event)
	close(j.grew)
	j.grew = make(chan struct{})
}

func (j *journal) since(start int) (events []Event, grew <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.events[start:], j.grew
}

// Events yields every event from the first, and then each as it happens, until
// ctx ends or the platform closes. A slow reader holds up nothing.
func (p *Platform) Events(ctx context.Context) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for next := 0; ; {
			ended := ctx.Err() != nil || p.open.Err() != nil
			events, grew := p.journal.since(next)
			for _, event := range events {
				if !yield(event) {
					return
				}
			}
			if next += len(events); ended {
				return
			}
			select {
			case <-grew:
			case <-ctx.Done():
			case <-p.open.Done():
			}
		}
	}
}

// Wait returns the first event of type E, past or to come, that matches. A nil
// match takes any. Each event is offered once, in order, so a match may count.
func Wait[E Event](ctx context.Context, p *Platform, match func(E) bool) (E, error) {
	for event := range p.Events(ctx) {
		if found, ok := event.(E); ok && (match == nil || match(found)) {
			return found, nil
		}
	}
	var none E
	return none, fmt.Errorf("waiting for a %T: %w", none, cmp.Or(ctx.Err(), errors.New("the platform closed")))
}

// Seen lists the events of type E so far, oldest first.
func Seen[E Event](p *Platform) []E {
	var seen []E
	events, _ := p.journal.since(0)
	for _, event := range events {
		if found, ok := event.(E); ok {
			seen = append(seen, found)
		}
	}
	return seen
}

// WaitConnected returns once the nth socket, counting from 1, has opened.
func (p *Platform) WaitConnected(ctx context.Context, n int) error {
	_, err := Wait(ctx, p, func(c Connected) bool { return c.Socket == n })
	return err
}

// WaitAck returns the ack of a frame, whatever its code.
func (p *Platform) WaitAck(ctx context.Context, frame string) (Ack, error) {
	return Wait(ctx, p, func(ack Ack) bool { return ack.Frame == frame })
}

// WaitPost returns the nth post in a chat, counting from 1.
func (p *Platform) WaitPost(ctx context.Context, chat string, n int) (Post, error) {
	return Wait(ctx, p, func(post Post) bool {
		if post.Chat == chat {
			n--
		}
		return n == 0 && post.Chat == chat
	})
}
