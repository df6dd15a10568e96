package scheduler_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"qtag/channelbase"
	"qtag/scheduler"
	"qtag/store"
)

type terse struct{ channelbase.Dispatcher }

func (d terse) Enqueue(tx *store.Tx, turn channelbase.ProactiveTurn) (channelbase.TurnID, error) {
	turn.Prompt += ", in one line"
	return d.Dispatcher.Enqueue(tx, turn)
}

func TestAHostCanReplaceTheDispatcher(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		id := w.schedule(`"0 9 * * *" report`)
		w.pass(time.Hour)
		assert.Equal(t, "done", w.Next(ops))
		assert.Contains(t, w.Agent.Turns()[0].Prompt.Text, "report, in one line")
		assert.Equal(t, scheduler.StatusOK, w.job(id).LastStatus)
	}, func(w *world) {
		w.configure = func(config *scheduler.Config, _ *channelbase.Config) {
			config.Dispatcher = func(channel *channelbase.ChannelBase) channelbase.Dispatcher { return terse{channel} }
		}
	})
}
