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

// submit never blocks. It calls done once, with nil if the message was stored.
func (in *intake) submit(message channelbase.Inbound, size int, done func(error)) {
	finish := func(err error) {
		if err != nil {
			in.config.Logger.Error("a DingTalk message was neither stored nor acknowledged",
				"chat", message.Chat.ID, "message", message.ID, "error", err)
		}
		done(err)
	}
	if err := in.queue.Add(string(message.Chat.ID), size, func() { finish(in.store(message)) }); err != nil {
		finish(err)
	}
}

// store keeps trying, because DingTalk may never deliver the message again.
func (in *intake) store(message channelbase.Inbound) error {
	for failures := 1; ; failures++ {
		err := in.inbox.HandleInbound(in.working, message)
		if err == nil || in.running.Err() != nil || in.working.Err() != nil {
			return err
		}
		in.config.Logger.Warn("could not store a DingTalk message; trying again",
			"chat", message.Chat.ID, "message", message.ID, "error", err)
		redial.Pause(in.running, in.config.Clock, failures) // A stop cuts this short, for one last try.
	}
}

// drain refuses new messages, and returns when the rest are stored or given up.
func (in *intake) drain() {
	defer in.config.Clock.AfterFunc(stopGrace, in.abandon).Stop()
	in.queue.Close()
}
