package channeltest_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
)

// The platform is as strict as a real one about size.
func ExamplePlatform() {
	platform := channeltest.NewPlatform()
	platform.Limits.MaxBytes = 10
	for _, text := range []string{"All green.", "All green again."} {
		_, err := platform.Send(context.Background(), channelbase.Outgoing{Chat: channeltest.Group("ops"), Text: text})
		fmt.Println(err)
	}
	fmt.Println(len(platform.Posts("ops")), "posted")
	// Output:
	// <nil>
	// bad message: 16 bytes to a "group" chat
	// 1 posted
}

func TestAStopLetsATurnFinishAndACrashDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, ops := channeltest.Start(t, nil), channeltest.Group("ops")
		h.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
			turn.Work(ctx, time.Second)
			return channeltest.Echo(ctx, turn)
		})
		for runs, end := range map[int]func(){1: h.Stop, 2: h.Crash} {
			message := h.Say(ops, "alice", "hi")
			synctest.Wait()
			end()
			h.Start()
			assert.Equal(t, "[Alice] (id: alice) hi", h.Next(ops))
			assert.Equal(t, runs, h.Record(message).Runs)
		}
	})
}

func TestTheAgentRefusesWhatARealOneWould(t *testing.T) {
	agent, ctx := channeltest.NewAgent(func(context.Context, *channeltest.Turn) error { return nil }), t.Context()
	id, err := agent.Open(ctx, channelbase.SessionSpec{Cwd: "/a"})
	require.NoError(t, err)
	_, err = agent.Prompt(ctx, "other", channelbase.Prompt{}, nil)
	require.ErrorContains(t, err, "unknown")

	require.NoError(t, agent.Close(ctx, id))
	_, err = agent.Prompt(ctx, id, channelbase.Prompt{}, nil)
	require.ErrorIs(t, err, channelbase.ErrAgentDied)
	_, err = agent.Open(ctx, channelbase.SessionSpec{Resume: id, Cwd: "/b"})
	require.ErrorIs(t, err, channelbase.ErrSessionGone)
	_, err = agent.Open(ctx, channelbase.SessionSpec{Resume: id, Cwd: "/a"})
	require.NoError(t, err)
	assert.Equal(t, 1, agent.OpenSessions())
}
