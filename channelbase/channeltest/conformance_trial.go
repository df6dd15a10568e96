package channeltest

import (
	"context"
	"fmt"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"qtag/channelbase"
)

// trial is an adapter and its fake, for the length of one check.
type trial struct {
	t       *testing.T
	fatal   func(*testing.T, string)
	adapter channelbase.Adapter
	limits  channelbase.Capabilities
	fake    Fake
	inbox   witness
	serial  int

	cancel context.CancelFunc
	ended  chan struct{} // closed once Run has returned result
	result error
}

func (c *trial) must(holds bool, format string, args ...any) {
	c.t.Helper()
	if !holds {
		c.fatal(c.t, fmt.Sprintf(format, args...))
	}
}

func (c *trial) succeeds(err error, doing string) {
	c.t.Helper()
	c.must(err == nil, "%s: %v", doing, err)
}

// pass lets virtual time go by, and everything settle.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// run starts the adapter under a profiler label, which its goroutines inherit.
func (c *trial) run() {
	ctx, cancel := context.WithCancel(c.t.Context())
	c.cancel, c.ended = cancel, make(chan struct{})
	go func() {
		defer close(c.ended)
		pprof.Do(ctx, pprof.Labels("trial", c.label()), func(ctx context.Context) { c.result = c.adapter.Run(ctx, &c.inbox) })
	}()
	c.t.Cleanup(func() { cancel(); <-c.ended })
	pass(time.Second)
}

func (c *trial) label() string { return fmt.Sprintf("%p", c) }

// stop cancels Run, which must return nil soon and leave nothing running.
func (c *trial) stop() {
	c.t.Helper()
	const prompt = 5 * time.Second
	c.cancel()
	select {
	case <-c.ended:
	case <-time.After(prompt):
		c.must(false, "Run has not returned %v after its context ended", prompt)
	}
	c.succeeds(c.result, "Run, when cancelled")

	synctest.Wait()
	var profile strings.Builder
	c.succeeds(pprof.Lookup("goroutine").WriteTo(&profile, 1), "listing goroutines")
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		// Idle connections belong to the HTTP client, which may be the host's.
		c.must(!strings.Contains(stack, `"`+c.label()+`"`) || strings.Contains(stack, "net/http.(*persistConn)"), "Run left a goroutine behind:\n%s", stack)
	}
}

func (c *trial) group() channelbase.Chat  { return c.fake.Join(Group("Ops+x/Y==")) }
func (c *trial) direct() channelbase.Chat { return c.fake.Join(Direct("Alice_01")) }

func (c *trial) message(chat channelbase.Chat, text string) channelbase.Inbound {
	c.serial++
	sender := channelbase.Member{ID: "Alice_01", Name: "Alice"}
	if !chat.IsGroup() {
		sender.ID = chat.Peer
	}
	return channelbase.Inbound{ID: channelbase.MessageID(fmt.Sprintf("Msg+%d/q==", c.serial)), Chat: chat, Sender: sender, Text: text}
}

func (c *trial) say(chat channelbase.Chat, text string) channelbase.Inbound {
	c.t.Helper()
	message := c.message(chat, text)
	c.succeeds(c.fake.Say(message), "saying a message")
	synctest.Wait()
	return message
}

// heard returns a message as the inbox got it.
func (c *trial) heard(id channelbase.MessageID) channelbase.Inbound {
	c.t.Helper()
	pass(time.Second)
	stored := c.inbox.seen().stored
	i := slices.IndexFunc(stored, func(m channelbase.Inbound) bool { return m.ID == id })
	c.must(i >= 0, "message %q did not reach the inbox under that id", id)
	return stored[i]
}

// reply has a member speak, and returns an answer to them.
func (c *trial) reply(chat channelbase.Chat, text string) channelbase.Outgoing {
	c.t.Helper()
	asked := c.heard(c.say(chat, "hello").ID)
	return channelbase.Outgoing{
		Key: fmt.Sprint("0190f5a2-7c1e-4b3a-9d55-3f2a8c6e1b70-", c.serial), Chat: asked.Chat, Thread: asked.Thread,
		ReplyHandle: asked.ReplyHandle, ReplyTo: asked.ID, Text: text,
	}
}

// send keeps to the pace that the adapter asks for.
func (c *trial) send(message channelbase.Outgoing) error {
	pass(time.Minute)
	_, err := c.adapter.Send(c.t.Context(), message)
	return err
}

// shows requires that a chat has so many things in it, and returns the last.
func (c *trial) shows(chat channelbase.Chat, count int, words string) Shown {
	c.t.Helper()
	shown := c.fake.Shown(chat.ID)
	c.must(len(shown) == count, "chat %q shows %d things, and should show %d", chat.ID, len(shown), count)
	last := shown[count-1]
	c.must(strings.Contains(last.Text, words), "chat %q shows %.200q, which lacks %q", chat.ID, last.Text, words)
	return last
}

func (c *trial) keepsSecrets(err error) {
	c.t.Helper()
	for _, secret := range c.limits.Secrets {
		c.must(err == nil || secret == "" || !strings.Contains(err.Error(), secret), "an error holds a secret: %v", err)
	}
}

// testimony is what an adapter has told its inbox.
type testimony struct {
	stored []channelbase.Inbound
	clicks []channelbase.Click
	links  []error
	calls  int
	// store, if set, runs ahead of each write, to hold it up or to fail it.
	store func(context.Context, channelbase.Inbound) error
}

// witness is a [channelbase.Inbox] that keeps its testimony.
type witness struct {
	mu  sync.Mutex
	all testimony
}

func (w *witness) note(change func(*testimony)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.all)
}

func (w *witness) seen() (so testimony) {
	w.note(func(all *testimony) { so = *all })
	return so
}

func (w *witness) intercept(store func(context.Context, channelbase.Inbound) error) {
	w.note(func(all *testimony) { all.store = store })
}

func (w *witness) HandleInbound(ctx context.Context, message channelbase.Inbound) error {
	if store := w.seen().store; store != nil {
		if err := store(ctx, message); err != nil {
			return err
		}
	}
	w.note(func(all *testimony) { all.stored = append(all.stored, message) })
	return nil
}

func (w *witness) HandleClick(_ context.Context, click channelbase.Click) error {
	w.note(func(all *testimony) { all.clicks = append(all.clicks, click) })
	return nil
}

func (w *witness) HandleRemoval(context.Context, channelbase.ChatID) error { return nil }

func (w *witness) Overhears(channelbase.Chat) (answers, keeps bool) { return false, false }

func (w *witness) CountCall() { w.note(func(all *testimony) { all.calls++ }) }

func (w *witness) ReportLink(problem error) {
	w.note(func(all *testimony) { all.links = append(all.links, problem) })
}
