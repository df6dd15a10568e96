package dingtalktest

import (
	"context"
	"iter"
	"time"

	"qtag/internal/fakekit"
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

// Events yields every event from the first, and then each as it happens, until
// ctx ends or the platform closes. A slow reader holds up nothing.
func (p *Platform) Events(ctx context.Context) iter.Seq[Event] { return p.journal.Follow(ctx) }

// Wait returns the first event of type E, past or to come, that matches. A nil
// match takes any. Each event is offered once, in order, so a match may count.
func Wait[E Event](ctx context.Context, p *Platform, match func(E) bool) (E, error) {
	return fakekit.Wait(ctx, p.journal, match)
}

// Seen lists the events of type E so far, oldest first.
func Seen[E Event](p *Platform) []E { return fakekit.Seen[E](p.journal) }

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
	return Wait(ctx, p, fakekit.Nth(n, func(post Post) bool { return post.Chat == chat }))
}
