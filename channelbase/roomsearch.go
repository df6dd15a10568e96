package channelbase

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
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

// SearchRooms is a page of [Records.Rooms].
func (r *Records) SearchRooms(ctx context.Context, filter RoomFilter) ([]RoomRecord, error) {
	backlogs, err := r.backlogs(ctx)
	if err != nil {
		return nil, err
	}
	reader := r.db.Read(ctx)
	filter.Text, filter.Offset, filter.Limit = typed.Fold(filter.Text), max(filter.Offset, 0), cmp.Or(max(filter.Limit, 0), math.MaxInt32)
	if filter.Text == "" && filter.Owner == "" && !filter.Troubled {
		return r.readRooms(reader, filter, backlogs)
	}
	// No index helps with the rest, and SQL cannot fold text, so it is sifted here.
	rooms, err := r.candidates(reader, filter, backlogs)
	rooms = slices.DeleteFunc(rooms, func(room RoomRecord) bool { return !filter.matches(room) })
	rooms = rooms[min(filter.Offset, len(rooms)):]
	return rooms[:min(filter.Limit, len(rooms))], err
}

var errTooMany = errors.New("too many rooms to look up one by one")

// candidates are, in order, at least the rooms that hold the filter's text. Most
// searches name a few, which are far cheaper to look up than all are to read.
func (r *Records) candidates(reader store.Reader, filter RoomFilter, backlogs map[roomKey]Backlog) (rooms []RoomRecord, err error) {
	const few = 50
	var named []RoomFilter
	var channel, chat, title, peer string
	err = store.Each(reader, func(row store.Row) error {
		if err := row.Scan(&channel, &chat, &title, &peer); err != nil || !filter.isIn(title, chat, peer) {
			return err
		}
		if named = append(named, RoomFilter{Channel: channel, Chat: ChatID(chat), Limit: 1}); len(named) > few {
			return errTooMany
		}
		return nil
	}, `SELECT channel, chat, title, peer FROM qtag_rooms WHERE `+anyRoom, filter.Channel, store.Text(string(filter.Chat)))
	if errors.Is(err, errTooMany) {
		return r.readRooms(reader, RoomFilter{Channel: filter.Channel, Chat: filter.Chat, Limit: math.MaxInt32}, backlogs)
	}
	for ; err == nil && len(named) > 0; named = named[1:] {
		var found []RoomRecord
		found, err = r.readRooms(reader, named[0], backlogs)
		rooms = append(rooms, found...)
	}
	slices.SortFunc(rooms, func(a, b RoomRecord) int {
		return cmp.Or(b.ActiveAt.Compare(a.ActiveAt), cmp.Compare(a.Channel, b.Channel), cmp.Compare(a.ID, b.ID))
	})
	return rooms, err
}

const anyRoom = `$1 IN ('', channel) AND $2 IN ('', chat)`

// readRooms applies as much of a filter as the database can.
func (r *Records) readRooms(reader store.Reader, filter RoomFilter, backlogs map[roomKey]Backlog) ([]RoomRecord, error) {
	where, owner := anyRoom, `''`
	if filter.Channel != "" && filter.Chat != "" {
		where = `channel = $1 AND chat = $2` // can use the key
	}
	if r.db.Shared() {
		owner = `COALESCE((SELECT MAX(replica) FROM qtag_owners o WHERE o.channel = r.channel AND o.chat IN ('', r.chat)), '')`
	}
	return store.All(reader, func(row store.Row) (RoomRecord, error) {
		room, err := scanRoomRecord(row)
		room.Backlog = backlogs[roomKey{room.Channel, room.ID}]
		return room, err
	}, `SELECT channel, chat, kind, title, peer, shut_out, active_at, refusal, refused_at, `+owner+` FROM qtag_rooms r
		WHERE `+where+` ORDER BY active_at DESC, channel, chat LIMIT $3 OFFSET $4`, filter.Channel, store.Text(string(filter.Chat)), filter.Limit, filter.Offset)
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
	switch {
	case f.Owner != "" && f.Owner != room.Owner:
		return false
	case f.Troubled && room.ShutOut+room.Refusal == "" && room.Waiting+room.Unsent+room.Undelivered == 0:
		return false
	}
	return f.isIn(room.Title, string(room.ID), string(room.Peer))
}

func (f RoomFilter) isIn(names ...string) bool {
	return f.Text == "" || slices.ContainsFunc(names, func(name string) bool { return strings.Contains(typed.Fold(name), f.Text) })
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
