package memory

import (
	"context"
	"slices"
	"strings"
	"sync"

	"qtag/channelbase"
	"qtag/store"
)

const recalledEachTurn = 5

// briefing is what a session knows of its room's memory. A running turn adds to
// it, and it is stored with that turn's end.
type briefing struct {
	turn  channelbase.TurnID
	fresh bool

	mu      sync.Mutex
	version string // of the memory, when the session was last brought up to date
	told    idSet
	partial bool // some entries were not told
	changed bool
	// baseline is the entries that were left untold at version, which are
	// therefore not news later. It is nil unless this turn has worked it out.
	baseline *idSet
}

func (f *feature) briefingOf(turn *channelbase.Turn) *briefing {
	if held, ok := f.briefings.Load(turn.Route); ok && held.(*briefing).turn == turn.ID {
		return held.(*briefing)
	}
	return nil
}

// recollect reads what a starting turn's session knows. That costs less inside
// the write that starts the turn than it would in brief.
func (f *feature) recollect(tx *store.Tx, turn *channelbase.Turn) error {
	b := &briefing{turn: turn.ID}
	tx.AfterCommit(func() { f.briefings.Store(turn.Route, b) })
	return store.Each(tx, func(row store.Row) error { return row.Scan(&b.version, &b.partial, &b.told) },
		`SELECT version, partial, told FROM qtag_memory_sessions WHERE channel = $1 AND route = $2`, turn.Room.Channel, string(turn.Route))
}

// brief is the Context hook. Unless the memory has changed or did not fit, it
// costs one look at the version.
func (f *feature) brief(ctx context.Context, turn *channelbase.RunningTurn) ([]channelbase.Note, error) {
	f.cache.dropIdle()
	b := f.briefingOf(turn.Turn)
	if b == nil || turn.Fresh() {
		b = &briefing{turn: turn.ID, fresh: turn.Fresh()}
		f.briefings.Store(turn.Route, b)
	}
	notes, err := f.notes(ctx, turn, b)
	if err != nil && ctx.Err() == nil {
		// The room can still be helped, and the session catches up once this is mended.
		f.channel.Logger().Error("cannot read a room's memory", "ref", turn.ID, "chat", turn.Room.ID, "error", err)
		return []channelbase.Note{{Title: titleMemory, Text: noteUnreadable}}, nil
	}
	for i := range notes {
		notes[i].Text = f.channel.Mask(notes[i].Text) // a file that was edited by hand may hold anything
	}
	return notes, err
}

func (f *feature) notes(ctx context.Context, turn *channelbase.RunningTurn, b *briefing) (notes []channelbase.Note, err error) {
	version, err := f.storage.Version(ctx, turn.Room)
	if err != nil || version == b.version && !b.partial {
		return nil, err
	}
	v, err := f.viewAt(ctx, turn.Room, version)
	if err != nil {
		return nil, err
	}
	p := presenter{v.document, f.channel.Settings(turn.Room.Chat).Zone()}
	if version != b.version {
		var baseline idSet
		if b.partial {
			baseline, _, err = store.One(f.db.Read(ctx), store.Column[idSet],
				`SELECT entries FROM qtag_memory_baselines WHERE channel = $1 AND route = $2`, turn.Room.Channel, turn.Route)
			if err != nil {
				return nil, err
			}
		}
		if line := badLine(v.text); line > 0 {
			f.channel.Logger().Warn("a room's memory is not UTF-8", "chat", turn.Room.ID, "line", line)
		}
		notes = b.catchUp(p, version, baseline)
	}
	if !b.partial || turn.Origin == channelbase.OriginUpkeep {
		return notes, nil
	}
	hits := slices.DeleteFunc(v.search(question(turn.Turn), recalledEachTurn), func(i int) bool { return b.told.has(v.items[i].id) })
	if len(hits) > 0 {
		b.learn(v.document, hits)
		notes = append(notes, channelbase.Note{Title: titleRecalled, Text: p.found(hits, recalledBytes)})
	}
	return notes, nil
}

// question is what a turn is about. A webhook's payload has no say in it.
func question(turn *channelbase.Turn) string {
	var parts []string
	for _, request := range slices.Backward(turn.Requests) {
		if parts = append(parts, request.Text); request.Quote != nil {
			parts = append(parts, request.Quote.Text)
		}
	}
	return strings.Join(parts, "\n")
}

// catchUp tells the session what has gone and what is new. To a fresh session
// everything is new.
func (b *briefing) catchUp(p presenter, version string, baseline idSet) (notes []channelbase.Note) {
	all := p.ids()
	if gone := b.told.without(all); len(gone) > 0 {
		b.told = b.told.without(gone)
		notes = append(notes, channelbase.Note{Title: titleForgotten, Text: forgotten(gone, len(b.told) == 0)})
	}
	news := p.where(func(it item) bool { return !b.told.has(it.id) && !baseline.has(it.id) })
	if len(news) > 0 {
		title := titleNews
		if b.version == "" {
			title = titleMemory
		}
		text, shown := p.newest(news)
		b.learn(p.document, shown)
		notes = append(notes, channelbase.Note{Title: title, Text: text})
	}
	untold := all.without(b.told)
	if b.version, b.partial, b.changed = version, len(untold) > 0, true; b.partial {
		b.baseline = &untold
	}
	return notes
}

func (b *briefing) learn(doc *document, positions []int) {
	ids := make([]itemID, len(positions))
	for i, position := range positions {
		ids[i] = doc.items[position].id
	}
	b.note(ids, nil)
}

// note records what the session has come to know, and to know is gone.
func (b *briefing) note(known, gone []itemID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.told, b.changed = b.told.with(known...).without(idSet(nil).with(gone...)), true
}

// save keeps a briefing if the agent heard it. Otherwise it is given again.
func (b *briefing) save(tx *store.Tx, turn *channelbase.Turn, answered bool) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.fresh { // if the agent did not hear this turn, the next is fresh too
		if err := tx.Do(`DELETE FROM qtag_memory_sessions WHERE channel = $1 AND route = $2`, turn.Room.Channel, string(turn.Route)); err != nil {
			return err
		}
	}
	if !b.changed || !answered && !b.fresh {
		return nil
	}
	if b.baseline != nil {
		err := tx.Do(`INSERT INTO qtag_memory_baselines (channel, route, entries) VALUES ($1, $2, $3)
			ON CONFLICT (channel, route) DO UPDATE SET entries = excluded.entries`, turn.Room.Channel, turn.Route, *b.baseline)
		if err != nil {
			return err
		}
	}
	return tx.Do(`INSERT INTO qtag_memory_sessions (channel, route, version, partial, told) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (channel, route) DO UPDATE SET version = excluded.version, partial = excluded.partial, told = excluded.told`,
		turn.Room.Channel, turn.Route, b.version, b.partial, b.told)
}
