package channelbase

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"time"

	"github.com/jonboulle/clockwork"

	"qtag/store"
)

// Records is what channels have stored, for operators. It needs no running
// channel. Wherever a method takes a channel or a chat, empty means all.
type Records struct {
	db    *store.DB
	clock clockwork.Clock
}

// OpenRecords brings the channels' tables up to date. A nil clock is the real one.
func OpenRecords(ctx context.Context, db *store.DB, clock clockwork.Clock) (*Records, error) {
	if clock == nil {
		clock = clockwork.NewRealClock()
	}
	if err := db.Migrate(ctx, schema); err != nil {
		return nil, err
	}
	return &Records{db, clock}, nil
}

func (r *Records) now() int64 { return store.Millis(r.clock.Now()) }

// Backlog counts unfinished work.
type Backlog struct {
	Running int `json:"running"`
	Waiting int `json:"waiting"`
	// Unsent messages are still being tried, and Undelivered ones are not.
	Unsent      int `json:"unsent"`
	Undelivered int `json:"undelivered"`
}

// RoomRecord is a room that has spoken or been addressed.
type RoomRecord struct {
	Room
	Backlog
	// Owner is the replica that serves it, or last did, where there are several.
	Owner    string    `json:"owner,omitempty"`
	ActiveAt time.Time `json:"activeAt,omitzero"`
	// ShutOut is why the room itself was refused at its last message, if it was.
	ShutOut Reason `json:"shutOut,omitempty"`
	// Refusal is why a message there was last refused, a missing mention aside.
	Refusal   Reason    `json:"refusal,omitempty"`
	RefusedAt time.Time `json:"refusedAt,omitzero"`
}

type roomKey struct {
	channel string
	chat    ChatID
}

func (r *Records) backlogs(ctx context.Context) (map[roomKey]Backlog, error) {
	backlogs := map[roomKey]Backlog{}
	err := store.Each(r.db.Read(ctx), func(row store.Row) error {
		var key roomKey
		var b Backlog
		err := row.Scan(&key.channel, &key.chat, &b.Running, &b.Waiting, &b.Unsent, &b.Undelivered)
		backlogs[key] = backlogs[key].plus(b)
		return err
	}, `SELECT channel, chat, CASE WHEN state = 'running' THEN 1 ELSE 0 END, CASE WHEN state = 'waiting' THEN 1 ELSE 0 END, 0, 0
			FROM qtag_inbox WHERE finished_at = 0 AND origin <> 'command'
		UNION ALL SELECT channel, chat, 0, 0, CASE WHEN failed_at = 0 THEN 1 ELSE 0 END, CASE WHEN failed_at > 0 THEN 1 ELSE 0 END FROM qtag_outbox`)
	return backlogs, err
}

func (b Backlog) plus(other Backlog) Backlog {
	return Backlog{b.Running + other.Running, b.Waiting + other.Waiting, b.Unsent + other.Unsent, b.Undelivered + other.Undelivered}
}

