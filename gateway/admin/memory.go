package admin

import (
	"context"
	"net/http"
	"slices"

	"qtag/channelbase"
	"qtag/memory"
	"qtag/router"
)

var (
	// ReadMemory returns a room's memory.
	ReadMemory = Operation[MemoryRef, RoomMemory]{http.MethodGet, "/workspace/rooms/memory", (*service).readMemory}
	// WriteMemory adds a fact to it, or replaces it.
	WriteMemory = Operation[MemoryWrite, RoomMemory]{http.MethodPost, "/workspace/rooms/memory", (*service).writeMemory}
	// ReadSessionMemory is [ReadMemory] for the room that a session belongs to.
	ReadSessionMemory = Operation[MemoryRef, RoomMemory]{http.MethodGet, "/channel/{sessionId}/memory", (*service).readMemory}
	// WriteSessionMemory is [WriteMemory] likewise.
	WriteSessionMemory = Operation[MemoryWrite, RoomMemory]{http.MethodPost, "/channel/{sessionId}/memory", (*service).writeMemory}
)

// MemoryRef names a room, directly or by a session.
type MemoryRef struct {
	Place
	SessionID router.SessionID `json:"sessionId,omitempty"`
}

// MemoryWrite is a change to a room's memory.
type MemoryWrite struct {
	Actor
	MemoryRef
	// Mode is "append", the default, or "replace".
	Mode    string `json:"mode,omitempty"`
	Content string `json:"content"`
	// Revision, if set, refuses a replacement of any other.
	Revision string `json:"revision,omitempty"`
}

// RoomMemory is a room's memory as it stands.
type RoomMemory struct {
	Room     channelbase.Room `json:"room"`
	Content  string           `json:"content"`
	Revision string           `json:"revision"`
	// Changed says that a write made a difference.
	Changed bool `json:"changed,omitempty"`
}

func (s *service) readMemory(ctx context.Context, in MemoryRef) (RoomMemory, error) {
	room, err := s.memoryRoom(ctx, in)
	if err != nil {
		return RoomMemory{}, err
	}
	return s.memoryOf(ctx, room, false)
}

func (s *service) writeMemory(ctx context.Context, in MemoryWrite) (RoomMemory, error) {
	room, err := s.memoryRoom(ctx, in.MemoryRef)
	var changed bool
	switch {
	case err != nil:
	case in.Mode == "" || in.Mode == "append":
		changed, err = s.Memory.Append(ctx, room, in.member(), in.Content)
	case in.Mode == "replace":
		changed, err = s.Memory.Replace(ctx, room, in.member(), in.Content, in.Revision)
	default:
		err = invalid(`mode is "append" or "replace", not %q`, in.Mode)
	}
	if err != nil {
		return RoomMemory{}, err
	}
	return s.memoryOf(ctx, room, changed)
}

func (s *service) memoryOf(ctx context.Context, room channelbase.Room, changed bool) (RoomMemory, error) {
	snapshot, err := s.Memory.Read(ctx, room)
	return RoomMemory{room, snapshot.Text, snapshot.Revision, changed}, err
}

func (s *service) memoryRoom(ctx context.Context, in MemoryRef) (room channelbase.Room, err error) {
	switch {
	case in.SessionID == "":
		room, err = s.locateRoom(ctx, in.Place)
	case in.Place != Place{}:
		err = invalid("the session decides the room; leave out channel and room")
	default:
		room, err = s.sessionRoom(ctx, in.SessionID)
	}
	if err == nil && s.Settings().Channels[room.Channel].SessionScope == router.ScopeSingle {
		err = &channelbase.Refusal{Reason: memory.ReasonNoMemory, Text: channelbase.Verbatim(`rooms have no memory under sessionScope "single"`)}
	}
	return room, err
}

func (s *service) sessionRoom(ctx context.Context, session router.SessionID) (channelbase.Room, error) {
	routes, err := router.New(ctx, s.Store, "")
	if err != nil {
		return channelbase.Room{}, err
	}
	route, err := routes.RouteOf(ctx, session)
	if err != nil {
		return channelbase.Room{}, err
	}
	parts := route.Parts()
	var rooms []channelbase.RoomRecord
	for _, part := range slices.Compact(slices.Sorted(slices.Values(parts[1:]))) {
		found, err := s.roomsWithID(ctx, parts[0], channelbase.ChatID(part))
		if err != nil {
			return channelbase.Room{}, err
		}
		rooms = append(rooms, found...)
	}
	if len(rooms) != 1 {
		return channelbase.Room{}, notFound("no room has the session %q as its own; name the room at /workspace/rooms/memory", session)
	}
	return rooms[0].Room, nil
}
