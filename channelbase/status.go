package channelbase

import (
	"context"

	"qtag/store"
)

// Link is the state of a channel's connection to its platform.
type Link string

// The states of a link.
const (
	LinkStopped    Link = "stopped"
	LinkConnecting Link = "connecting"
	LinkUp         Link = "up"
	LinkDown       Link = "down"
)

// Status is how a channel stands.
type Status struct {
	Channel string `json:"channel"`
	Link    Link   `json:"link"`
	// Problem is why the link is down.
	Problem string `json:"problem,omitempty"`
	Rooms   int    `json:"rooms"`
	Backlog
	// Calls are the platform calls of this month, and CallQuota their limit, if any.
	Calls     int `json:"calls"`
	CallQuota int `json:"callQuota,omitempty"`
}

// Statuses describes each channel that has a room, from the store alone: links
// show as stopped, and months are the host's.
func (r *Records) Statuses(ctx context.Context) ([]Status, error) {
	backlogs, err := r.backlogs(ctx)
	if err != nil {
		return nil, err
	}
	totals := map[string]Backlog{}
	for room, backlog := range backlogs {
		totals[room.channel] = totals[room.channel].plus(backlog)
	}
	return store.All(r.db.Read(ctx), func(row store.Row) (s Status, err error) {
		err = row.Scan(&s.Channel, &s.Rooms, &s.Calls)
		s.Link, s.Backlog = LinkStopped, totals[s.Channel]
		return s, err
	}, `SELECT channel, COUNT(*), COALESCE((SELECT calls FROM qtag_calls c WHERE c.channel = r.channel AND c.month = $1), 0)
		FROM qtag_rooms r GROUP BY channel ORDER BY channel`, monthOf(r.clock.Now()))
}

// Status describes the channel. It calls neither the platform nor the agent.
func (c *ChannelBase) Status(ctx context.Context) (Status, error) {
	status := Status{Channel: c.env.name}
	stored, err := c.env.records.Statuses(ctx)
	if err != nil {
		return status, err
	}
	for _, s := range stored {
		if s.Channel == c.env.name {
			status = s
		}
	}
	status.Link, status.Problem = c.Link()
	status.CallQuota = c.env.terms().callQuota
	status.Calls, err = c.outbox.calls.thisMonth(c.env.db.Read(ctx))
	return status, err
}

// Link returns the state of the connection and, if it is down, why.
func (c *ChannelBase) Link() (link Link, problem string) {
	switch reported := c.inbox.link.Load(); {
	case !c.serving.Load():
		return LinkStopped, ""
	case reported == nil:
		return LinkConnecting, ""
	case *reported != nil:
		return LinkDown, c.Mask((*reported).Error())
	}
	return LinkUp, ""
}