// TurnRecord is a message or a proactive turn, and what became of it.
type TurnRecord struct {
	ID         TurnID    `json:"id"`
	Room       Room      `json:"room"`
	Origin     Origin    `json:"origin"`
	Sender     Member    `json:"sender"`
	Message    MessageID `json:"message,omitempty"`
	Label      string    `json:"label,omitempty"`
	State      State     `json:"state"`
	Reason     Reason    `json:"reason,omitempty"`
	Detail     string    `json:"detail,omitempty"`
	Denied     []string  `json:"denied,omitempty"`
	Runs       int       `json:"runs"`
	QueuedAt   time.Time `json:"queuedAt"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
}

const selectTurnRecord = `SELECT id, state, reason, runs, created_at, finished_at, outcome, body FROM qtag_inbox `

func scanTurnRecord(row store.Row) (t TurnRecord, err error) {
	var (
		created, finished int64
		stored, body      []byte
		turn              Turn
		outcome           Outcome
	)
	if err := row.Scan(&t.ID, &t.State, &t.Reason, &t.Runs, &created, &finished, &stored, &body); err != nil {
		return t, err
	}
	if err := json.Unmarshal(body, &turn); err != nil {
		return t, err
	}
	if len(stored) > 0 {
		err = json.Unmarshal(stored, &outcome)
	}
	t.Room, t.Origin, t.Sender, t.Message, t.Label = turn.Room, turn.Origin, turn.Requester(), turn.Requests[0].Message, turn.Label
	t.Detail, t.Denied, t.QueuedAt, t.FinishedAt = outcome.Detail, outcome.Denied, store.Time(created), store.Time(finished)
	return t, err
}

// History returns one room's unfinished turns and its latest finished ones, newest first.
func (r *Records) History(ctx context.Context, room Room, limit int) ([]TurnRecord, error) {
	const inRoom = selectTurnRecord + `WHERE channel = $1 AND chat = $2 AND `
	unfinished, err := store.All(r.db.Read(ctx), scanTurnRecord, inRoom+`finished_at = 0 ORDER BY id DESC`, room.Channel, room.ID)
	if err != nil {
		return nil, err
	}
	finished, err := store.All(r.db.Read(ctx), scanTurnRecord, inRoom+`finished_at > 0 ORDER BY finished_at DESC, id DESC LIMIT $3`, room.Channel, room.ID, limit)
	return append(unfinished, finished...), err
}

// Find looks up a platform's message id, a proactive turn's key, or a reference such as T42.
func (r *Records) Find(ctx context.Context, name string) ([]TurnRecord, error) {
	id, _ := ParseTurnID(name)
	return store.All(r.db.Read(ctx), scanTurnRecord, selectTurnRecord+`WHERE id = $1 OR dedupe_key IN ($2, $3) ORDER BY id`,
		id, messageKey(MessageID(name)), proactiveKey(name))
}

// Undelivered is a message that the outbox has given up on.
type Undelivered struct {
	ID       int64     `json:"id"`
	Channel  string    `json:"channel"`
	Chat     ChatID    `json:"chat"`
	Title    string    `json:"title,omitempty"`
	Turn     TurnID    `json:"turn,omitempty"`
	Text     string    `json:"text"`
	Error    string    `json:"error"`
	Attempts int       `json:"attempts"`
	FailedAt time.Time `json:"failedAt"`
}

// Undelivered lists the messages given up on in the last week, newest first.
func (r *Records) Undelivered(ctx context.Context, channel string, chat ChatID) ([]Undelivered, error) {
	return r.UndeliveredBefore(ctx, channel, chat, 0, math.MaxInt32)
}

// UndeliveredBefore is a page of [Records.Undelivered], with ids below before unless that is 0.
func (r *Records) UndeliveredBefore(ctx context.Context, channel string, chat ChatID, before int64, limit int) ([]Undelivered, error) {
	return store.All(r.db.Read(ctx), func(row store.Row) (u Undelivered, err error) {
		var (
			failed int64
			body   []byte
			p      part
		)
		if err := row.Scan(&u.ID, &u.Channel, &u.Chat, &u.Turn, &u.Error, &u.Attempts, &failed, &body, &u.Title); err != nil {
			return u, err
		}
		err = json.Unmarshal(body, &p)
		u.Text, u.FailedAt = p.Text, store.Time(failed)
		return u, err
	}, `SELECT id, channel, chat, turn, last_error, attempts, failed_at, body,
			COALESCE((SELECT title FROM qtag_rooms r WHERE r.channel = o.channel AND r.chat = o.chat), '') FROM qtag_outbox o
		WHERE failed_at > 0 AND $1 IN ('', channel) AND $2 IN ('', chat) AND id < $3 ORDER BY id DESC LIMIT $4`,
		channel, chat, cmp.Or(before, math.MaxInt64), limit)
}
