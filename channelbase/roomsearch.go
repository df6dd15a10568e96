package channelbase

import (
	"cmp"
	"context"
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
	// Whole says that Text is all of the name.
	Whole bool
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
	filter.Text, filter.Offset, filter.Limit = typed.Fold(filter.Text), max(filter.Offset, 0), cmp.Or(max(filter.Limit, 0), math.MaxInt32)
	read := r.readRooms
	if filter.Text != "" {
		read = r.siftRooms
	}
	rooms, err := read(r.db.Read(ctx), filter)
	for i, room := range rooms {
		rooms[i].Backlog = backlogs[roomKey{room.Channel, room.ID}]
	}
	return rooms, err
}

// roomsFrom is the FROM and WHERE of a filter, apart from its text, with their arguments.
func (r *Records) roomsFrom(filter RoomFilter) (clauses string, args []any) {
	where := `$1 IN ('', channel) AND $2 IN ('', chat)`
	if filter.Channel != "" && filter.Chat != "" {
		where = `channel = $1 AND chat = $2` // can use the key
	}
	if filter.Troubled {
		where += ` AND (shut_out <> '' OR refusal <> '' OR (channel, chat) IN (SELECT channel, chat FROM qtag_outbox
			UNION ALL SELECT channel, chat FROM qtag_inbox WHERE finished_at = 0 AND state = 'waiting' AND origin <> 'command'))`
	}
	return ` FROM qtag_rooms r WHERE ` + where + ` AND ($3 = '' OR $3 = ` + r.roomOwner() + `)`,
		[]any{store.Text(filter.Channel), store.Text(string(filter.Chat)), store.Text(filter.Owner)}
}

func (r *Records) roomOwner() string {
	if !r.db.Shared() {
		return `''`
	}
	return `COALESCE((SELECT MAX(replica) FROM qtag_owners o WHERE o.channel = r.channel AND o.chat IN ('', r.chat)), '')`
}

func (r *Records) readRooms(reader store.Reader, filter RoomFilter) ([]RoomRecord, error) {
	from, args := r.roomsFrom(filter)
	return store.All(reader, scanRoomRecord, `SELECT channel, chat, kind, title, peer, shut_out, active_at, refusal, refused_at, `+r.roomOwner()+
		from+` ORDER BY active_at DESC, channel, chat LIMIT $4 OFFSET $5`, append(args, filter.Limit, filter.Offset)...)
}

// siftRooms looks for a text here, since SQL cannot fold it. It reads only the
// names of every room, and the rest for those on the page.
func (r *Records) siftRooms(reader store.Reader, filter RoomFilter) (rooms []RoomRecord, err error) {
	type match struct {
		channel, chat string
		active        int64
	}
	var (
		matches     []match
		m           match
		title, peer string
	)
	holds := func(name string) bool {
		name = typed.Fold(name)
		return name == filter.Text || !filter.Whole && strings.Contains(name, filter.Text)
	}
	from, args := r.roomsFrom(filter)
	err = store.Each(reader, func(row store.Row) error {
		err := row.Scan(&m.channel, &m.chat, &m.active, &title, &peer)
		if holds(title) || holds(m.chat) || holds(peer) {
			matches = append(matches, m)
		}
		return err
	}, `SELECT channel, chat, active_at, title, peer`+from, args...)
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(b.active, a.active), cmp.Compare(a.channel, b.channel), cmp.Compare(a.chat, b.chat))
	})
	for i := filter.Offset; err == nil && i < len(matches) && len(rooms) < filter.Limit; i++ {
		var found []RoomRecord
		found, err = r.readRooms(reader, RoomFilter{Channel: matches[i].channel, Chat: ChatID(matches[i].chat), Limit: 1})
		rooms = append(rooms, found...)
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
