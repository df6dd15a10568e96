package admin

import (
	"cmp"
	"context"
	"net/http"

	"qtag/channelbase"
)

var (
	// ListUndelivered lists the messages that were given up on in the last week, newest first.
	ListUndelivered = Operation[UndeliveredQuery, []channelbase.Undelivered]{http.MethodGet, "/workspace/undelivered", (*service).undelivered}
	// Resend gives one another day of attempts, from now or from when the gateway runs.
	Resend = Operation[MessageRef, channelbase.Undelivered]{http.MethodPost, "/workspace/undelivered/{id}/resend", (*service).resend}
)

// EventResent is the audit row of a [Resend].
const EventResent channelbase.EventKind = "delivery.resent"

// UndeliveredQuery pages through the undelivered messages of a place.
type UndeliveredQuery struct {
	Place
	// Before is the id of the previous page's last message.
	Before int64 `json:"before,omitempty"`
	// Limit defaults to 100.
	Limit int `json:"limit,omitempty"`
}

// MessageRef is the id of an undelivered message.
type MessageRef struct {
	Actor
	ID int64 `json:"id"`
}

func (s *service) undelivered(ctx context.Context, in UndeliveredQuery) ([]channelbase.Undelivered, error) {
	if in.Before < 0 || in.Limit < 0 {
		return nil, invalid("before and limit cannot be negative")
	}
	room, err := s.locate(ctx, in.Place)
	if err != nil {
		return nil, err
	}
	messages, err := s.records.UndeliveredBefore(ctx, room.Channel, room.ID, in.Before, cmp.Or(in.Limit, 100))
	return list(messages), err
}

func (s *service) resend(ctx context.Context, in MessageRef) (message channelbase.Undelivered, err error) {
	found, err := s.records.UndeliveredBefore(ctx, "", "", in.ID+1, 1)
	if err != nil || len(found) == 0 || found[0].ID != in.ID {
		return message, cmp.Or(err, notFound("no undelivered message has the id %d; it may have been sent again already", in.ID))
	}
	message = found[0]
	var running *channelbase.ChannelBase
	if s.Live != nil {
		running = s.Live.Channel(message.Channel)
	}
	if running != nil {
		err = running.Resend(ctx, in.ID)
	} else {
		_, err = s.records.Resend(ctx, in.ID)
	}
	if err != nil {
		return message, withStatus(http.StatusNotFound, err, channelbase.ErrNotUndelivered)
	}
	room := channelbase.Room{Channel: message.Channel, Chat: channelbase.Chat{ID: message.Chat}}
	return message, s.Audit.Append(context.WithoutCancel(ctx), channelbase.Event{Kind: EventResent, Room: room, Member: in.member(), TurnID: message.Turn})
}
