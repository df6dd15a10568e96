package governor

import (
	"context"
	"fmt"
	"slices"

	"qtag/channelbase"
	"qtag/store"
)

// voidOrphans ends the requests of every process that holds no lease, which on a
// store that is not shared is all of them.
func (a *Approvals) voidOrphans(ctx context.Context) error {
	// In this order, a replica that joins meanwhile is not taken for gone.
	askers, err := store.All(a.db.Read(ctx), store.Column[string], `SELECT DISTINCT replica FROM qtag_approvals WHERE closed_at = 0`)
	if len(askers) == 0 {
		return err
	}
	living, err := a.db.Replicas(ctx)
	for _, asker := range askers {
		if err == nil && !slices.ContainsFunc(living, func(r store.Replica) bool { return r.ID == asker }) {
			err = a.db.Write(ctx, func(tx *store.Tx) error { return a.void(tx, `replica = $1`, asker) })
		}
	}
	return err
}

// voidTakenOver ends the requests of a dead replica when this one recovers their turn.
func (a *Approvals) voidTakenOver(tx *store.Tx, event channelbase.Event) error {
	if event.Kind != channelbase.EventStarted && event.Kind != channelbase.EventFinished {
		return nil
	}
	return a.void(tx, `turn = $1`, event.TurnID)
}

// void closes the open requests that meet a condition on $1.
func (a *Approvals) void(tx *store.Tx, condition string, value any) error {
	open, err := store.All(tx, scanApproval, selectApprovals+`closed_at = 0 AND `+condition+` ORDER BY id`, value)
	if err != nil {
		return err
	}
	for _, r := range open {
		r.reason = ReasonVoid
		if err := a.save(tx, r); err != nil {
			return err
		}
		if err := a.reportVoid(tx, r); err != nil {
			return err
		}
	}
	return nil
}

func (a *Approvals) reportVoid(tx *store.Tx, r *approvalRow) error {
	return a.relay.raise(tx, channelbase.Event{
		Kind: EventApprovalVoided, Room: r.Room, Member: r.Askers[0], TurnID: r.Turn, Reason: ReasonVoid, Detail: fmt.Sprintf("%s: %s", r.ID, r.Summary),
	})
}
