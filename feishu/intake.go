package feishu

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
	"qtag/internal/redial"
)

// Both run from an event's arrival. Feishu waits three seconds, travel included.
const (
	lookUpTime = 2 * time.Second
	ackTime    = 2700 * time.Millisecond
)

var errLate = errors.New("it was not stored in time")

// intake carries events to the inbox for the length of one Run, in order within
// each chat.
type intake struct {
	*Adapter
	adapterkit.Backlog
	inbox  channelbase.Inbox
	health health
	// putOff holds the replies that were refused once for want of their parent.
	putOff *recent[struct{}]
}

func newIntake(ctx context.Context, a *Adapter, inbox channelbase.Inbox) *intake {
	return &intake{
		Adapter: a, Backlog: adapterkit.NewBacklog(ctx, a.config.Clock), inbox: inbox,
		health: health{inbox: inbox}, putOff: newRecent[struct{}](),
	}
}

// submit does not wait for the inbox. It calls answer once, within ackTime.
func (in *intake) submit(e event, answer func(Ack, error)) {
	switch e.kind {
	case eventMessage:
		in.submitMessage(e, answer)
	case eventRemoved, eventDisbanded:
		chat := e.body.Get("chat_id").Str
		in.enqueue(e, chat, answer, func() error { return in.inbox.HandleRemoval(in.Working, channelbase.ChatID(chat)) })
	case eventClick:
		in.submitClick(e, answer)
	default:
		answer(ackNotOurs(), nil)
	}
}

func (in *intake) submitMessage(e event, answer func(Ack, error)) {
	m, err := parseMessage(e.body)
	switch {
	case err != nil:
		in.finish(e, "", answer, err)
		return
	case !m.fromPerson: // Two bots that answered each other would never stop.
		in.config.Logger.Debug("ignored a message from a bot", "chat", m.chat, "message", m.id)
		answer(ackNotOurs(), nil)
		return
	}
	in.ours.put(m.id, false)
	var message channelbase.Inbound
	completed := make(chan error, 1)
	queued := in.enqueue(e, m.chat, answer, func() error {
		if err := <-completed; err != nil {
			return err
		}
		return in.inbox.HandleInbound(in.Working, message)
	})
	if !queued {
		return
	}
	go func() { // Ahead of its turn, or the last of a burst would have no time left.
		ctx, cancel := context.WithCancel(in.Working)
		defer cancel()
		defer in.config.Clock.AfterFunc(lookUpTime, cancel).Stop()
		message, err = in.complete(ctx, m)
		completed <- err
	}()
}

// enqueue answers when store returns or time runs out. A late store still goes
// on, so that order is kept, and the inbox will know the event when it comes again.
func (in *intake) enqueue(e event, chat string, answer func(Ack, error), store func() error) (queued bool) {
	var answered atomic.Bool
	finish := func(err error) {
		if !answered.Swap(true) {
			in.finish(e, chat, answer, err)
		}
	}
	deadline := in.config.Clock.AfterFunc(ackTime, func() { finish(errLate) })
	err := in.Add(chat, e.size, func() {
		defer deadline.Stop()
		finish(store())
	})
	if err != nil {
		deadline.Stop()
		finish(err)
	}
	return err == nil
}

func (in *intake) finish(e event, chat string, answer func(Ack, error), err error) {
	if err == nil {
		answer(ackTaken(), nil)
		return
	}
	in.config.Logger.Error("a Feishu event was refused, so that it will be delivered again",
		"event", adapterkit.Excerpt(e.id()), "chat", adapterkit.Excerpt(chat), "error", err)
	answer(ackFailed(), fmt.Errorf("feishu: storing an event: %w", err))
}

// submitClick confirms a click once it is stored. Feishu never delivers one again,
// so if that takes too long the member is told, and the attempts go on.
func (in *intake) submitClick(e event, answer func(Ack, error)) {
	click, language, ours := parseClick(e)
	if !ours {
		answer(ackNotOurs(), nil)
		return
	}
	var answered sync.Once
	show := func(kind string, text channelbase.Text) {
		answered.Do(func() { answer(toast(kind, text.In(language)), nil) })
	}
	late := in.config.Clock.AfterFunc(lookUpTime, func() {
		show("warning", channelbase.Text{EN: "Not recorded yet. If nothing happens, press again.", ZH: "尚未记录。如果没有反应，请再点一次。"})
	})
	err := in.Add("card "+click.Card, e.size, func() {
		for failures := 1; ; failures++ {
			err := in.inbox.HandleClick(in.Working, click)
			if err == nil {
				late.Stop()
				show("info", channelbase.Text{EN: "Got it", ZH: "已收到"})
				return
			}
			in.config.Logger.Error("could not store a click on a Feishu card", "card", click.Card, "user", click.User, "error", err)
			if in.Working.Err() != nil || !redial.Pause(in.Running, in.config.Clock, failures) {
				return
			}
		}
	})
	if err != nil {
		in.config.Logger.Error("a click on a Feishu card was refused", "card", click.Card, "user", click.User, "error", err)
		late.Stop()
		show("error", channelbase.Text{EN: "Busy. Please try again.", ZH: "正忙，请稍后再试。"})
	}
}
