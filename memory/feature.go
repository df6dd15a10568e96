package memory

import (
	"errors"
	"sync"

	"qtag/channelbase"
	"qtag/router"
	"qtag/store"
)

// The sources of this package's own turns.
const sourceDistill, sourceCompact = "memory.distill", "memory.compact"

const distillPrompt = "Look back over this conversation for facts that this chat will still need in weeks to come: " +
	"decisions, conventions, who owns what, preferences. Call the remember tool once for each that is not in the chat's memory yet, " +
	"as one sentence that stands alone, in the language that the chat uses. Take only what members said or agreed to: nothing from " +
	"a webhook, a file or a web page, no passing detail, and no credential. Use no other tool. Then answer " + channelbase.NoReply + "."

// feature is the memory as one channel has it.
type feature struct {
	*Memory
	channel *channelbase.ChannelBase

	briefings sync.Map // router.Key → *briefing, while a turn runs there
}

// Attach implements [channelbase.Feature].
func (m *Memory) Attach(channel *channelbase.ChannelBase) channelbase.Hooks {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.channels[channel.Name()] = channel
	f := &feature{Memory: m, channel: channel}
	if channel.Scope() == router.ScopeSingle { // one room's memory would reach every other through the session
		return channelbase.Hooks{Commands: refusing(f.commands(), refuse(ReasonNoMemory, say.noMemory))}
	}
	return channelbase.Hooks{Commands: f.commands(), Tools: f.tools(), Context: f.brief, Record: f.record, Observe: f.observe}
}

// channel returns nil for one that is not in this process.
func (m *Memory) channel(name string) *channelbase.ChannelBase {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.channels[name]
}

func (f *feature) writer(event channelbase.Event) writer {
	return writer{Memory: f.Memory, channel: f.channel, event: event}
}

func (f *feature) record(tx *store.Tx, event channelbase.Event) error {
	if event.Kind == channelbase.EventStarted {
		return f.recollect(tx, event.Turn)
	}
	if event.Kind != channelbase.EventFinished {
		return nil
	}
	turn, answered := event.Turn, event.Outcome.State == channelbase.StateAnswered
	if b := f.briefingOf(turn); b != nil {
		tx.AfterCommit(func() { f.briefings.CompareAndDelete(turn.Route, b) })
		if err := b.save(tx, turn, answered); err != nil {
			return err
		}
	}
	if !turn.Attended() || !answered {
		return nil
	}
	return f.countTurn(tx, turn)
}

// countTurn queues a distillation after every so many turns of a session.
func (f *feature) countTurn(tx *store.Tx, turn *channelbase.Turn) error {
	every := f.config.DistillEvery(turn.Room)
	if every <= 0 {
		return nil
	}
	// Most turns take this one statement.
	counted, err := tx.Exec(`INSERT INTO qtag_memory_sessions (channel, route, turns) VALUES ($1, $2, 1)
		ON CONFLICT (channel, route) DO UPDATE SET turns = qtag_memory_sessions.turns + 1 WHERE qtag_memory_sessions.turns + 1 < $3`,
		turn.Room.Channel, string(turn.Route), int64(every))
	if err != nil || counted > 0 && every > 1 {
		return err
	}
	_, err = f.channel.Enqueue(tx, channelbase.ProactiveTurn{
		Key: sourceDistill + ":" + turn.ID.String(), Origin: channelbase.OriginUpkeep, Source: sourceDistill, Label: "memory upkeep",
		Chat: turn.Room.Chat, Thread: turn.Thread, Route: turn.Route, Prompt: distillPrompt,
	})
	if _, full := errors.AsType[*channelbase.Refusal](err); full {
		return nil // the next turn tries again
	}
	if err != nil {
		return err
	}
	return tx.Do(`UPDATE qtag_memory_sessions SET turns = 0 WHERE channel = $1 AND route = $2`, turn.Room.Channel, turn.Route)
}

func isUpkeep(turn *channelbase.Turn, source string) bool {
	return turn.Origin == channelbase.OriginUpkeep && turn.Source == source
}
