package channelbase_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/store/postgres"
	"qtag/store/storetest"
)

// replicas are channels on one PostgreSQL, one platform and one volume. They run
// in real time, as leases do.
type replicas struct {
	t        *testing.T
	url, dir string
	platform *channeltest.Platform
	agent    *channeltest.Agent
	// A prompt with "hold" in it is reported on started, and waits for release.
	started chan string
	release chan struct{}
	serial  int
}

func newReplicas(t *testing.T) *replicas {
	r := &replicas{t: t, url: storetest.PostgresURL(t), dir: t.TempDir(), platform: channeltest.NewPlatform(), started: make(chan string, 8), release: make(chan struct{})}
	r.agent = channeltest.NewAgent(func(ctx context.Context, turn *channeltest.Turn) error {
		if strings.Contains(turn.Prompt.Text, "hold") {
			r.started <- turn.Prompt.Text
			select {
			case <-r.release:
			case <-ctx.Done():
				return nil
			}
		}
		return obey(ctx, turn)
	})
	return r
}

// connected says when its channel has begun to serve.
type connected struct {
	*channeltest.Platform
	up chan struct{}
}

func (c connected) Run(ctx context.Context, _ channelbase.Inbox) error {
	close(c.up)
	<-ctx.Done()
	return nil
}

// start adds a replica, whose name leads each prompt that it runs.
func (r *replicas) start(name string, changes ...configure) *harness {
	adapter := connected{r.platform, make(chan struct{})}
	h := channeltest.Start(r.t, func(_ *harness, config *channelbase.Config) {
		db, err := postgres.Open(r.t.Context(), postgres.Config{URL: r.url, SharedDirs: []string{r.dir}, Logger: config.Logger})
		require.NoError(r.t, err)
		config.Store, config.StateDir, config.Adapter, config.Bridge, config.StopGrace = db, r.dir, adapter, r.agent, time.Minute
		all(append(changes, withHooks(channelbase.Hooks{Context: func(context.Context, *channelbase.RunningTurn) ([]channelbase.Note, error) {
			return []channelbase.Note{{Text: "say " + name}}, nil
		}}))...)(config)
	})
	h.Platform = r.platform
	<-adapter.up
	return h
}

func (r *replicas) say(h *harness, chat channelbase.Chat, text string) channelbase.MessageID {
	message := h.Message(chat, "alice", text)
	r.serial++
	message.ID = channelbase.MessageID(strings.Repeat("m", r.serial))
	return h.Deliver(message)
}

func (r *replicas) ask(h *harness, chat channelbase.Chat, text string) string {
	r.say(h, chat, text)
	return h.Next(chat)
}

func TestARoomStaysWithItsOwnerWhicheverReplicaHearsIt(t *testing.T) {
	r := newReplicas(t)
	steer := withSettings(settings{DispatchMode: channelbase.DispatchSteer})
	a, b := r.start("a", steer), r.start("b", steer)
	assert.Equal(t, "a 1", r.ask(a, ops, "say 1"))
	assert.Equal(t, "a 2", r.ask(b, ops, "say 2"))
	assert.Equal(t, "b 3", r.ask(b, dev, "say 3"))

	r.say(b, ops, "hold")
	<-r.started
	assert.Equal(t, "a steered", r.ask(b, ops, "say steered"))
	r.say(b, ops, "hold")
	<-r.started
	assert.Contains(t, r.ask(b, ops, "/cancel"), "Cancelled")
	outcome, err := b.Channel.DispatchProactive(t.Context(), channelbase.ProactiveTurn{Chat: ops, Prompt: "say job"})
	require.NoError(t, err)
	assert.Equal(t, "a job", outcome.Answer)

	rooms, err := b.Channel.Records().Rooms(t.Context(), "")
	require.NoError(t, err)
	live, err := b.Config.Store.Replicas(t.Context())
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{live[0].ID, live[1].ID}, []string{rooms[0].Owner, rooms[1].Owner})
}

func TestACleanStopHandsOverIdleRoomsAtOnceAndBusyOnesWhenDone(t *testing.T) {
	r := newReplicas(t)
	a, b := r.start("a"), r.start("b")
	r.ask(a, dev, "say hi")
	r.say(a, ops, "hold say first")
	<-r.started
	r.say(b, ops, "say second")
	stopped := make(chan struct{})
	go func() { a.Stop(); close(stopped) }()

	for r.ask(b, dev, "say idle") != "b idle" { // until a has begun to stop
		continue
	}
	close(r.release)
	assert.Equal(t, "a first", b.Next(ops))
	assert.Equal(t, "b second", b.Next(ops))
	<-stopped
	for _, turn := range r.agent.Turns() {
		assert.Equal(t, strings.HasSuffix(string(turn.Spec.Route), "cidDev"), turn.Session == "session-1")
	}
}

func TestAReplicaThatLosesItsLeaseDropsItsTurnsAndJoinsAnew(t *testing.T) {
	r := newReplicas(t)
	a := r.start("a", withHooks(allowAll))
	message := r.say(a, ops, "hold run deploy say done")
	<-r.started
	before, err := a.Config.Store.Replicas(t.Context())
	require.NoError(t, err)

	other, err := postgres.Open(t.Context(), postgres.Config{URL: r.url})
	require.NoError(t, err)
	defer other.Close()
	_, err = other.Exec(t.Context(), `DELETE FROM qtag_replicas`)
	require.NoError(t, err)
	r.release <- struct{}{} // its request to deploy is fenced
	<-r.started
	r.release <- struct{}{}

	assert.Equal(t, "done", a.Next(ops))
	assert.Equal(t, 2, a.Record(message).Runs)
	after, err := a.Config.Store.Replicas(t.Context())
	require.NoError(t, err)
	require.Len(t, after, 1)
	assert.NotEqual(t, before[0].ID, after[0].ID)
}
