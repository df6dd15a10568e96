package channelbase

import (
	"encoding/json"

	"qtag/store"
)

// steer cancels the sender's own running turn. One that the agent has not heard
// yet is left to run, or its message would be lost rather than amended.
func (r *runner) steer(next *Turn) {
	turn := r.on(next.Route)
	if turn != nil && turn.ID < next.ID && turn.Attended() && turn.Room.ID == next.Room.ID && turn.belongsTo(next.Requester().ID) && turn.prompted.Load() {
		turn.Cancel(&Refusal{Reason: ReasonSteered})
	}
}

// collect adds the messages that wait behind head to it, and returns their entries.
func (r *runner) collect(head *entry) ([]*entry, error) {
	mergeable := func(e *entry) bool {
		return e.Attended() && e.runs == 0 && e.Room.ID == head.Room.ID && e.Thread == head.Thread && r.agentCommand(&e.Turn) == ""
	}
	if r.settings(head.Room.Chat).DispatchMode != DispatchCollect || !mergeable(head) {
		return nil, nil
	}
	size := len(head.Requests[0].Text)
	return r.followers(r.read(), head, func(next *entry) bool {
		if size += len(next.Requests[0].Text); size > MaxTextBytes || !mergeable(next) {
			return false
		}
		head.Requests = append(head.Requests, next.Requests...)
		return true
	})
}

// merge stores what collect did, so that a merged turn is one row from then on.
func (r *runner) merge(tx *store.Tx, turn *Turn, merged []*entry) error {
	if len(merged) == 0 {
		return nil
	}
	for _, e := range merged {
		if err := r.close(tx, Outcome{Turn: e.ID, State: StateMerged, Detail: "part of " + turn.ID.String()}); err != nil {
			return err
		}
		tx.AfterCommit(func() { r.progress.finished(e.ID) })
	}
	body, err := json.Marshal(turn)
	if err != nil {
		return err
	}
	return tx.Do(`UPDATE qtag_inbox SET body = $1 WHERE id = $2`, string(body), turn.ID)
}
