package channelbase

import (
	"context"
	"slices"
	"time"

	"qtag/store"
)

// sameIncident is how close two failures must be for a /retry with no reference
// to reach both. An older one has been left alone on purpose.
const sameIncident = 10 * time.Minute

func retryTurn(ctx context.Context, call *Invocation) error {
	e := call.channel.env
	return call.Commit(ctx, func(tx *store.Tx) (Text, error) {
		target, err := pickToRetry(tx, call)
		if err != nil {
			return Text{}, err
		}
		if err := call.requireSayOver(&target.Turn); err != nil {
			return Text{}, err
		}
		again := target.Turn
		again.RetryOf = target.ID
		if _, err := call.channel.enqueue(tx, retryKey(target.ID), &again); err != nil {
			return Text{}, err
		}
		tx.AfterCommit(func() { e.log.Info("turn retried", "ref", again.ID, "of", target.ID, "by", call.Sender.ID) })
		return say.retrying.With(e.describeTask(&again)), nil
	})
}

// pickToRetry takes the turn that is named, else the sender's latest that went
// wrong, else the room's. Each is retried once, however many people ask.
func pickToRetry(tx *store.Tx, call *Invocation) (*entry, error) {
	c := call.channel
	id, named := findTurnID(call.Args)
	failures, err := store.All(tx, scanEntry, selectEntry+`WHERE channel = $1 AND chat = $2 AND finished_at > 0 AND state IN ('interrupted', 'failed')
		AND origin NOT IN ('command', 'upkeep') AND (id = $3 OR NOT $4) ORDER BY finished_at DESC, id DESC LIMIT 20`,
		call.Room.Channel, call.Room.ID, int64(id), named)
	if err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(slices.Clone(failures), func(e *entry) bool { return !e.belongsTo(call.Sender.ID) })
	mine, err := c.env.firstUnretried(tx, own)
	var target *entry
	switch {
	case err != nil:
		return nil, err
	case len(own) > 0 && (call.Role < RoleOperator || failures[0].finishedAt.Sub(own[0].finishedAt) <= sameIncident):
		target = mine
	case mine != nil:
		return nil, &Refusal{Reason: reasonAmbiguous, Text: say.whichRetry.With(
			c.CommandName("retry"), c.env.describeTask(&failures[0].Turn), failures[0].ID, c.env.describeTask(&mine.Turn), mine.ID)}
	default:
		target, err = c.env.firstUnretried(tx, failures)
	}
	if target == nil && err == nil {
		err = &Refusal{Reason: reasonNothingToDo, Text: say.nothingToRetry}
	}
	return target, err
}

// firstUnretried searches the latest incident among failures, which are newest first.
func (e *env) firstUnretried(r store.Reader, failures []*entry) (*entry, error) {
	for _, failure := range failures {
		if failures[0].finishedAt.Sub(failure.finishedAt) > sameIncident {
			break
		}
		if _, retried, err := e.findKey(r, retryKey(failure.ID)); !retried {
			return failure, err
		}
	}
	return nil, nil
}
