package channelbase

import (
	"context"

	"qtag/store"
)

// A turn that nothing stands in the way of is claimed in the very write that
// stores it. That spares a quiet room one of its three disk syncs.

// reserve readies such a turn before it is stored, or returns nil if it must
// queue. The caller then calls startReserved, and settleReserved after the write.
func (r *runner) reserve(ctx context.Context, turn *Turn) (reserved *RunningTurn) {
	r.mu.Lock()
	taking := r.taking
	r.mu.Unlock()
	if r.db.Shared() || taking == nil || taking.Err() != nil || r.channel.commands.lanes.Busy(turn.Room.ID) != nil {
		return nil
	}
	release, free := r.slots.take(turn)
	if !free {
		return nil
	}
	defer func() {
		if reserved == nil { // after a panic too
			release()
		}
	}()
	if r.admit(ctx, turn) != nil { // the queue asks again, and reports it
		return nil
	}
	return r.newRunningTurn(turn, release)
}

// startReserved claims a turn that has just been inserted. If that fails, the
// turn is left waiting.
func (r *runner) startReserved(tx *store.Tx, turn *RunningTurn) bool {
	return turn != nil && tx.Try(func(tx *store.Tx) error {
		tx.AfterCommit(func() { turn.express = true })
		return r.claim(tx, turn, nil)
	}) == nil
}

func (r *runner) settleReserved(turn *RunningTurn) {
	if turn != nil && !turn.express {
		turn.end()
	}
}

// runReserved is the step for a turn that startReserved has claimed.
func (r *runner) runReserved(turn *RunningTurn) (unfinished bool) {
	defer r.retire(turn)
	return r.run(turn)
}
