package channelbase

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"

	"qtag/internal/typed"
	"qtag/store"
)

// RoomFilter selects rooms. Empty fields select all.
type RoomFilter struct {
	Channel string
	Chat    ChatID
	// Text is part of a title, an id or a peer's id, in any case or width.
	Text string
	// Owner is a replica's id.
	Owner string
	// Troubled keeps the rooms that have a refusal, or anything waiting or not sent.
	Troubled bool
	// A Limit of 0 is none.
	Offset, Limit int
}

// Rooms lists rooms, the most recently active first.
func (r *Records) Rooms(ctx context.Context, channel string) ([]RoomRecord, error) {
	return r.SearchRooms(ctx, RoomFilter{Channel: channel})
}

var errEnough = errors.New("the page is full")

// SearchRooms is a page of [Records.Rooms].
func (r *Records) SearchRooms(ctx context.Context, filter RoomFilter) (rooms []RoomRecord, err error) {
	backlogs, err := r.backlogs(ctx)
	if err != nil {
		return nil, err
	}
	filter.Text = typed.Fold(filter.Text)
	where, owner := `$1 IN ('', channel) AND $2 IN ('', chat)`, `''`
	if filter.Channel != "" && filter.Chat != "" {
		where = `channel = $1 AND chat = $2` // can use the key
	}
	if r.db.Shared() {
		owner = `COALESCE((SELECT MAX(replica) FROM qtag_owners o WHERE o.channel = r.channel AND o.chat IN ('', r.chat)), '')`
	}
	// The database can do the paging unless rows have yet to be sifted here.
	limit, offset, skip := cmp.Or(max(filter.Limit, 0), math.MaxInt32), max(filter.Offset, 0), 0
	if filter.Text != "" || filter.Owner != "" || filter.Troubled {
		limit, offset, skip = math.MaxInt32, 0, offset
	}
	err = store.Each(r.db.Read(ctx), func(row store.Row) error {
		room, err := scanRoomRecord(row)
		room.Backlog = backlogs[roomKey{room.Channel, room.ID}]
		if err != nil || !filter.matches(room) {
			return err
		}
		if skip--; skip >= 0 {
			return nil
		}
		if rooms = append(rooms, room); len(rooms) == filter.Limit {
			return errEnough
		}
		return nil
	}, `SELECT channel, chat, kind, title, peer, shut_out, active_at, refusal, refused_at, `+owner+` FROM qtag_rooms r
		WHERE `+where+` ORDER BY active_at DESC, channel, chat LIMIT $3 OFFSET $4`, filter.Channel, store.Text(string(filter.Chat)), limit, offset)
	if errors.Is(err, errEnough) {
		err = nil
	}
	return rooms, err
}

func scanRoomRecord(row store.Row) (room RoomRecord, err error) {
	var active, refused int64
	// Plain strings are scanned without reflection.
	err = row.Scan(&room.Channel, (*string)(&room.ID), (*string)(&room.Kind), &room.Title, (*string)(&room.Peer),
		(*string)(&room.ShutOut), &active, (*string)(&room.Refusal), &refused, &room.Owner)
	room.ActiveAt, room.RefusedAt = store.Time(active), store.Time(refused)
	return room, err
}

func (f RoomFilter) matches(room RoomRecord) bool {
	holds := func(text string) bool { return strings.Contains(typed.Fold(text), f.Text) }
	switch {
	case f.Owner != "" && f.Owner != room.Owner:
		return false
	case f.Troubled && room.ShutOut+room.Refusal == "" && room.Waiting+room.Unsent+room.Undelivered == 0:
		return false
	}
	return f.Text == "" || holds(room.Title) || holds(string(room.ID)) || holds(string(room.Peer))
}

// RoomsByOwner counts the rooms that each replica serves, or last did.
func (r *Records) RoomsByOwner(ctx context.Context) (map[string]int, error) {
	counts := map[string]int{}
	err := store.Each(r.db.Read(ctx), func(row store.Row) error {
		var (
			replica string
			rooms   int
		)
		err := row.Scan(&replica, &rooms)
		counts[replica] += rooms
		return err
	}, `SELECT replica, COUNT(*) FROM qtag_owners WHERE chat <> '' GROUP BY replica
		UNION ALL SELECT replica, (SELECT COUNT(*) FROM qtag_rooms r WHERE r.channel = o.channel) FROM qtag_owners o WHERE chat = ''`)
	return counts, err
}

// Title returns a room's title, if it has one.
func (r *Records) Title(ctx context.Context, channel string, chat ChatID) (string, error) {
	title, _, err := store.One(r.db.Read(ctx), store.Column[string], `SELECT title FROM qtag_rooms WHERE channel = $1 AND chat = $2`, channel, chat)
	return title, err
}
