package dingtalk

import (
	"context"
	"time"

	"qtag/channelbase"
	"qtag/internal/keyqueue"
	"qtag/internal/redial"
)

const (
	// maxUnstored bounds the memory of messages that wait for the store.
	maxUnstored = 64 << 20
	// stopGrace is how long those messages have once Run is told to stop.
	stopGrace = 3 * time.Second
)

// intake carries messages to the inbox for the length of one Run, in order
// within each chat.
type intake struct {
	inbox  channelbase.Inbox
	config Config
	queue  *keyqueue.Queue
	// running ends with Run's context, and working outlasts it by stopGrace.
	running, working context.Context
	abandon          context.CancelFunc
}

func newIntake(ctx context.Context, inbox channelbase.Inbox, config Config) *intake {
	working, abandon := context.WithCancel(context.WithoutCancel(ctx))
	return &intake{inbox: inbox, config: config, queue: keyqueue.New(maxUnstored), running: ctx, working: working, abandon: abandon}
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
		lane: trackPrefix + click.Card, size: size, what: "click", names: []any{"card", excerpt(click.Card)},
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
	if err := in.queue.Add(p.lane, p.size, func() { finish(in.store(p)) }); err != nil {
		finish(err)
	}
}

// store keeps trying, because DingTalk may never deliver the parcel again.
func (in *intake) store(p parcel) error {
	for failures := 1; ; failures++ {
		err := p.store(in.working)
		if err == nil || in.running.Err() != nil || in.working.Err() != nil {
			return err
		}
		in.config.Logger.With(p.names...).Warn("could not store a DingTalk "+p.what+"; trying again", "error", err)
		redial.Pause(in.running, in.config.Clock, failures) // A stop cuts this short, for one last try.
	}
}

// drain refuses new messages, and returns when the rest are stored or given up.
func (in *intake) drain() {
	defer in.config.Clock.AfterFunc(stopGrace, in.abandon).Stop()
	in.queue.Close()
}
