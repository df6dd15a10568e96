// Package router decides which agent session a message belongs to, and
// remembers that across restarts.
//
// A route is the unit of conversation: its turns share one session and run one
// at a time. The [Scope] says which messages share a route. A channel keeps its
// routes in the store, unless it is given another [SessionRouter].
package router

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"qtag/store"
)

// SessionID is the agent's name for a conversation.
type SessionID string

// Key names a route. Ids appear in it byte for byte, except that ":" and "%"
// are percent-encoded, so that two different addresses never share a key, as
// are NUL and invalid UTF-8, which a database may refuse.
type Key string

// Scope says which messages share a session.
type Scope string

// The scopes, and what each keys on.
const (
	ScopeUser       Scope = "user"        // channel:sender:chat
	ScopeThread     Scope = "thread"      // channel:(thread or chat)
	ScopeChatThread Scope = "chat_thread" // channel:chat[:thread]
	ScopeSingle     Scope = "single"      // the channel
)

// Address is where a message came from.
type Address struct{ Channel, Chat, Thread, Sender string }

// Session is what a route remembers.
type Session struct {
	ID SessionID
	// Cwd is the workspace it was opened in; agents resume it nowhere else.
	Cwd string
	// Primed says that its first prompt, with the instructions, got through.
	Primed bool
	// Instructions is a digest of those that it was last given.
	Instructions string
}

// SessionRouter maps messages to routes and routes to sessions. Changes take a
// transaction so that they commit with the turn that caused them.
type SessionRouter interface {
	// Scope tells who shares a session.
	Scope() Scope
	// Route returns the same key for the same address, always.
	Route(Address) Key
	// Session returns a route's session, or the zero Session if it has none.
	Session(ctx context.Context, route Key) (Session, error)
	// Bind gives a route its session.
	Bind(tx *store.Tx, route Key, session Session) error
	// Unbind makes the route's next turn start a fresh session.
	Unbind(tx *store.Tx, route Key) error
}

// Route returns the key of an address under this scope.
func (s Scope) Route(a Address) Key {
	switch {
	case s == ScopeSingle:
		return join(a.Channel, "__single__")
	case s == ScopeUser:
		return join(a.Channel, a.Sender, a.Chat)
	case a.Thread == "":
		return join(a.Channel, a.Chat)
	case s == ScopeThread:
		return join(a.Channel, a.Thread)
	default:
		return join(a.Channel, a.Chat, a.Thread)
	}
}

// Shared reports whether several people speak in one session of such a chat.
func (s Scope) Shared(group bool) bool { return s == ScopeSingle || group && s != ScopeUser }

func join(parts ...string) Key {
	for i, part := range parts {
		parts[i] = escape(part)
	}
	return Key(strings.Join(parts, ":"))
}

// Parts returns the channel and then the ids that a [Scope] made the key from.
func (k Key) Parts() []string {
	parts := strings.Split(string(k), ":")
	for i, part := range parts {
		if id, err := url.PathUnescape(part); err == nil {
			parts[i] = id
		}
	}
	return parts
}

func escape(id string) string {
	var escaped strings.Builder
	copied := 0
	for i, r := range id {
		if r == ':' || r == '%' || r == 0 || r == utf8.RuneError && !strings.HasPrefix(id[i:], "\ufffd") {
			fmt.Fprintf(&escaped, "%s%%%02X", id[copied:i], id[i])
			copied = i + 1
		}
	}
	if copied == 0 {
		return id
	}
	return escaped.String() + id[copied:]
}
