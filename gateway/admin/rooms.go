package admin

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"qtag/channelbase"
	"qtag/internal/typed"
)

// ListRooms lists rooms, the most recently active first.
var ListRooms = Operation[ChannelFilter, []channelbase.RoomRecord]{http.MethodGet, "/workspace/rooms", (*service).rooms}

// ChannelFilter picks one channel or, if empty, all.
type ChannelFilter struct {
	Channel string `json:"channel,omitempty"`
}

func (s *service) rooms(ctx context.Context, in ChannelFilter) ([]channelbase.RoomRecord, error) {
	rooms, err := s.records.Rooms(ctx, in.Channel)
	if err == nil && len(rooms) == 0 {
		err = s.checkChannel(ctx, in.Channel)
	}
	return list(rooms), err
}

// checkChannel keeps a misspelt name from passing for a quiet channel.
func (s *service) checkChannel(ctx context.Context, name string) error {
	if _, set := s.Settings().Channels[name]; set || name == "" {
		return nil
	}
	status, err := s.status(ctx, None{})
	var names []string
	for _, channel := range status.Channels {
		names = append(names, channel.Channel)
	}
	if err != nil || slices.Contains(names, name) {
		return err
	}
	return notFound("no channel is called %q; those known are %q", name, names)
}

// findRooms looks for a chat id, for "channel/chat id", and failing those for a title.
func (s *service) findRooms(ctx context.Context, channel, name string) ([]channelbase.RoomRecord, error) {
	rooms, err := s.rooms(ctx, ChannelFilter{channel})
	name = strings.TrimSpace(name)
	if err != nil || name == "" {
		return nil, err
	}
	var byID, byTitle []channelbase.RoomRecord
	title := typed.Fold(name)
	for _, room := range rooms {
		switch {
		case string(room.ID) == name, room.Channel+"/"+string(room.ID) == name:
			byID = append(byID, room)
		case typed.Fold(room.Title) == title, string(room.Peer) == name:
			byTitle = append(byTitle, room)
		}
	}
	if len(byID) > 0 {
		return byID, nil
	}
	return byTitle, nil
}

// Place is a room, a whole channel, or with neither, everything.
type Place struct {
	ChannelFilter
	// Room is a chat id or a title. It needs no channel if only one has it.
	Room string `json:"room,omitempty"`
}

// locate returns a place as a room, in which what the place leaves out is empty.
func (s *service) locate(ctx context.Context, place Place) (channelbase.Room, error) {
	room := channelbase.Room{Channel: place.Channel}
	if place.Room == "" {
		return room, s.checkChannel(ctx, place.Channel)
	}
	found, err := s.findRooms(ctx, place.Channel, place.Room)
	switch {
	case err != nil:
		return room, err
	case len(found) == 1:
		return found[0].Room, nil
	case len(found) > 1:
		return room, invalid("%d rooms are known as %q; give the channel and the chat id", len(found), place.Room)
	}
	// A group in the settings may not have spoken yet.
	room.Chat = channelbase.Chat{ID: channelbase.ChatID(strings.TrimSpace(place.Room)), Kind: channelbase.ChatGroup}
	if _, listed := s.Settings().Channels[place.Channel].Groups[room.ID]; !listed || room.ID == channelbase.AnyGroup {
		return room, notFound("no room is known as %q", place.Room)
	}
	return room, nil
}

// locateRoom is locate for what makes sense only in one room.
func (s *service) locateRoom(ctx context.Context, place Place) (channelbase.Room, error) {
	if place.Room == "" {
		return channelbase.Room{}, invalid("room is required")
	}
	return s.locate(ctx, place)
}
