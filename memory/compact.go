package memory

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"qtag/channelbase"
	"qtag/store"
)

// compactionBytes is how much the agent is shown at once. A larger memory takes
// several compactions, each going on from where the last one stopped.
const compactionBytes = 64 << 10

const compactPrompt = "Below are numbered notes from this chat's memory, oldest first. Make them shorter without losing a fact that " +
	"still holds: merge notes that overlap, and drop those that a later one replaces. Keep each note's language. Use no tool. " +
	`Answer with one JSON array and nothing else, an element for each change: {"notes": [<numbers>], "into": "<the note that replaces them>"}, ` +
	`where "into" is empty for notes to drop. Notes that you do not name stay as they are.`

// compaction is a room's latest request to compact its memory.
type compaction struct {
	turn   channelbase.TurnID   // zero once it is settled
	By     channelbase.Member   `json:"by"`
	Rights rights               `json:"rights"`
	Thread channelbase.ThreadID `json:"thread,omitempty"`
	// Offered are the entries that the agent was shown, in order.
	Offered []itemID `json:"offered"`
	// Next is the first entry that there was no room for, if any.
	Next itemID `json:"next,omitempty"`
}

func latestCompaction(r store.Reader, room channelbase.Room) (c compaction, err error) {
	err = store.Each(r, func(row store.Row) error {
		var body []byte
		if err := row.Scan(&c.turn, &body); err != nil {
			return err
		}
		return json.Unmarshal(body, &c)
	}, `SELECT turn, body FROM qtag_memory_compactions WHERE channel = $1 AND chat = $2`, room.Channel, room.ID)
	return c, err
}

// compact queues the turn that proposes changes. The agent is shown only what
// the sender could forget, and can change nothing else.
func (f *feature) compact(ctx context.Context, call *channelbase.Invocation) error {
	last, err := latestCompaction(f.db.Read(ctx), call.Room)
	if err != nil {
		return err
	}
	if last.turn != 0 { // under way, or a crash came just after its turn
		switch settled, err := f.settle(ctx, call.Room, last); {
		case err != nil:
			return err
		case !settled:
			return call.Reply(ctx, say.compactRunning.With(last.turn))
		}
	}
	v, err := f.view(ctx, call.Room)
	if err != nil {
		return err
	}
	if err := checkEncoding(v.text); err != nil {
		return err
	}
	c := compaction{By: call.Sender, Rights: rightsOf(call), Thread: call.Thread}
	turn := channelbase.ProactiveTurn{
		Origin: channelbase.OriginUpkeep, Source: sourceCompact, Label: "memory compaction", Creator: call.Sender,
		Chat: call.Room.Chat, Thread: call.Thread, Route: call.Route, Prompt: compactPrompt, Payload: f.channel.Mask(c.offer(v.document, last.Next)),
	}
	scope := say.compactingOwn
	if c.Rights.Operator {
		scope = say.compacting
	}
	if len(c.Offered) == 0 {
		return call.Reply(ctx, say.nothingToCompact)
	}
	if err := f.channel.CheckProactive(ctx, turn); err != nil {
		return err
	}
	body, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return call.Commit(ctx, func(tx *store.Tx) (channelbase.Text, error) {
		id, err := f.channel.Enqueue(tx, turn)
		if err != nil {
			return channelbase.Text{}, err
		}
		return scope.With(len(c.Offered)), tx.Do(`INSERT INTO qtag_memory_compactions (channel, chat, turn, body) VALUES ($1, $2, $3, $4)
			ON CONFLICT (channel, chat) DO UPDATE SET turn = excluded.turn, body = excluded.body`, call.Room.Channel, call.Room.ID, id, string(body))
	})
}

// offer chooses the entries to compact, and lists them for the agent.
func (c *compaction) offer(doc *document, from itemID) string {
	open := doc.where(func(it item) bool { return !it.isHeading && c.Rights.cover(it) })
	start := slices.IndexFunc(open, func(i int) bool { return doc.items[i].id == from })
	var listing strings.Builder
	for _, i := range open[max(start, 0):] {
		it := doc.items[i]
		if len(it.text) > MaxWriteBytes {
			continue
		}
		if listing.Len() > 0 && listing.Len()+len(it.text) > compactionBytes {
			c.Next = it.id
			break
		}
		c.Offered = append(c.Offered, it.id)
		fmt.Fprintf(&listing, "%d. %s\n", len(c.Offered), strings.ReplaceAll(doc.inContext(it), "\n", "\n   "))
	}
	return listing.String()
}

// observe settles a compaction when its turn ends. The Record hook could not,
// since storage is never touched inside a write.
func (f *feature) observe(event channelbase.Event) {
	if event.Kind != channelbase.EventFinished || !isUpkeep(event.Turn, sourceCompact) {
		return
	}
	ctx := context.Background()
	c, err := latestCompaction(f.db.Read(ctx), event.Room)
	if err == nil && c.turn == event.TurnID {
		_, err = f.settle(ctx, event.Room, c)
	}
	if err != nil {
		f.channel.Logger().Error("cannot finish compacting a memory", "ref", event.TurnID, "chat", event.Room.ID, "error", err)
	}
}

// settle applies what the agent proposed and tells the room, once. It reports
// false if the turn is not over.
func (f *feature) settle(ctx context.Context, room channelbase.Room, c compaction) (bool, error) {
	outcome, err := f.channel.Outcome(ctx, c.turn)
	if !errors.Is(err, channelbase.ErrUnknownTurn) && (err != nil || !outcome.State.Final()) {
		return false, err
	}
	conclude := func(tx *store.Tx, text channelbase.Text) error {
		first, err := tx.Exec(`UPDATE qtag_memory_compactions SET turn = 0 WHERE channel = $1 AND chat = $2 AND turn = $3`, room.Channel, room.ID, c.turn)
		if first == 0 || err != nil {
			return err
		}
		return f.channel.Post(tx, channelbase.Post{Chat: room.Chat, Thread: c.Thread, Text: text})
	}
	w := f.writer(channelbase.Event{Kind: EventChanged, Room: room, Member: c.By, TurnID: c.turn})
	w.commit = func(ctx context.Context, done change, record func(*store.Tx) error) error {
		return f.db.Write(ctx, func(tx *store.Tx) error {
			if err := record(tx); err != nil {
				return err
			}
			return conclude(tx, f.compacted(c, done))
		})
	}
	merges, err := readMerges(outcome, len(c.Offered))
	if err == nil {
		_, err = w.write(ctx, w.merge(c, merges))
	}
	if err == nil {
		return true, nil
	}
	f.channel.Logger().Warn("a compaction failed", "ref", c.turn, "chat", room.ID, "error", err)
	return true, f.db.Write(ctx, func(tx *store.Tx) error { return conclude(tx, say.compactFailed.With(c.turn)) })
}

func (f *feature) compacted(c compaction, done change) channelbase.Text {
	text := say.compactedNothing
	if done.changed {
		text = say.compacted.With(len(done.removed), len(done.added))
	} else if done.resumed {
		text = say.compactedEarlier
	}
	if c.Next != 0 {
		text = channelbase.Paragraphs(text, say.compactMore.With(f.channel.CommandName("memory")))
	}
	return text
}
