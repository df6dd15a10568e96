package channelbase

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"qtag/internal/lanes"
	"qtag/router"
	"qtag/store"
)

// errStopping ends a turn that is to be picked up again at the next start.
var errStopping = errors.New("the channel is stopping")

// runner takes each route's turns from the inbox, one at a time and in order.
type runner struct {
	*env
	channel  *ChannelBase
	outbox   *outbox
	lanes    *lanes.Set[router.Key]
	slots    *slots
	sessions *sessions
	progress *progress
	files    *attachments
	rejoiner Rejoiner // the bridge, if it is one

	working context.Context // the parent of running turns; it outlives the lanes' own
	mu      sync.Mutex
	taking  context.Context // ends when no more turns may start
	running map[router.Key]*RunningTurn
}

func newRunner(c *ChannelBase) *runner {
	r := &runner{
		env: c.env, channel: c, outbox: c.outbox, slots: newSlots(c.env.config.MaxConcurrentTurns),
		sessions: &sessions{env: c.env, outbox: c.outbox, live: map[router.Key]*session{}},
		progress: newProgress(c.env, c.outbox), files: newAttachments(c.env), running: map[router.Key]*RunningTurn{},
	}
	r.rejoiner, _ = r.config.Bridge.(Rejoiner)
	r.lanes = lanes.New(r.clock, r.step, func(route router.Key, err error) {
		r.log.Error("cannot take the next turn; trying again", "route", route, "error", err)
	})
	return r
}

func (r *runner) start(ctx context.Context) (stop func()) {
	working, stopWork := context.WithCancelCause(ctx)
	taking, stopTaking := context.WithCancel(ctx)
	r.mu.Lock()
	r.working, r.taking = working, taking
	r.mu.Unlock()
	r.lanes.Start(taking)
	return func() {
		stopTaking()
		for _, turn := range r.channel.Running() {
			if turn.clock.suspended() { // no vote can arrive any more
				turn.cancel(errStopping)
			}
		}
		grace := r.clock.AfterFunc(r.terms().StopGrace, func() { stopWork(errStopping) })
		r.lanes.Stop()
		grace.Stop()
		stopWork(errStopping)
		if r.db.Shared() { // another replica may add to them before they come back
			r.sessions.closeIdle(context.WithoutCancel(ctx), 0)
		}
	}
}

// enqueued follows the insertion of a turn.
func (r *runner) enqueued(tx *store.Tx, turn *Turn, reserved *RunningTurn) error {
	r.report(tx, turn.Event(EventRequested))
	settings := r.settings(turn.Room.Chat)
	if !r.startReserved(tx, reserved) {
		reserved = nil
	}
	return r.owner.wake(tx, nudge{turn.Room.ID, turn.ID}, func() { r.arrived(turn, settings, reserved) })
}

// arrived is the owner's part in that.
func (r *runner) arrived(turn *Turn, settings RoomSettings, started *RunningTurn) {
	r.progress.queued(turn, settings.Progress)
	if turn.Attended() && turn.RetryOf == 0 && settings.DispatchMode == DispatchSteer {
		r.steer(turn)
	}
	if len(turn.Requests[0].Attachments) > 0 {
		r.files.lanes.Wake(turn.ID)
	}
	r.lanes.Offer(turn.Route, func(ctx context.Context, _ router.Key, _ <-chan struct{}) (bool, error) {
		if started != nil {
			return r.runReserved(started), nil
		}
		return r.advance(ctx, &entry{Turn: *turn, state: StateWaiting})
	})
}

func (r *runner) on(route router.Key) *RunningTurn {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running[route]
}

// Running lists the turns that are under way in this process.
func (c *ChannelBase) Running() []*RunningTurn {
	c.runner.mu.Lock()
	defer c.runner.mu.Unlock()
	return slices.Collect(maps.Values(c.runner.running))
}

func (r *runner) step(ctx context.Context, route router.Key, _ <-chan struct{}) (more bool, err error) {
	if started := r.on(route); started != nil { // while this lane was about to end
		r.runReserved(started)
		return true, nil
	}
	head, more, err := r.head(r.read(), route)
	if head == nil || err != nil {
		return false, err
	}
	unfinished, err := r.advance(ctx, head)
	_, owned := r.owner.standing(head.Room.ID)
	return ctx.Err() == nil && owned && (more || unfinished), err
}

