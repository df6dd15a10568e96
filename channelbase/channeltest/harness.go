// Package channeltest runs a real channel, on a real store, between a platform
// and an agent that live in memory. It is for testing features and hooks.
// [Conform] checks an adapter of your own against a fake of its platform.
//
// Nothing in it touches the network, so inside [testing/synctest] hours pass at
// once.
package channeltest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"qtag/channelbase"
	"qtag/router"
	"qtag/store"
	"qtag/store/storetest"
)

// Group returns a group chat.
func Group(id channelbase.ChatID) channelbase.Chat {
	return channelbase.Chat{ID: id, Kind: channelbase.ChatGroup, Title: "Group " + string(id)}
}

// Direct returns a user's direct chat with the bot.
func Direct(user channelbase.UserID) channelbase.Chat {
	return channelbase.Chat{ID: channelbase.ChatID("dm-" + user), Kind: channelbase.ChatDirect, Peer: user}
}

// Harness is a running channel with its surroundings.
type Harness struct {
	Platform *Platform
	Agent    *Agent
	// Channel and Config are replaced at each start.
	Channel *channelbase.ChannelBase
	Config  channelbase.Config
	// Patience is how long to wait for a post. It starts as a minute.
	Patience time.Duration

	tb        testing.TB
	state     *storetest.State
	configure func(*Harness, *channelbase.Config)
	messages  atomic.Int64
	stop      func() // nil while stopped
	atStop    []func()
}

// Start runs a channel named "test" until the test ends. It admits everyone,
// gives each group one shared session, and its agent plays [Echo]. configure,
// which may be nil, is called before each start, to change that and to make
// features on config.Store.
func Start(tb testing.TB, configure func(h *Harness, config *channelbase.Config)) *Harness {
	tb.Helper()
	h := &Harness{Platform: NewPlatform(), Agent: NewAgent(Echo), Patience: time.Minute, tb: tb, state: storetest.New(tb), configure: configure}
	h.Start()
	return h
}

// Start runs the channel again, on the same state, after Stop or Crash.
func (h *Harness) Start() {
	h.tb.Helper()
	h.Config = channelbase.Config{
		Name: "test", Adapter: h.Platform, Bridge: h.Agent, Store: h.state.Open(), StateDir: h.state.Dir, Scope: router.ScopeThread,
		Policy: channelbase.Rules{GroupPolicy: channelbase.AdmitOpen, SenderPolicy: channelbase.AdmitOpen},
		Logger: slog.New(slog.NewTextHandler(h.tb.Output(), nil)),
	}
	if h.configure != nil {
		h.configure(h, &h.Config)
	}
	channel, err := channelbase.New(context.Background(), h.Config)
	if err != nil {
		h.tb.Fatal(err)
	}
	h.Channel, h.stop = channel, h.background(channel.Run)
	h.tb.Cleanup(h.Stop)
	ctx, cancel := context.WithTimeout(context.Background(), h.Patience)
	defer cancel()
	if h.Config.Adapter == channelbase.Adapter(h.Platform) && h.Platform.await(ctx, func() bool { return h.Platform.inbox != nil }) != nil {
		h.tb.Fatal("the channel did not start")
	}
}

// Go runs a feature's own loop until the channel next stops.
func (h *Harness) Go(run func(context.Context) error) { h.atStop = append(h.atStop, h.background(run)) }

func (h *Harness) background(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	return func() {
		cancel()
		if err := <-done; err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, store.ErrClosed) {
			h.tb.Error(err)
		}
	}
}

// Stop stops the channel in good order.
func (h *Harness) Stop() {
	if h.stop == nil {
		return
	}
	for _, stop := range append(h.atStop, h.stop) {
		stop()
	}
	h.stop, h.atStop = nil, nil
	h.closeStore()
}

// Crash stops the channel as kill -9 would: from this moment on it stores
// nothing, and its agent is dead.
func (h *Harness) Crash() {
	h.closeStore()
	h.Agent.Die()
	h.Stop()
}

func (h *Harness) closeStore() {
	if err := h.Config.Store.Close(); err != nil {
		h.tb.Error(err)
	}
}

// Message returns a new message that addresses the bot. The sender's name is
// their id, capitalised.
func (h *Harness) Message(chat channelbase.Chat, sender channelbase.UserID, text string) channelbase.Inbound {
	name := string(sender)
	if name != "" {
		name = strings.ToUpper(name[:1]) + name[1:]
	}
	return channelbase.Inbound{
		ID: channelbase.MessageID(fmt.Sprint("message-", h.messages.Add(1))), Chat: chat,
		Sender: channelbase.Member{ID: sender, Name: name}, SentAt: time.Now(), Text: text, Addressed: true,
	}
}

// Deliver hands the channel a message, which it must acknowledge.
func (h *Harness) Deliver(message channelbase.Inbound) channelbase.MessageID {
	h.tb.Helper()
	if err := h.Channel.HandleInbound(context.Background(), message); err != nil {
		h.tb.Fatal(err)
	}
	return message.ID
}

// Say delivers a new message.
func (h *Harness) Say(chat channelbase.Chat, sender channelbase.UserID, text string) channelbase.MessageID {
	h.tb.Helper()
	return h.Deliver(h.Message(chat, sender, text))
}

// Next waits for the chat's next post, and returns its text.
func (h *Harness) Next(chat channelbase.Chat) string {
	h.tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), h.Patience)
	defer cancel()
	post, err := h.Platform.Next(ctx, chat.ID)
	if err != nil {
		h.tb.Fatalf("nothing was posted to %s within %v", chat.ID, h.Patience)
	}
	return post.Text
}

// Ask is Say, then Next.
func (h *Harness) Ask(chat channelbase.Chat, sender channelbase.UserID, text string) string {
	h.tb.Helper()
	h.Say(chat, sender, text)
	return h.Next(chat)
}

// Record returns what became of a message.
func (h *Harness) Record(message channelbase.MessageID) channelbase.TurnRecord {
	h.tb.Helper()
	found, err := h.Channel.Records().Find(context.Background(), string(message))
	if err != nil || len(found) != 1 {
		h.tb.Fatalf("%d records of %s: %v", len(found), message, err)
	}
	return found[0]
}
