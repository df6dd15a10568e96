package channelbase

import (
	"time"
)

// The platform's identifiers. They are opaque and compared byte for byte.
type (
	// ChatID names a group or a direct chat.
	ChatID string
	// ThreadID names a thread inside a chat.
	ThreadID string
	// UserID names a person. The empty id matches nobody.
	UserID string
	// MessageID names one message.
	MessageID string
)

// ChatKind tells groups from direct chats, which platforms address differently.
type ChatKind string

// The kinds of chat.
const (
	ChatGroup  ChatKind = "group"
	ChatDirect ChatKind = "direct"
)

// Chat is a group or a direct chat, with all that an adapter needs to reach it.
type Chat struct {
	ID    ChatID   `json:"id"`
	Kind  ChatKind `json:"kind"`
	Title string   `json:"title,omitempty"`
	// Peer is the other party of a direct chat.
	Peer UserID `json:"peer,omitempty"`
}

// IsGroup reports whether the chat is a group.
func (c Chat) IsGroup() bool { return c.Kind == ChatGroup }

// Member is a person. Only the ID is identity; anyone can take any Name.
type Member struct {
	ID   UserID `json:"id"`
	Name string `json:"name,omitempty"`
}

// Inbound is a message from the platform, in the platform-neutral form that an
// adapter hands to [Inbox.HandleInbound].
type Inbound struct {
	// ID is the same each time the platform delivers this message.
	ID     MessageID
	Chat   Chat
	Thread ThreadID
	Sender Member
	// SentAt is the platform's time for the message. Zero means now.
	SentAt time.Time
	// Text is what the member wrote, without the mention of the bot.
	Text string
	// Addressed says that the message mentions the bot or replies to it.
	Addressed bool
	// Mentions are the other members that it names.
	Mentions []Member
	// Quote is the message that it replies to, if any.
	Quote *Quote
	// Attachments are its images and files, those of the quote included.
	Attachments []Attachment
	// Unreadable, if set, says why there is no content to act on. The sender is
	// told so, and no turn runs.
	Unreadable Text
	// ReplyHandle is the adapter's note on how to reach this chat, such as a
	// webhook. The latest one comes back in [Outgoing]. It is never logged.
	ReplyHandle string
}

// Quote is a message that another one replies to.
type Quote struct {
	ID MessageID `json:"id,omitempty"`
	// Text is empty if the platform withheld it.
	Text string `json:"text,omitempty"`
}

// Attachment is an image or a file that is still on the platform.
type Attachment struct {
	// Name is the sender's name for it, and is not safe as a path.
	Name  string `json:"name,omitempty"`
	Image bool   `json:"image,omitempty"`
	// Handle is what the adapter needs to download it. It is empty if the
	// platform gave no way to.
	Handle string `json:"handle,omitempty"`
}

// Outgoing is one message for [Adapter.Send], already cut to size.
type Outgoing struct {
	// Key is the same on every attempt at this message, restarts included, and
	// is at most 50 bytes. Use it as the platform's idempotency key.
	Key    string
	Chat   Chat
	Thread ThreadID
	// ReplyHandle is the chat's latest [Inbound.ReplyHandle], or empty.
	ReplyHandle string
	// ReplyTo is the message that this one answers, if any.
	ReplyTo MessageID
	// Requester is who asked, on the first part of an answer to a member.
	Requester Member
	// Text is CommonMark with secrets masked and no images. The adapter fits it
	// to its dialect, and must see that it cannot mention anyone.
	Text string
}
