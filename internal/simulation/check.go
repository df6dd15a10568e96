package simulation

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
)

func (w *world) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	repeats, answered := map[string]int{}, 0
	for n, t := range w.tasks {
		assert.LessOrEqual(w.t, t.effects, 1, "side effects of task %d", n)
		assert.LessOrEqual(w.t, t.runs, 3, "runs of task %d", n)
		if !t.acked {
			continue
		}
		record := w.lead(w.h.Record(t.ID))
		switch record.State {
		case channelbase.StateAnswered:
			shown := w.shown(t, fmt.Sprintf("answer %d done", n))
			if answered++; assert.NotEmpty(w.t, shown, "the answer to task %d was lost", n) {
				repeats[shown[0]] = len(shown) - 1
			}
		case channelbase.StateInterrupted:
			assert.NotEmpty(w.t, w.shown(t, "(ref "+record.ID.String()+")"), "the room was not told of task %d", n)
		case channelbase.StateCancelled:
			assert.True(w.t, t.mayCancel, "task %d was cancelled by someone else", n)
		default:
			w.t.Errorf("task %d ended as %s: %s %s", n, record.State, record.Reason, record.Detail)
		}
	}
	assert.Positive(w.t, answered)
	total := 0
	for _, times := range repeats {
		total += times
	}
	assert.LessOrEqual(w.t, total, w.platform.Repeats(w.crashes*len(w.chats)), "answers shown twice")
	for chat, order := range w.started {
		assert.True(w.t, slices.IsSorted(order), "tasks in %s started in the order %v", chat, order)
	}
	status, err := w.h.Channel.Status(context.Background())
	require.NoError(w.t, err)
	assert.Zero(w.t, status.Backlog)
}

// lead follows a merged message to the turn that it became part of.
func (w *world) lead(record channelbase.TurnRecord) channelbase.TurnRecord {
	if record.State != channelbase.StateMerged {
		return record
	}
	found, err := w.h.Channel.Records().Find(context.Background(), strings.TrimPrefix(record.Detail, "part of "))
	require.NoError(w.t, err)
	require.Len(w.t, found, 1)
	return found[0]
}

func (w *world) shown(t *task, words string) []string {
	return slices.DeleteFunc(w.platform.Texts(t.Chat.ID), func(text string) bool { return !strings.Contains(text, words) })
}
