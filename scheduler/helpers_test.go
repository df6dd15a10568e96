package scheduler_test

import (
	"context"
	"errors"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/scheduler"
	"qtag/store"
)

const day = 24 * time.Hour

var (
	ops   = channeltest.Group("ops")
	other = channeltest.Group("other")
	alice = channelbase.Member{ID: "alice", Name: "Alice"}
)

// wallClock can be set, as a machine's can. Its timers, like a machine's, do not
// notice.
type wallClock struct {
	clockwork.Clock
	offset atomic.Int64
}

func (c *wallClock) Now() time.Time                  { return c.Clock.Now().Add(time.Duration(c.offset.Load())) }
func (c *wallClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }
func (c *wallClock) Until(t time.Time) time.Duration { return t.Sub(c.Now()) }
func (c *wallClock) jump(by time.Duration)           { c.offset.Add(int64(by)) }

// world is a channel with a scheduler. It starts on Monday 4 January 2027 at
// 08:00 UTC, and its agent answers "done".
type world struct {
	*channeltest.Harness
	t     testing.TB
	jobs  *scheduler.Scheduler
	clock *wallClock

	// These take effect at the next start.
	rules     channelbase.Rules
	configure func(*scheduler.Config, *channelbase.Config)

	mu       sync.Mutex
	settings scheduler.Settings
	refusal  error // what another feature's Admit hook says
	events   []channelbase.Event
	runs     []time.Time
}

func simulate(t *testing.T, test func(t *testing.T, w *world), prepare ...func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(t, prepare...)) })
}

func newWorld(t testing.TB, prepare ...func(*world)) *world {
	w := &world{t: t, clock: &wallClock{Clock: clockwork.NewRealClock()}}
	w.rules = channelbase.Rules{GroupPolicy: channelbase.AdmitOpen, SenderPolicy: channelbase.AdmitOpen}
	w.rules.Defaults.Timezone, w.rules.Defaults.Language = time.UTC, channelbase.English
	w.setClock("2027-01-04T08:00:00Z")
	for _, do := range prepare {
		do(w)
	}
	w.Harness = channeltest.Start(t, w.assemble)
	w.play(func(_ context.Context, turn *channeltest.Turn) error { turn.Text("done"); return nil })
	return w
}

func (w *world) assemble(h *channeltest.Harness, channel *channelbase.Config) {
	channel.Policy, channel.Clock, channel.Logger = w.rules, w.clock, slog.New(slog.DiscardHandler)
	config := scheduler.Config{Store: channel.Store, Clock: w.clock, Logger: channel.Logger, Settings: func(channelbase.Room) (s scheduler.Settings) {
		w.locked(func() { s = w.settings })
		return s
	}}
	config.MayApprove = func(ctx context.Context, room channelbase.Room, member channelbase.UserID) (bool, error) {
		access, err := w.Channel.Access(ctx, room.Chat, member)
		return access.Role >= channelbase.RoleOperator, err
	}
	if w.configure != nil {
		w.configure(&config, channel)
	}
	var err error
	w.jobs, err = scheduler.New(context.Background(), config)
	require.NoError(w.t, err)
	channel.Features = append(channel.Features, w.jobs, channelbase.Hooks{
		Admit: func(_ context.Context, turn *channelbase.Turn) (err error) {
			if !turn.Attended() {
				w.locked(func() { err = w.refusal })
			}
			return err
		},
		Record: func(tx *store.Tx, event channelbase.Event) error {
			tx.AfterCommit(func() { w.locked(func() { w.events = append(w.events, event) }) })
			return nil
		},
	})
	h.Go(w.jobs.Run)
}

func (w *world) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

func (w *world) setClock(text string) { w.clock.jump(w.clock.Until(moment(text))) }

func (w *world) set(settings scheduler.Settings) { w.locked(func() { w.settings = settings }) }

func (w *world) refuse(err error) { w.locked(func() { w.refusal = err }) }

// play sets the agent's script, and notes when each job's turn reaches it.
func (w *world) play(script channeltest.Script) {
	w.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
		if strings.Contains(turn.Prompt.Text, "[Scheduled task") {
			w.locked(func() { w.runs = append(w.runs, w.clock.Now()) })
		}
		return script(ctx, turn)
	})
}

// slowly plays an agent that takes a while over every turn.
func (w *world) slowly(d time.Duration) {
	w.play(func(ctx context.Context, turn *channeltest.Turn) error {
		turn.Work(ctx, d)
		turn.Text("done")
		return nil
	})
}

func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// ran lists when jobs reached the agent, in a layout and a zone.
func (w *world) ran(layout string, zone *time.Location) (times []string) {
	w.locked(func() {
		for _, at := range w.runs {
			times = append(times, at.In(zone).Format(layout))
		}
	})
	return times
}

func (w *world) ranAt() []string { return w.ran("Jan 2 15:04", time.UTC) }

func (w *world) seen(kind channelbase.EventKind) (events []channelbase.Event) {
	w.locked(func() { events = slices.Clone(w.events) })
	return slices.DeleteFunc(events, func(e channelbase.Event) bool { return e.Kind != kind })
}

func (w *world) ask(sender channelbase.UserID, text string) string {
	w.t.Helper()
	return w.askIn(ops, sender, text)
}

// askIn returns the reply to a command, passing over whatever jobs have posted.
func (w *world) askIn(chat channelbase.Chat, sender channelbase.UserID, text string) string {
	w.t.Helper()
	message := w.Message(chat, sender, text)
	message.SentAt = w.clock.Now()
	w.Deliver(message)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for {
		post, err := w.Platform.Next(ctx, chat.ID)
		require.NoError(w.t, err, "no reply to %q", text)
		if post.ReplyTo == message.ID {
			return post.Text
		}
	}
}

var confirmation = regexp.MustCompile("^Scheduled `([0-9a-f]{8})`")

// schedule adds a job as Alice, in ops.
func (w *world) schedule(args string) scheduler.JobID {
	w.t.Helper()
	reply := w.ask("alice", "/schedule "+args)
	require.Regexp(w.t, confirmation, reply)
	return scheduler.JobID(confirmation.FindStringSubmatch(reply)[1])
}

func (w *world) job(id scheduler.JobID) scheduler.Job {
	w.t.Helper()
	job, err := w.jobs.Get(context.Background(), id)
	require.NoError(w.t, err)
	return job
}

func (w *world) all() []scheduler.Job {
	w.t.Helper()
	jobs, err := w.jobs.List(context.Background(), scheduler.Filter{})
	require.NoError(w.t, err)
	return jobs
}

func (w *world) posted(containing string) (count int) {
	for _, post := range w.Platform.Posts(ops.ID) {
		if strings.Contains(post.Text, containing) {
			count++
		}
	}
	return count
}

func (w *world) rows(table string) int {
	w.t.Helper()
	count, _, err := store.One(w.Config.Store.Read(context.Background()), store.Column[int], `SELECT COUNT(*) FROM `+table)
	require.NoError(w.t, err)
	return count
}

func room(chat channelbase.Chat) channelbase.Room {
	return channelbase.Room{Channel: "test", Chat: chat}
}

func moment(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return t
}

func reasonOf(err error) channelbase.Reason {
	if refusal, ok := errors.AsType[*channelbase.Refusal](err); ok {
		return refusal.Reason
	}
	return ""
}
