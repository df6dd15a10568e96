package channelbase

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"qtag/internal/guard"
	"qtag/internal/lanes"
	"qtag/router"
	"qtag/store"
)

const (
	// sweepInterval is how soon a replica finds work that no nudge told it of.
	sweepInterval = time.Second
	// claimBatch is small so that the survivors take turns at a dead replica's rooms.
	claimBatch = 8
	// nudgeBacklog is how many nudges wait before the rest are left to the sweep.
	nudgeBacklog = 4096
)

// serve works on the channel's rooms until ctx ends. It does so in terms, one for
// each lease: a replica that loses its lease drops everything, and joins anew.
// ready hears how the first term began.
func (c *ChannelBase) serve(ctx context.Context, ready func(error)) {
	began := false
	for ctx.Err() == nil {
		err := c.term(ctx, func() {
			if !began {
				began = true
				ready(nil)
			}
		})
		if !began {
			ready(err)
			return
		}
		if ctx.Err() == nil {
			c.env.log.Error("this replica is serving no rooms; trying again", "error", err)
			_ = lanes.Sleep(ctx, c.env.clock, sweepInterval) // the loop checks ctx
		}
	}
}

func (c *ChannelBase) term(ctx context.Context, begun func()) error {
	e := c.env
	lease, err := e.db.Join(ctx)
	if err != nil {
		return err
	}
	defer lease.Release()
	// ctx stops the parts below in order; the loss of the lease, all at once.
	held, drop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer drop(nil)
	defer context.AfterFunc(lease.Context(), func() { drop(store.ErrLeaseLost) })()

	e.owner.begin(lease)
	defer e.owner.end()
	defer c.outbox.start(held)()
	defer c.runner.progress.start(held)()
	if !e.db.Shared() { // before any turn can ask a new question
		if err := e.db.Write(held, func(tx *store.Tx) error { return c.adopt(tx, wholeChannel) }); err != nil {
			return err
		}
	}
	defer c.runner.files.start(held)()
	defer c.commands.start(held)()
	stopFollowing := func() {}
	defer func() { stopFollowing() }() // a turn that is finishing can still be cancelled from elsewhere
	defer c.runner.start(held)()
	defer e.owner.leave()

	if err := c.sweep(held, lease); err != nil {
		return err
	}
	if e.db.Shared() {
		stopFollowing = runUntilReturn(held, func(ctx context.Context) { c.follow(ctx, lease) })
	}
	begun()
	select {
	case <-ctx.Done():
		return nil
	case <-held.Done():
		return context.Cause(held)
	}
}

// adopt clears away what a share's last owner left half done.
func (c *ChannelBase) adopt(tx *store.Tx, share ChatID) error {
	return errors.Join(c.outbox.adopt(tx, share), c.runner.progress.adopt(tx, share))
}

// follow takes up what other replicas store, until ctx ends.
func (c *ChannelBase) follow(ctx context.Context, lease store.Lease) {
	nudges, sweeps := make(chan nudge, nudgeBacklog), make(chan nudge, 1)
	sweeps <- nudge{} // for what came since the first sweep
	defer c.env.db.Subscribe(c.env.topic(), func(detail string) {
		var news nudge
		queue := nudges
		if _ = json.Unmarshal([]byte(detail), &news); news == (nudge{}) { // with no detail, some were missed
			queue = sweeps
		}
		select {
		case queue <- news:
		default:
		}
	})()
	ticker := c.env.clock.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		var news nudge
		select {
		case <-ctx.Done():
			return
		case <-ticker.Chan():
		case <-sweeps:
		case news = <-nudges:
		}
		var err error
		if news == (nudge{}) {
			err = c.sweep(ctx, lease)
		} else {
			err = guard.Call(func() error { return c.catchUp(ctx, news) })
		}
		if err != nil && ctx.Err() == nil && lease.Valid() {
			c.env.log.Warn("cannot look for work", "error", err)
		}
	}
}

