package memory

import (
	"context"

	"qtag/channelbase"
)

// Storage keeps each room's text. A room is its Channel and its ID. It is used
// for many rooms at once, and never inside a write to the store.
type Storage interface {
	// Version returns a short string that differs whenever the text does, or ""
	// if there is no text. It is called on every turn, so it must be cheap.
	Version(ctx context.Context, room channelbase.Room) (string, error)
	// Read returns the text, which is empty if there is none.
	Read(ctx context.Context, room channelbase.Room) (string, error)
	// Update stores what edit makes of the text, atomically and durably, with no
	// other update in between. It stores nothing if edit fails or changes
	// nothing, and may call it more than once. edit writes to the store, so Update
	// must not call it inside a write to the same one.
	Update(ctx context.Context, room channelbase.Room, edit func(text string) (Edit, error)) error
}

// Edit is a room's new text.
type Edit struct {
	Text string
	// KeepPrevious asks for a copy of the text that it replaces.
	KeepPrevious bool
}
