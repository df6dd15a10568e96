package memory

import (
	"context"
	"slices"
	"strings"

	"qtag/channelbase"
	"qtag/internal/typed"
	"qtag/store"
)

type rememberInput struct {
	Fact string `json:"fact" jsonschema:"One fact, as a sentence that makes sense alone, in the language of the chat"`
}

type recallInput struct {
	Query string `json:"query,omitempty" jsonschema:"Words that the note may contain, with synonyms and translations. Leave out for the newest notes"`
}

type forgetInput struct {
	ID string `json:"id" jsonschema:"The id shown with the note, such as m3fa9c1d2e0, or the number by which the chat knows it, such as #3"`
}

func (f *feature) tools() []channelbase.Tool {
	remember := channelbase.NewTool("remember",
		"Save a lasting fact to this chat's memory, which later conversations here will be given. Never save a credential.", f.rememberTool)
	recall := channelbase.NewTool("recall", "Search this chat's memory by keywords.", f.recallTool)
	forget := channelbase.NewTool("forget", "Remove one note from this chat's memory, when asked to or when it has been corrected.", f.forgetTool)
	remember.Harmless, recall.Harmless, forget.Harmless, recall.ReadOnly = true, true, true, true
	return []channelbase.Tool{remember, recall, forget}
}

// announcing is a writer that tells the room what the agent has changed.
func (f *feature) announcing(turn *channelbase.RunningTurn, text channelbase.Text) writer {
	w := f.writer(turn.Event(EventChanged))
	w.commit = func(ctx context.Context, done change, record func(*store.Tx) error) error {
		if !done.changed {
			return nil
		}
		return f.db.Write(ctx, func(tx *store.Tx) error {
			if err := record(tx); err != nil || !turn.Attended() {
				return err
			}
			notice, err := mention(tx, turn.Room, text, slices.Concat(done.added, done.removed))
			if err != nil {
				return err
			}
			return turn.Tell(tx, notice)
		})
	}
	return w
}

// noted keeps the session from being told what its own tool call did.
func (f *feature) noted(turn *channelbase.RunningTurn, done change) {
	ids := func(entries []placed) (ids []itemID) {
		for _, entry := range entries {
			ids = append(ids, entry.id)
		}
		return ids
	}
	if b := f.briefingOf(turn.Turn); b != nil {
		b.note(ids(slices.Concat(done.added, done.present)), ids(done.removed))
	}
}

func (f *feature) rememberTool(ctx context.Context, turn *channelbase.RunningTurn, input rememberInput) (string, error) {
	if !turn.Attended() && !isUpkeep(turn.Turn, sourceDistill) {
		return "", refuse(ReasonUnattended, say.unattended)
	}
	w := f.announcing(turn, say.remembered)
	done, err := w.write(ctx, w.add([]Entry{{Text: input.Fact, By: turn.Requester()}}))
	if err != nil {
		return "", err
	}
	if f.noted(turn, done); !done.changed {
		return "That is in the memory already, as " + done.present[0].id.String() + ".", nil
	}
	return "Remembered as " + done.added[0].id.String() + ".", nil
}

func (f *feature) recallTool(ctx context.Context, turn *channelbase.RunningTurn, input recallInput) (string, error) {
	v, err := f.view(ctx, turn.Room)
	if err != nil {
		return "", err
	}
	var hits []int
	if strings.TrimSpace(input.Query) != "" {
		hits = v.search(input.Query, searchSize)
	} else {
		for i := len(v.items) - 1; i >= 0 && len(hits) < pageSize; i-- {
			hits = append(hits, i)
		}
	}
	if len(hits) == 0 {
		return "Nothing in this chat's memory matches.", nil
	}
	if b := f.briefingOf(turn.Turn); b != nil {
		b.learn(v.document, hits)
	}
	return presenter{v.document, f.channel.Settings(turn.Room.Chat).Zone()}.found(hits, briefingBytes), nil
}

func (f *feature) forgetTool(ctx context.Context, turn *channelbase.RunningTurn, input forgetInput) (string, error) {
	if !turn.Attended() {
		return "", refuse(ReasonUnattended, say.unattended)
	}
	role, err := turn.Role(ctx)
	if err != nil {
		return "", err
	}
	who := rights{Operator: role >= channelbase.RoleOperator}
	if len(turn.Senders()) == 1 { // in a merged turn, one member could speak for another
		who.Member = turn.Requester().ID
	}
	name := typed.Fold(input.ID)
	match := func(it item) bool { return it.id.String() == name }
	if numbers := parseNumbers(name); len(numbers) == 1 {
		id, found, err := numbered(f.db.Read(ctx), turn.Room, numbers[0])
		if err != nil {
			return "", err
		}
		match = func(it item) bool { return found && it.id == id }
	}
	done, err := f.announcing(turn, say.forgot).write(ctx, remove(who, match))
	if err != nil {
		return "", err
	}
	if !done.changed {
		return "", refuse(ReasonNoSuchEntry, channelbase.Verbatim("No note has that id. The recall tool shows ids."))
	}
	f.noted(turn, done)
	return "Forgotten.", nil
}
