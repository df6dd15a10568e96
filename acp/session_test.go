package acp_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/acp"
	"qtag/acp/acptest"
	"qtag/channelbase"
	"qtag/router"
)

func TestSessionSurvivesACrash(t *testing.T) {
	for name, agent := range map[string]*acptest.Agent{"resume": {Script: obey}, "load": {Script: obey, NoResume: true}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := startScripted(t, agent)
				id := f.open("")
				f.ask(id, "one", &recorder{})
				got := &recorder{}
				_, err := f.prompt(t.Context(), id, "crash", got)
				assert.ErrorIs(t, err, channelbase.ErrAgentDied)
				assert.Equal(t, "last words", got.text)

				got = f.ask(f.open(id), "two", &recorder{})
				assert.Equal(t, "default [one crash]", got.text, "in ask mode again, with nothing replayed")
				assert.Len(t, got.usage, 1)
				status := f.Status()
				assert.Contains(t, status.LastError, "crashed")
				status.LastError = ""
				assert.Equal(t, acp.Status{State: acp.StateReady, Agent: "acptest 1", Restarts: 1, Sessions: 1}, status)
			})
		})
	}
}

func TestDeathReleasesAWaitingPermit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startScripted(t, &acptest.Agent{Script: obey})
		killer := f.open("")
		_, err := f.prompt(t.Context(), f.open(""), "shell", &recorder{permit: func(ctx context.Context, _ channelbase.PermissionRequest) channelbase.Decision {
			_, _ = f.prompt(t.Context(), killer, "crash", &recorder{})
			<-ctx.Done()
			return channelbase.Decision{}
		}})
		assert.ErrorIs(t, err, channelbase.ErrAgentDied)
	})
}

func TestGoneAndFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startScripted(t, &acptest.Agent{MaxSessions: 1})
		_, err := f.Open(t.Context(), f.spec("unknown"))
		assert.ErrorIs(t, err, channelbase.ErrSessionGone)
		id := f.open("")
		_, err = f.Open(t.Context(), f.spec(""))
		assert.ErrorIs(t, err, channelbase.ErrSessionLimit)
		require.NoError(t, f.Close(t.Context(), id))
		assert.NotEqual(t, id, f.open(""))
	})
}

func TestAgentThatCannotRestoreKeepsSessionsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startScripted(t, &acptest.Agent{Script: obey, NoResume: true, NoLoad: true})
		id := f.open("")
		f.ask(id, "one", &recorder{})
		require.NoError(t, f.Close(t.Context(), id))
		assert.Equal(t, "default [one]", f.ask(f.open(id), "two", &recorder{}).text)
		_, _ = f.prompt(t.Context(), id, "crash", &recorder{})
		_, err := f.Open(t.Context(), f.spec(id))
		assert.ErrorIs(t, err, channelbase.ErrSessionGone)
	})
}

func TestModeFollowsTheSpec(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startScripted(t, &acptest.Agent{Script: func(t *acptest.Turn) { t.Say(t.Mode) }})
		spec := f.spec(f.open(""))
		for _, spec.Mode = range []channelbase.ApprovalMode{"yolo", "default", "plan", "auto-edit", "auto", "default"} {
			id, err := f.Open(t.Context(), spec)
			require.NoError(t, err)
			assert.EqualValues(t, spec.Mode, f.ask(id, "hi", &recorder{}).text)
		}
	})
}

func (f *fixture) isolate(ctx context.Context, resume router.SessionID) (router.SessionID, error) {
	spec := f.spec(resume)
	spec.Isolated = true
	return f.Open(ctx, spec)
}

func TestIsolatedTurnTakesNoOtherWithIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startScripted(t, &acptest.Agent{Script: obey})
		id := f.open("")
		f.ask(id, "one", &recorder{})
		_, err := f.isolate(t.Context(), id)
		require.NoError(t, err)
		_, err = f.prompt(t.Context(), id, "crash", &recorder{})
		assert.ErrorIs(t, err, channelbase.ErrAgentDied)
		_, err = f.isolate(t.Context(), id)
		require.NoError(t, err)
		assert.Equal(t, "default [one crash]", f.ask(id, "two", &recorder{}).text)
		require.NoError(t, f.Close(t.Context(), id))

		assert.Equal(t, "default [one crash two]", f.ask(f.open(id), "three", &recorder{}).text, "the stale copy is gone")
		assert.Zero(t, f.Status().Restarts)
		assert.Zero(t, f.Status().Spares)
	})
}

func TestSparesAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startScripted(t, &acptest.Agent{})
		id, err := f.isolate(t.Context(), "unknown") // a failure gives its place back
		require.ErrorIs(t, err, channelbase.ErrSessionGone, id)
		for range 8 {
			id, err = f.isolate(t.Context(), "")
			require.NoError(t, err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		_, err = f.isolate(ctx, "")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		require.NoError(t, f.Close(t.Context(), id))
		_, err = f.isolate(t.Context(), "")
		assert.NoError(t, err)
	})
}

func TestCrashLoopBacksOffAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, agent := time.Now(), &acptest.Agent{}
		f := start(t, acp.Config{Serve: func(ctx context.Context, stdin io.Reader, stdout io.Writer) error {
			if time.Since(began) < 2*time.Minute {
				return errors.New("bad flag")
			}
			return agent.Serve(ctx, stdin, stdout)
		}})
		_, err := f.Open(t.Context(), f.spec(""))
		assert.ErrorContains(t, err, "bad flag")
		assert.NotErrorIs(t, err, channelbase.ErrAgentUnusable)

		time.Sleep(time.Minute)
		_, err = f.Open(t.Context(), f.spec(""))
		assert.ErrorIs(t, err, channelbase.ErrAgentUnusable)
		assert.Equal(t, 7, f.Status().Restarts) // after 0.25, 0.5, 1, 2, 4, 8 and 16 s
		assert.True(t, f.Status().CrashLoop)

		time.Sleep(10 * time.Minute)
		assert.Equal(t, "hi", f.ask(f.open(""), "hi", &recorder{}).text)
		assert.False(t, f.Status().CrashLoop)

		f.stop()
		_, err = f.Open(t.Context(), f.spec(""))
		assert.ErrorContains(t, err, "stopped")
		assert.Error(t, f.Run(t.Context()))
	})
}
