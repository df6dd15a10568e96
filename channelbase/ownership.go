package channelbase

import (
	"context"
	"encoding/json"
	"sync"

	"qtag/router"
	"qtag/store"
)

// ownership decides which replica works on a room. Any replica stores what comes
// for a room; the first to do so becomes its owner, and stays so while its lease
// lasts. Where the store is not shared, this process owns every room.
type ownership struct {
	*env
	adopt func(tx *store.Tx, chat ChatID) error

	mu      sync.Mutex
	lease   store.Lease // nil while the channel is not serving
	leaving bool
	busy    map[ChatID]int // the owned shares, and the steps under way in each
}

// nudge tells a room's owner what another replica has stored. The zero nudge has
// every replica look for work.
type nudge struct {
	Chat ChatID `json:"chat,omitempty"`
	// Turn is zero if the news is of the outbox.
	Turn TurnID `json:"turn,omitempty"`
}

func (e *env) topic() string { return "channel " + e.name }

// wholeChannel is the share that stands for every room.
const wholeChannel ChatID = ""

// share is what is owned together with a chat. A room's routes, commands and
// outbox stay together, and under [router.ScopeSingle] so do all rooms.
func (o *ownership) share(chat ChatID) ChatID {
	if o.router.Scope() == router.ScopeSingle {
		return wholeChannel
	}
	return chat
}

func (o *ownership) begin(lease store.Lease) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lease, o.leaving, o.busy = lease, false, map[ChatID]int{}
}

// standing returns the lease under which rooms may be taken, if there is one.
func (o *ownership) standing(chat ChatID) (lease store.Lease, owned bool) {
	if !o.db.Shared() {
		return nil, true
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, owned = o.busy[o.share(chat)]; o.leaving {
		return nil, owned
	}
	return o.lease, owned
}

// wake sees that what tx stored for a room is taken up: here, by calling local
// after the commit, or else by the room's owner.
func (o *ownership) wake(tx *store.Tx, news nudge, local func()) error {
	owned, err := o.claim(tx, news.Chat)
	if owned {
		tx.AfterCommit(local)
		return err
	}
	if lease, _ := o.standing(news.Chat); lease == nil { // it could not take the room, which may have no owner
		o.nudge(tx, nudge{})
	}
	o.nudge(tx, news)
	return err
}

func (o *ownership) nudge(tx *store.Tx, news nudge) {
	detail, _ := json.Marshal(news) // it always encodes
	tx.Notify(o.topic(), string(detail))
}

// claim takes a room that has no living owner, and reports whether this replica
// now owns it.
func (o *ownership) claim(tx *store.Tx, chat ChatID) (owned bool, err error) {
	lease, owned := o.standing(chat)
	if owned || lease == nil {
		return owned, nil
	}
	share := o.share(chat)
	owner, _, err := store.One(tx, store.Column[string], `SELECT replica FROM qtag_owners o
		WHERE channel = $1 AND chat = $2 AND EXISTS (SELECT 1 FROM qtag_replicas r WHERE r.id = o.replica)`, o.name, share)
	if err != nil || owner != "" && owner != lease.ID() {
		return false, err
	}
	tx.AfterCommit(func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.lease == lease {
			o.busy[share] += 0
		}
	})
	if owner != "" {
		return true, nil
	}
	err = tx.Do(`INSERT INTO qtag_owners (channel, chat, replica) VALUES ($1, $2, $3)
		ON CONFLICT (channel, chat) DO UPDATE SET replica = excluded.replica`, o.name, share, lease.ID())
	if err != nil {
		return false, err
	}
	return true, o.adopt(tx, share)
}

// enter keeps a room from being handed over until exit is called. It reports
// false if the room is not, or is no longer, this replica's.
func (o *ownership) enter(chat ChatID) (exit func(), owned bool) {
	if !o.db.Shared() {
		return func() {}, true
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	share := o.share(chat)
	if _, owned = o.busy[share]; !owned || !o.lease.Valid() {
		return nil, false
	}
	o.busy[share]++
	return func() {
		o.mu.Lock()
		o.busy[share]--
		o.mu.Unlock()
		o.handOverIdle()
	}, true
}

// valid reports whether this replica may still act outside the store.
func (o *ownership) valid() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.lease != nil && o.lease.Valid()
}

// leave takes no more rooms, and hands each over as soon as it is idle.
func (o *ownership) leave() {
	o.mu.Lock()
	o.leaving = true
	o.mu.Unlock()
	o.handOverIdle()
}

func (o *ownership) handOverIdle() {
	o.mu.Lock()
	var idle []ChatID
	if o.leaving {
		for share, steps := range o.busy {
			if steps == 0 {
				idle = append(idle, share)
				delete(o.busy, share)
			}
		}
	}
	lease, all := o.lease, len(o.busy) == 0
	o.mu.Unlock()
	if len(idle) == 0 || !lease.Valid() {
		return
	}
	const owned = `DELETE FROM qtag_owners WHERE channel = $1 AND replica = $2`
	err := o.db.Insist(context.Background(), func(tx *store.Tx) error {
		o.nudge(tx, nudge{})
		if all {
			return tx.Do(owned, o.name, lease.ID())
		}
		for _, share := range idle {
			if err := tx.Do(owned+` AND chat = $3`, o.name, lease.ID(), share); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		o.log.Warn("cannot hand rooms over; they pass on when the lease ends", "error", err)
	}
}

func (o *ownership) end() {
	o.leave() // a claim may have been committing at the first call
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lease = nil
}
