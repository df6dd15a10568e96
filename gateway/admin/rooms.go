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
var ListRooms = Operation[RoomQuery, []channelbase.RoomRecord]{http.MethodGet, "/workspace/rooms", (*service).rooms}

// ChannelFilter picks one channel or, if empty, all.
type ChannelFilter struct {
	Channel string `json:"channel,omitempty"`
}

// RoomQuery is a [channelbase.RoomFilter] as an operator gives it.
type RoomQuery struct {
	ChannelFilter
	Search   string `json:"search,omitempty"`
	Owner    string `json:"owner,omitempty"`
	Troubled bool   `json:"troubled,omitempty"`
	Offset   int    `json:"offset,omitempty"`
	Limit    int    `json:"limit,omitempty"`
}

func (s *service) rooms(ctx context.Context, in RoomQuery) ([]channelbase.RoomRecord, error) {
	if in.Offset < 0 || in.Limit < 0 {
		return nil, invalid("offset and limit cannot be negative")
	}
	rooms, err := s.records.SearchRooms(ctx, channelbase.RoomFilter{
		Channel: in.Channel, Text: in.Search, Owner: in.Owner, Troubled: in.Troubled, Offset: in.Offset, Limit: in.Limit,
	})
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
	if name = strings.TrimSpace(name); name == "" {
		return nil, s.checkChannel(ctx, channel)
	}
	rooms, err := s.roomsWithID(ctx, channel, channelbase.ChatID(name))
	if prefix, id, _ := strings.Cut(name, "/"); err == nil && len(rooms) == 0 && prefix != "" && (channel == "" || channel == prefix) {
		rooms, err = s.roomsWithID(ctx, prefix, channelbase.ChatID(id))
	}
	title := typed.Fold(name)
	if err != nil || len(rooms) > 0 || title == "" {
		return rooms, err
	}
	if rooms, err = s.records.SearchRooms(ctx, channelbase.RoomFilter{Channel: channel, Text: name, Whole: true}); err == nil && len(rooms) == 0 {
		err = s.checkChannel(ctx, channel)
	}
	return slices.DeleteFunc(rooms, func(room channelbase.RoomRecord) bool {
		return typed.Fold(room.Title) != title && string(room.Peer) != name
	}), err
}

// roomsWithID finds at most one room in each channel.
func (s *service) roomsWithID(ctx context.Context, channel string, id channelbase.ChatID) ([]channelbase.RoomRecord, error) {
	if id == "" {
		return nil, nil
	}
	return s.records.SearchRooms(ctx, channelbase.RoomFilter{Channel: channel, Chat: id})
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
