package channeltest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jonboulle/clockwork"

	"qtag/channelbase"
	"qtag/internal/lanes"
)

func receivingChecks() []check {
	return []check{
		{"acknowledges only after the store", acksAfterTheStore},
		{"does not acknowledge a failure", withholdsAckOnFailure},
		{"keeps the order of a chat", keepsOrder},
		{"keeps ids byte for byte", keepsIDs},
		{"reconnects", reconnects},
		{"stops promptly and cleanly", stopsWhenIdle},
		{"stops while the store hangs", stopsWhenBusy},
	}
}

// slowStore takes a while over messages with this text.
func slowStore(text string, d time.Duration) func(context.Context, channelbase.Inbound) error {
	return func(ctx context.Context, message channelbase.Inbound) error {
		if message.Text != text {
			return nil
		}
		return lanes.Sleep(ctx, clockwork.NewRealClock(), d)
	}
}

func acksAfterTheStore(c *trial) {
	c.run()
	c.inbox.intercept(slowStore("hello", time.Second))
	said := c.say(c.group(), "hello")
	pass(time.Second - time.Millisecond)
	c.must(!c.fake.Acked(said.ID), "a message was acknowledged before HandleInbound returned")
	c.heard(said.ID)
	c.must(c.fake.Acked(said.ID), "a stored message was not acknowledged")
}

func withholdsAckOnFailure(c *trial) {
	c.run()
	c.inbox.intercept(func(context.Context, channelbase.Inbound) error { return errors.New("the disk is full") })
	said := c.say(c.group(), "hello")
	pass(10 * time.Second)
	c.must(!c.fake.Acked(said.ID), "a message was acknowledged although HandleInbound failed")

	c.inbox.intercept(nil)
	pass(10 * time.Minute) // Either the adapter or the platform tries again.
	c.heard(said.ID)
}

func keepsOrder(c *trial) {
	c.run()
	c.inbox.intercept(slowStore("0", time.Second))
	chat := c.group()
	var said, stored []channelbase.MessageID
	for i := range 20 {
		said = append(said, c.say(chat, fmt.Sprint(i)).ID)
	}
	pass(2 * time.Second)
	for _, message := range c.inbox.seen().stored {
		stored = append(stored, message.ID)
	}
	c.must(slices.Equal(said, stored), "messages were said as %q and stored as %q", said, stored)
}

func keepsIDs(c *trial) {
	c.run()
	tail := strings.Repeat("Zz", 20)
	for _, chat := range []channelbase.Chat{
		Group("Ops+x/Y=="), Group("ops+x/y=="), Group("a$:b%2B.c"), Direct("007"), Direct(channelbase.UserID("A" + tail)), Direct(channelbase.UserID("a" + tail)),
	} {
		said := c.say(c.fake.Join(chat), "部署 a+b@example.com\nnext line")
		got := c.heard(said.ID)
		c.must(got.Chat.ID == said.Chat.ID && got.Chat.Kind == said.Chat.Kind && got.Chat.Peer == said.Chat.Peer, "chat %+v arrived as %+v", said.Chat, got.Chat)
		c.must(got.Sender.ID == said.Sender.ID, "sender %q arrived as %q", said.Sender.ID, got.Sender.ID)
		c.must(got.Text == said.Text, "text %q arrived as %q", said.Text, got.Text)
		c.must(got.Addressed, "a message to the bot in %q is not Addressed", chat.ID)
	}
}

func reconnects(c *trial) {
	c.run()
	chat := c.group()
	for range 3 {
		c.heard(c.say(chat, "before").ID)
		c.fake.Disconnect()
		pass(time.Minute)
		c.heard(c.say(chat, "after").ID)
		links := c.inbox.seen().links
		c.must(len(links) > 0 && links[len(links)-1] == nil, "the link is up, and ReportLink was told %v", links)
		c.keepsSecrets(errors.Join(links...))
	}
}

func stopsWhenIdle(c *trial) {
	c.run()
	c.heard(c.say(c.group(), "hello").ID)
	c.stop()
}

func stopsWhenBusy(c *trial) {
	c.run()
	c.inbox.intercept(slowStore("hello", time.Hour))
	said := c.say(c.group(), "hello")
	c.stop()
	c.must(!c.fake.Acked(said.ID), "a message that was never stored was acknowledged")
}
