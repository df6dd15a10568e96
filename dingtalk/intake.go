package dingtalk

import (
	"context"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
	"qtag/internal/redial"
)

// intake carries messages to the inbox for the length of one Run, in order
// within each chat.
type intake struct {
	adapterkit.Backlog
	inbox  channelbase.Inbox
	config Config
}

func newIntake(ctx context.Context, inbox channelbase.Inbox, config Config) *intake {
	return &intake{Backlog: adapterkit.NewBacklog(ctx, config.Clock), inbox: inbox, config: config}
}

// parcel is a message or a click on its way to the store.
type parcel struct {
	// lane names those that it keeps its order with.
	lane  string
	size  int
	store func(context.Context) error
	// what and names are for the log.
	what  string
	names []any
}

// submit never blocks. It calls done once, with nil if the message was stored.
func (in *intake) submit(message channelbase.Inbound, size int, done func(error)) {
	in.carry(parcel{
		lane: string(message.Chat.ID), size: size, what: "message", names: []any{"chat", message.Chat.ID, "message", message.ID},
		store: func(ctx context.Context) error { return in.inbox.HandleInbound(ctx, message) },
	}, done)
}

func (in *intake) submitClick(click channelbase.Click, size int, done func(error)) {
	in.carry(parcel{
		lane: trackPrefix + click.Card, size: size, what: "click", names: []any{"card", adapterkit.Excerpt(click.Card)},
		store: func(ctx context.Context) error { return in.inbox.HandleClick(ctx, click) },
	}, done)
}

func (in *intake) carry(p parcel, done func(error)) {
	finish := func(err error) {
		if err != nil {
			in.config.Logger.With(p.names...).Error("a DingTalk "+p.what+" was neither stored nor acknowledged", "error", err)
		}
		done(err)
	}
	if err := in.Add(p.lane, p.size, func() { finish(in.store(p)) }); err != nil {
		finish(err)
	}
}

// store keeps trying, because DingTalk may never deliver the parcel again.
func (in *intake) store(p parcel) error {
	for failures := 1; ; failures++ {
		err := p.store(in.Working)
		if err == nil || in.Running.Err() != nil || in.Working.Err() != nil {
			return err
		}
		in.config.Logger.With(p.names...).Warn("could not store a DingTalk "+p.what+"; trying again", "error", err)
		redial.Pause(in.Running, in.config.Clock, failures) // A stop cuts this short, for one last try.
	}
}
