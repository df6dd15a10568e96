package feishutest

import (
	"context"
	"iter"
	"slices"
	"time"

	"qtag/internal/fakekit"
)

// Event is a [Said], [Post], [Update], [Ack], [Reaction], [Refusal], [Connected]
// or [Disconnected].
type Event interface{ event() }

// Said is a member's message.
type Said struct {
	// Message has its defaults filled in. Say it again to redeliver it.
	Message
	// Chat is the chat id, of a group or of a direct chat.
	Chat string
	// Event is the id of the event that carried it.
	Event string
}

// Post is a message that the bot got into a chat.
type Post struct {
	ID, Chat, Thread string
	// ReplyTo is empty if it was sent straight to the chat.
	ReplyTo string
	// Type is "text", "post", "interactive", "image" or "file".
	Type string
	// Text is its markdown or text, without the mentions.
	Text string
	// Mentions are the members who were notified, and AtAll says that everyone was.
	Mentions []string
	AtAll    bool
	// Status is a card's plain text, and Buttons are its buttons' labels.
	Status  string
	Buttons []string
	// File is what an image or a file message holds.
	File File
	// Bytes is the size of the request, which is what Feishu limits.
	Bytes int
	At    time.Time
}

// Update is a card being replaced. It holds all that the card now shows.
type Update struct{ Post }

// Ack is the answer to one delivery of an event.
type Ack struct {
	Event string
	// Message is the id of the member's message in that event, if there was one.
	Message string
	// Code is the ack's, or the webhook's HTTP status.
	Code int
	// Toast is what a member who clicked is shown.
	Toast string
	// Took counts from the delivery. Past three seconds, the ack is ignored.
	Took time.Duration
}

// Reaction is a mark that the bot put on a message, or took off.
type Reaction struct {
	Chat, Message, Emoji string
	Removed              bool
}

// Refusal is a call or a frame that the platform did not accept. The code is
// zero if Feishu has none for it.
type Refusal struct {
	API    string
	Code   int
	Reason string
}

// Connected is a socket opening. Sockets are numbered from 1.
type Connected struct{ Socket int }

// Disconnected is a socket closing.
type Disconnected struct{ Socket int }

func (Said) event()         {}
func (Post) event()         {}
func (Update) event()       {}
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

// WaitAck returns the first ack of an event, whatever its code.
func (p *Platform) WaitAck(ctx context.Context, event string) (Ack, error) {
	return Wait(ctx, p, func(ack Ack) bool { return ack.Event == event })
}

// WaitPost returns the nth post in a chat, counting from 1, as it first was.
func (p *Platform) WaitPost(ctx context.Context, chat string, n int) (Post, error) {
	return Wait(ctx, p, fakekit.Nth(n, func(post Post) bool { return post.Chat == chat }))
}

// Posts lists the bot's messages in a chat as they are now, oldest first.
func (p *Platform) Posts(chat string) []Post {
	posts := slices.DeleteFunc(Seen[Post](p), func(post Post) bool { return post.Chat != chat })
	p.locked(func() {
		for i, post := range posts {
			posts[i] = p.messages[post.ID].shown
		}
	})
	return posts
}
