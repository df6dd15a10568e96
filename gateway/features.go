package gateway

import (
	"context"

	"qtag/channelbase"
	"qtag/gateway/admin"
	"qtag/gateway/settings"
	"qtag/governor"
)

// features are qtag's own. One of each serves every channel, and looks its
// settings up as it needs them, so that it can outlive a lineup.
type features struct {
	admin.Features
}

func (g *Gateway) newFeatures(ctx context.Context) (f *features, err error) {
	f = &features{}
	f.Approvals, err = governor.NewApprovals(ctx, governor.ApprovalsConfig{
		Store: g.db, Clock: g.config.Clock,
		Settings: func(room channelbase.Room) governor.ApprovalSettings { return g.settingsOf(room).ApprovalIn(room.Chat) },
	})
	return f, err
}

func (f *features) all() []channelbase.Feature { return []channelbase.Feature{f.Approvals} }

func (g *Gateway) settingsOf(room channelbase.Room) *settings.Channel {
	c := g.lineup.Load().file.Channels[room.Channel]
	return &c
}