func (c *ChannelBase) catchUp(ctx context.Context, news nudge) error {
	if _, owned := c.env.owner.standing(news.Chat); !owned {
		return nil
	}
	if news.Turn == 0 {
		c.outbox.lanes.Wake(news.Chat)
		return nil
	}
	e, found, err := store.One(c.env.db.Read(ctx), scanEntry, selectEntry+`WHERE id = $1`, int64(news.Turn))
	switch {
	case !found:
	case e.Origin == OriginCommand:
		c.commands.lanes.Wake(news.Chat)
	case e.state == StateWaiting:
		c.runner.arrived(&e.Turn, c.env.settings(e.Room.Chat), nil)
	case e.state.Final():
		c.runner.progress.finished(e.ID)
	case e.reason != "":
		c.runner.interrupt(e.Route, e.ID)
	}
	return err
}

// chore is a queue that has stored work.
type chore struct {
	kind  choreKind
	chat  ChatID
	route router.Key
	// cancelled is a running turn that has been told to end, or zero.
	cancelled TurnID
}

type choreKind int

// Commands go first, so that a /cancel is obeyed before its turn runs again.
const (
	choreCommand choreKind = iota
	choreTurn
	choreSend
)

const selectChores = `SELECT kind, chat, route, cancelled FROM (
		SELECT CASE WHEN origin = 'command' THEN 0 ELSE 1 END AS kind, chat, route,
			MAX(CASE WHEN reason <> '' THEN id ELSE 0 END) AS cancelled, MIN(id) AS oldest
		FROM qtag_inbox WHERE channel = $1 AND finished_at = 0 GROUP BY 1, 2, 3
		UNION ALL SELECT 2, chat, '', 0, MIN(id) FROM qtag_outbox WHERE channel = $1 AND failed_at = 0 GROUP BY chat
	) chores `

// sweep wakes every queue of this replica's that has work, and takes over the
// rooms that have work and no owner.
func (c *ChannelBase) sweep(ctx context.Context, lease store.Lease) error {
	e := c.env
	query, args := selectChores, []any{e.name}
	if e.db.Shared() {
		query += `WHERE NOT EXISTS (SELECT 1 FROM qtag_owners o JOIN qtag_replicas r ON r.id = o.replica
			WHERE o.channel = $1 AND o.chat IN ('', chores.chat) AND o.replica <> $2) `
		args = append(args, lease.ID())
	}
	chores, err := store.All(e.db.Read(ctx), func(row store.Row) (ch chore, err error) {
		err = row.Scan(&ch.kind, &ch.chat, &ch.route, &ch.cancelled)
		return ch, err
	}, query+`ORDER BY kind, oldest`, args...)
	if err != nil {
		return err
	}
	err = c.claimOrphans(ctx, chores)
	for _, ch := range chores {
		switch _, owned := e.owner.standing(ch.chat); {
		case !owned:
		case ch.kind == choreCommand:
			c.commands.lanes.Wake(ch.chat)
		case ch.kind == choreTurn:
			c.runner.interrupt(ch.route, ch.cancelled)
			c.runner.lanes.Wake(ch.route)
		default:
			c.outbox.lanes.Wake(ch.chat)
		}
	}
	if err != nil {
		return err
	}
	replicas, err := e.db.Replicas(ctx)
	if len(replicas) > 0 {
		c.outbox.pacer.shareAmong(len(replicas))
	}
	return err
}

func (c *ChannelBase) claimOrphans(ctx context.Context, chores []chore) error {
	var orphans []ChatID
	for _, ch := range chores {
		if lease, owned := c.env.owner.standing(ch.chat); !owned && lease != nil {
			orphans = append(orphans, ch.chat)
		}
	}
	slices.Sort(orphans)
	orphans = slices.Compact(orphans)
	rand.Shuffle(len(orphans), func(i, j int) { orphans[i], orphans[j] = orphans[j], orphans[i] })
	for batch := range slices.Chunk(orphans, claimBatch) {
		err := c.env.db.Write(ctx, func(tx *store.Tx) error {
			for _, chat := range batch {
				if _, err := c.env.owner.claim(tx, chat); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
