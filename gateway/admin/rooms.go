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
	if name == "" {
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
