package memory

import (
	"context"
	"errors"

	"qtag/channelbase"
	"qtag/store"
)

// writer changes one room's memory on someone's behalf.
type writer struct {
	*Memory
	channel *channelbase.ChannelBase // nil if it is not in this process
	event   channelbase.Event        // names the room and the member
	// commit stores a change's record, and whatever is said of it, in one write.
	commit func(ctx context.Context, done change, record func(*store.Tx) error) error
}

// change is what an operation makes of a document.
type change struct {
	Edit
	action channelbase.Reason
	detail string
	// added are the new entries, present those that were there already, and
	// removed those taken out.
	added, present, removed []placed
	changed                 bool
	// resumed says that the same turn had made a change when a crash came.
	resumed bool
}

// placed is an item and its position in a document.
type placed struct {
	item
	position int
}

type operation func(*document) (change, error)

func (m *Memory) writerFor(room channelbase.Room, by channelbase.Member) writer {
	w := writer{Memory: m, channel: m.channel(room.Channel), event: channelbase.Event{Kind: EventChanged, Room: room, Member: by}}
	w.commit = func(ctx context.Context, done change, record func(*store.Tx) error) error {
		if !done.changed {
			return nil
		}
		return m.db.Write(ctx, record)
	}
	return w
}

// write stores the text first, so that nothing is confirmed that is not there.
// If the record of the change cannot be stored, the change is taken back.
func (w writer) write(ctx context.Context, apply operation) (done change, err error) {
	room := w.event.Room
	if err := checkRoom(room); err != nil {
		return change{}, err
	}
	unlock, err := w.locks.lock(ctx, keyOf(room))
	if err != nil {
		return change{}, err
	}
	defer unlock()
	var before, revision string
	err = w.storage.Update(ctx, room, func(text string) (Edit, error) {
		earlier, err := w.catchUp(ctx, text)
		if err != nil {
			return Edit{}, err
		}
		next, err := apply(w.document(keyOf(room), text))
		next.resumed = earlier != 0 && earlier == w.event.TurnID
		if err == nil && len(next.Text) > max(MaxBytes, len(text)) {
			err = refuse(ReasonFull, say.full.With(MaxBytes>>20, w.commandName("memory")))
		}
		if before, done, done.changed = text, next, next.Text != text; err == nil && done.changed {
			revision = revisionOf(next.Text)
			err = w.intend(ctx, revision, done)
		}
		return next.Edit, err
	})
	if err != nil {
		return change{}, err
	}
	record := func(*store.Tx) error { return nil }
	if done.changed {
		defer w.cache.drop(keyOf(room))
		record = func(tx *store.Tx) error {
			_, err := w.fulfil(tx, revision)
			return err
		}
	}
	ctx = context.WithoutCancel(ctx)
	if err := w.commit(ctx, done, record); err != nil {
		return change{}, errors.Join(err, w.undo(ctx, before, done.Text))
	}
	return done, nil
}

func (w writer) undo(ctx context.Context, before, after string) error {
	return w.storage.Update(ctx, w.event.Room, func(text string) (Edit, error) {
		if text != after {
			return Edit{}, errors.New("the change was made, and others have followed it")
		}
		return Edit{Text: before}, nil
	})
}

func (w writer) mask(text string) string {
	if w.channel != nil {
		text = w.channel.Mask(text)
	}
	return w.masker.Mask(text)
}

func (w writer) commandName(name string) string {
	if w.channel == nil {
		return "/" + name
	}
	return w.channel.CommandName(name)
}

func refuse(reason channelbase.Reason, text channelbase.Text) error {
	return &channelbase.Refusal{Reason: reason, Text: text}
}