// advance takes an entry one stage on, and reports whether it has another to go.
func (r *runner) advance(ctx context.Context, head *entry) (more bool, err error) {
	if ctx.Err() != nil {
		return false, nil
	}
	exit, owned := r.owner.enter(head.Room.ID)
	if !owned {
		return false, nil
	}
	defer exit()
	switch {
	case head.state == StateRunning && head.checkpoint != "" && r.rejoiner != nil:
		more, err = true, r.rejoin(ctx, head)
	case head.state == StateRunning: // yet nothing here is running it
		more, err = true, r.recover(ctx, head)
	default:
		more, err = r.take(ctx, head)
	}
	if errors.Is(err, errOvertaken) {
		return true, nil
	}
	return more, err
}

// take runs a waiting entry, and reports whether it was left unfinished.
func (r *runner) take(ctx context.Context, head *entry) (unfinished bool, err error) {
	r.afterCommands(ctx, head.Room.ID)
	release, err := r.slots.acquire(ctx, &head.Turn, false)
	if err != nil {
		return false, err
	}
	defer release()
	merged, err := r.collect(head)
	if err != nil {
		return false, err
	}
	verdict := r.vet(r.working, &head.Turn)
	var turn *RunningTurn
	if verdict == nil {
		turn = r.newRunningTurn(&head.Turn, release)
		turn.isolated = head.isolated
		defer r.retire(turn)
		err = r.db.Write(ctx, func(tx *store.Tx) error { return r.claim(tx, turn, merged) })
		if _, refused := errors.AsType[hookError](err); !refused {
			return err == nil && r.run(turn), err
		}
		verdict = err
	}
	return false, r.db.Write(ctx, func(tx *store.Tx) error {
		if err := r.merge(tx, &head.Turn, merged); err != nil {
			return err
		}
		return r.conclude(tx, &head.Turn, r.declined(&head.Turn, verdict))
	})
}

// afterCommands lets a /clear or /cancel take effect before a turn that was
// typed after it. A host's slow command holds the room up only briefly.
func (r *runner) afterCommands(ctx context.Context, chat ChatID) {
	idle := r.channel.commands.lanes.Busy(chat)
	if idle == nil {
		return
	}
	patience := r.clock.NewTimer(5 * time.Second)
	defer patience.Stop()
	select {
	case <-idle:
	case <-patience.Chan():
	case <-ctx.Done():
	}
}

// vet asks whether a turn may start now. A member passed the gates on arrival,
// but a proactive turn may come from long ago.
func (r *runner) vet(ctx context.Context, turn *Turn) error {
	if !turn.Attended() {
		creator := turn.Requester().ID
		access, err := r.access(ctx, turn.Room.Chat, creator)
		switch {
		case err != nil:
			return err
		case access.Room != "" || creator != "" && access.Member != "":
			return &Refusal{Reason: access.Refused()}
		}
		if err := r.checkPresent(r.db.Read(ctx), turn.Room.ID); err != nil {
			return err
		}
	}
	return r.admit(ctx, turn)
}

// claim counts a run before the agent hears of it.
func (r *runner) claim(tx *store.Tx, turn *RunningTurn, merged []*entry) error {
	err := changeOne(tx, `UPDATE qtag_inbox SET state = 'running', runs = runs + 1, side_effects = $1 WHERE id = $2 AND state = 'waiting'
		AND NOT EXISTS (SELECT 1 FROM qtag_inbox WHERE channel = $3 AND route = $4 AND id < $2 AND finished_at = 0 AND origin <> 'command')`,
		turn.mode != ModeAsk, int64(turn.ID), r.name, string(turn.Route)) // in other modes tools run before qtag can know
	if err == nil {
		err = r.merge(tx, turn.Turn, merged)
	}
	if err != nil {
		return err
	}
	r.enlist(tx, turn)
	return r.emit(tx, turn.Event(EventStarted))
}

func (r *runner) enlist(tx *store.Tx, turn *RunningTurn) {
	tx.AfterCommit(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.running[turn.Route] = turn
	})
}

func (r *runner) retire(turn *RunningTurn) {
	r.mu.Lock()
	if r.running[turn.Route] == turn { // its successor may have been claimed already
		delete(r.running, turn.Route)
	}
	r.mu.Unlock()
	turn.end()
}
