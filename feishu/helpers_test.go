package feishu_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/feishu"
	"qtag/feishu/feishutest"
)

const ops = "oc_ops"

var opsChat = channelbase.Chat{ID: ops, Kind: channelbase.ChatGroup}

type (
	message = feishutest.Message
	fault   = feishutest.Fault
)

// record is what an adapter has told its inbox, and its log.
type record struct {
	messages []channelbase.Inbound
	clicks   []channelbase.Click
	removals []channelbase.ChatID
	link     error
	calls    int
	log      string
	// before runs ahead of each write, to block or fail it.
	before         func(ctx context.Context, text string) error
	answers, keeps bool
}

type inbox struct {
	mu    sync.Mutex
	state record
}

func (in *inbox) edit(change func(*record)) {
	in.mu.Lock()
	defer in.mu.Unlock()
	change(&in.state)
}

func (in *inbox) seen() (r record) {
	in.edit(func(state *record) { r = *state })
	return r
}

func (in *inbox) store(ctx context.Context, text string, change func(*record)) error {
	if before := in.seen().before; before != nil {
		if err := before(ctx, text); err != nil {
			return err
		}
	}
	in.edit(change)
	return nil
}

func (in *inbox) HandleInbound(ctx context.Context, m channelbase.Inbound) error {
	return in.store(ctx, m.Text, func(r *record) { r.messages = append(r.messages, m) })
}

func (in *inbox) HandleClick(ctx context.Context, click channelbase.Click) error {
	return in.store(ctx, "click", func(r *record) { r.clicks = append(r.clicks, click) })
}

func (in *inbox) HandleRemoval(ctx context.Context, chat channelbase.ChatID) error {
	return in.store(ctx, "removal", func(r *record) { r.removals = append(r.removals, chat) })
}

func (in *inbox) CountCall()                              { in.edit(func(r *record) { r.calls++ }) }
func (in *inbox) ReportLink(problem error)                { in.edit(func(r *record) { r.link = problem }) }
func (in *inbox) Overhears(channelbase.Chat) (bool, bool) { return in.seen().answers, in.seen().keeps }

func (in *inbox) Write(line []byte) (int, error) {
	in.edit(func(r *record) { r.log += string(line) })
	return len(line), nil
}

func (in *inbox) texts() (texts []string) {
	for _, m := range in.seen().messages {
		texts = append(texts, m.Text)
	}
	return texts
}

// delay makes the store slow for what has this text.
func (in *inbox) delay(text string, by time.Duration) {
	in.edit(func(r *record) {
		r.before = func(ctx context.Context, stored string) error {
			if stored == text {
				select {
				case <-time.After(by):
				case <-ctx.Done():
				}
			}
			return ctx.Err()
		}
	})
}

// world is an adapter, its inbox and a fake platform.
type world struct {
	*feishutest.Platform
	*inbox
	t       *testing.T
	config  feishu.Config
	adapter *feishu.Adapter
	// stop ends Run, and gives its result.
	stop func() error
}

func newWorld(t *testing.T, fake feishutest.Config) *world {
	t.Helper()
	platform, err := feishutest.Start(fake)
	require.NoError(t, err)
	t.Cleanup(platform.Close)
	platform.AddGroup(ops)
	w := &world{Platform: platform, inbox: &inbox{}, t: t}
	w.config = feishu.Config{
		ClientID: platform.ClientID, ClientSecret: platform.ClientSecret, APIHost: platform.APIHost, HTTPClient: platform.HTTPClient,
		Logger: slog.New(slog.NewTextHandler(w.inbox, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	return w
}

// launch runs a new adapter, as after a restart.
func (w *world) launch() {
	adapter, err := feishu.New(w.config)
	require.NoError(w.t, err)
	ctx, cancel := context.WithCancel(w.t.Context())
	done := make(chan error, 1)
	go func() { done <- adapter.Run(ctx, w.inbox) }()
	stop := sync.OnceValue(func() error { cancel(); return <-done })
	w.adapter, w.stop = adapter, stop
	w.t.Cleanup(func() { _ = stop() })
}

func (w *world) start() {
	w.launch()
	synctest.Wait()
}

// prepare runs a test in virtual time, and fails it if a goroutine is left behind.
func prepare(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(t, feishutest.Config{InMemory: true})) })
}

// simulate is prepare, with the adapter running.
func simulate(t *testing.T, test func(*testing.T, *world)) {
	t.Helper()
	prepare(t, func(t *testing.T, w *world) {
		w.start()
		test(t, w)
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// say speaks, and lets everything settle.
func (w *world) say(m message) feishutest.Said {
	w.t.Helper()
	said, err := w.Say(m)
	require.NoError(w.t, err)
	synctest.Wait()
	return said
}

// hear returns a message as the inbox got it, which must be acknowledged in time.
func (w *world) hear(m message) channelbase.Inbound {
	w.t.Helper()
	said := w.say(m)
	ack, err := w.WaitAck(w.t.Context(), said.Event)
	require.NoError(w.t, err)
	require.Equal(w.t, 200, ack.Code)
	require.Less(w.t, ack.Took, 3*time.Second)
	stored := w.seen().messages
	require.EqualValues(w.t, said.ID, stored[len(stored)-1].ID)
	return stored[len(stored)-1]
}

// acks lists the codes that an event was answered with.
func (w *world) acks(event string) (codes []int) {
	for _, ack := range feishutest.Seen[feishutest.Ack](w.Platform) {
		if ack.Event == event {
			codes = append(codes, ack.Code)
		}
	}
	return codes
}

// send posts, and returns the post.
func (w *world) send(out channelbase.Outgoing) feishutest.Post {
	w.t.Helper()
	pass(time.Second) // Clear of the chat's rate limit.
	id, err := w.adapter.Send(w.t.Context(), out)
	require.NoError(w.t, err)
	posts := feishutest.Seen[feishutest.Post](w.Platform)
	return posts[slices.IndexFunc(posts, func(post feishutest.Post) bool { return post.ID == string(id) })]
}

func (w *world) tell(text string) feishutest.Post {
	w.t.Helper()
	return w.send(channelbase.Outgoing{Chat: opsChat, Text: text})
}

func (w *world) refusals() []feishutest.Refusal {
	return feishutest.Seen[feishutest.Refusal](w.Platform)
}
func (w *world) connections() int { return len(feishutest.Seen[feishutest.Connected](w.Platform)) }

func advice(t *testing.T, err error) channelbase.SendError {
	t.Helper()
	var failure *channelbase.SendError
	require.ErrorAs(t, err, &failure)
	return channelbase.SendError{Permanent: failure.Permanent, RetryAfter: failure.RetryAfter, OutcomeUnknown: failure.OutcomeUnknown}
}

func tables(n int) string { return strings.Repeat("| a | b |\n|---|---|\n| 1 | 2 |\n\nand\n\n", n) }
