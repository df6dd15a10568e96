package scheduler_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/scheduler"
	"qtag/store"
	"qtag/store/postgres"
	"qtag/store/storetest"
)

func TestAJobIsAddedAndCancelledFromAProcessWithNoChannel(t *testing.T) {
	url := storetest.PostgresURL(t)
	open := func() (*store.DB, *scheduler.Scheduler) {
		db, err := postgres.Open(t.Context(), postgres.Config{URL: url})
		require.NoError(t, err)
		t.Cleanup(func() { db.Close() })
		jobs, err := scheduler.New(t.Context(), scheduler.Config{Store: db})
		require.NoError(t, err)
		return db, jobs
	}
	db, serving := open()
	h := channeltest.Start(t, func(_ *channeltest.Harness, config *channelbase.Config) {
		config.Store, config.Features = db, []channelbase.Feature{serving}
	})
	h.Go(serving.Run)
	h.Ask(ops, "alice", "hello")
	started, ended := make(chan time.Time, 1), make(chan struct{})
	h.Agent.Play(func(ctx context.Context, _ *channeltest.Turn) error {
		started <- time.Now()
		<-ctx.Done()
		close(ended)
		return nil
	})

	_, elsewhere := open()
	job, err := elsewhere.Add(t.Context(), scheduler.Spec{Room: channelbase.Room{Channel: "test", Chat: ops}, When: "@in 1s", Prompt: "work"})
	require.NoError(t, err)
	assert.WithinRange(t, <-started, job.NextAt.Add(-time.Millisecond), job.NextAt.Add(30*time.Second), "it does not wait for the minute's look round")
	_, err = elsewhere.Cancel(t.Context(), job.ID, alice)
	require.NoError(t, err)
	<-ended
}
