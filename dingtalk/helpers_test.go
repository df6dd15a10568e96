package dingtalk_test

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/dingtalk"
	"qtag/dingtalk/dingtalktest"
)

const ops = "cidOps+x/Y=="

type (
	message = dingtalktest.Message
	fault   = dingtalktest.Fault
)

// inbox records what an adapter tells it. It is also where the adapter logs.
type inbox struct {
	channelbase.Inbox // the rest is never called

	mu       sync.Mutex
	before   func(context.Context, channelbase.Inbound) error
	messages []channelbase.Inbound
	links    []error
	calls    int
	log      bytes.Buffer
}

func under[T any](in *inbox, read func() T) T {
	in.mu.Lock()
	defer in.mu.Unlock()
	return read()
}

func (in *inbox) change(do func()) { under(in, func() bool { do(); return true }) }

func (in *inbox) HandleInbound(ctx context.Context, m channelbase.Inbound) error {
	var before func(context.Context, channelbase.Inbound) error
	if in.change(func() { before = in.before }); before != nil {
		if err := before(ctx, m); err != nil {
			return err
		}
	}
	in.change(func() { in.messages = append(in.messages, m) })
	return nil
}

func (in *inbox) Overhears(channelbase.Chat) (answers, keeps bool) { return false, false }

func (in *inbox) CountCall() { in.change(func() { in.calls++ }) }
func (in *inbox) ReportLink(problem error) {
	in.change(func() { in.links = append(in.links, problem) })
}
func (in *inbox) logged() string { return under(in, in.log.String) }
func (in *inbox) counted() int   { return under(in, func() int { return in.calls }) }
func (in *inbox) reports() []error {
	return under(in, func() []error { return slices.Clone(in.links) })
}

func (in *inbox) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(in, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

func (in *inbox) Write(line []byte) (n int, err error) {
	in.change(func() { n, err = in.log.Write(line) })
	return n, err
}

func (in *inbox) stored() []channelbase.Inbound {
	return under(in, func() []channelbase.Inbound { return slices.Clone(in.messages) })
}

func (in *inbox) texts() (texts []string) {
	for _, m := range in.stored() {
		texts = append(texts, m.Text)
	}
	return texts
}

// intercept runs a function ahead of each write, to block or fail it.
func (in *inbox) intercept(before func(context.Context, channelbase.Inbound) error) {
	in.change(func() { in.before = before })
}

// hold blocks the store for messages with this text, until it is released.
func (in *inbox) hold(text string) (release func()) {
	gate := make(chan struct{})
	in.intercept(func(ctx context.Context, m channelbase.Inbound) error {
		if m.Text == text {
			select {
			case <-gate:
			case <-ctx.Done():
			}
		}
		return ctx.Err()
	})
	return func() { close(gate) }
}

// world is an adapter, its inbox and a fake platform.
type world struct {
	*dingtalktest.Platform
	*inbox
	t       *testing.T
	adapter *dingtalk.Adapter
	stop    func()
}

func configFor(p *dingtalktest.Platform) dingtalk.Config {
	return dingtalk.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, APIHost: p.APIHost, OAPIHost: p.OAPIHost, HTTPClient: p.HTTPClient,
	}
}

func newWorld(t *testing.T, fake dingtalktest.Config, options ...func(*dingtalk.Config)) *world {
	t.Helper()
	platform, err := dingtalktest.Start(fake)
	require.NoError(t, err)
	t.Cleanup(platform.Close)
	w := &world{Platform: platform, inbox: &inbox{}, t: t}
	config := configFor(platform)
	config.Logger = w.logger()
	for _, option := range options {
		option(&config)
	}
	w.adapter, err = dingtalk.New(config)
	require.NoError(t, err)
	return w
}

func (w *world) run() {
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(w.t, w.adapter.Run(ctx, w.inbox)) })
	w.stop = func() { cancel(); running.Wait() }
	w.t.Cleanup(w.stop)
}

// simulate runs a test in virtual time, with the adapter running. The bubble
// fails the test if a goroutine is left behind.
func simulate(t *testing.T, test func(*testing.T, *world), options ...func(*dingtalk.Config)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, dingtalktest.Config{InMemory: true}, options...)
		w.run()
		synctest.Wait()
		test(t, w)
	})
}

// say speaks, and lets everything settle.
func (w *world) say(m message) dingtalktest.Said {
	w.t.Helper()
	said, err := w.Say(m)
	require.NoError(w.t, err)
	synctest.Wait()
	return said
}

// hear returns a message as the inbox got it.
func (w *world) hear(m message) channelbase.Inbound {
	w.t.Helper()
	said, stored := w.say(m), w.stored()
	require.NotEmpty(w.t, stored)
	require.EqualValues(w.t, said.ID, stored[len(stored)-1].ID)
	return stored[len(stored)-1]
}

func (w *world) acked(said dingtalktest.Said) bool {
	return slices.ContainsFunc(dingtalktest.Seen[dingtalktest.Ack](w.Platform), func(ack dingtalktest.Ack) bool {
		return ack.Frame == said.Frame && ack.Code == 200
	})
}

func (w *world) answer(to channelbase.Inbound, text string) error {
	_, err := w.adapter.Send(w.t.Context(), channelbase.Outgoing{
		Key: "key", Chat: to.Chat, ReplyHandle: to.ReplyHandle, ReplyTo: to.ID, Requester: to.Sender, Text: text,
	})
	return err
}

func (w *world) posts() []dingtalktest.Post { return dingtalktest.Seen[dingtalktest.Post](w.Platform) }
func (w *world) connections() int           { return len(dingtalktest.Seen[dingtalktest.Connected](w.Platform)) }
func (w *world) closures() int              { return len(dingtalktest.Seen[dingtalktest.Disconnected](w.Platform)) }

func (w *world) refusals() []dingtalktest.Refusal {
	return dingtalktest.Seen[dingtalktest.Refusal](w.Platform)
}

func (w *world) lastPost() dingtalktest.Post {
	w.t.Helper()
	posts := w.posts()
	require.NotEmpty(w.t, posts)
	return posts[len(posts)-1]
}

// cold is a message whose chat has no webhook.
func cold(m channelbase.Inbound) channelbase.Inbound {
	m.ReplyHandle = ""
	return m
}
