package acp_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/acp/acptest"
	"qtag/channelbase"
)

// obey is a script that takes the prompt as an order.
func obey(t *acptest.Turn) {
	switch t.Prompt {
	case "wait":
		t.Usage(7, 1)
		t.Wait(nil)
	case "slow":
		t.Sleep(time.Minute)
	case "hang":
		t.Hang()
	case "crash":
		t.Say("last words")
		t.Crash()
	case "shell":
		t.Use(acptest.Shell("make"))
	case "flood":
		for t.Context().Err() == nil {
			t.Say(strings.Repeat("x", 1<<20))
			t.Sleep(time.Millisecond)
		}
	case "huge":
		t.Say(strings.Repeat("x", 32<<20))
		t.Wait(nil)
	case "fail":
		t.Fail("401 bad key")
	}
	t.Usage(10, 2)
	t.Say(fmt.Sprintf("%s %v", t.Mode, t.History))
}

func TestTurnDeliversEventsInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startScripted(t, &acptest.Agent{Model: "m1", Script: func(t *acptest.Turn) {
			t.Think("private")
			t.WriteLine("Loaded cached credentials.")
			t.WriteLine(`{"jsonrpc":"2.0","method":"vendor/news"}`)
			t.Say(slices.Repeat([]string{"好 ok "}, 199)...)
			t.Use(acptest.Shell("make test"))
			t.Usage(100, 5)
			t.Say("\"done\"\n", t.Ask("Which?", "Red", "Blue"))
		}})
		got := f.ask(f.open(""), "hi", allowing("Blue"))

		assert.Equal(t, strings.Repeat("好 ok ", 199)+"\"done\"\nBlue", got.text)
		assert.Equal(t, []channelbase.Usage{{Model: "m1", Input: 100, Output: 5, Total: 105}}, got.usage)
		require.Len(t, got.requests, 2)
		assert.Equal(t, "make test", got.requests[0].Call.Command)
		assert.Equal(t, []channelbase.Question{{Text: "Which?", Options: []channelbase.QuestionOption{{Label: "Red"}, {Label: "Blue"}}}},
			got.requests[1].Questions)
		for i, status := range []channelbase.ToolStatus{channelbase.ToolPending, channelbase.ToolRunning, channelbase.ToolCompleted} {
			assert.Equal(t, status, got.tools[i].Status)
			assert.Equal(t, "run_shell_command", got.tools[i].Name)
		}
		assert.Contains(t, f.log.String(), "Loaded cached credentials.")
	})
}

func TestDenialAndFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startScripted(t, &acptest.Agent{Script: obey})
		id := f.open("")
		got := f.ask(id, "shell", &recorder{})
		assert.Empty(t, got.text)
		assert.Equal(t, channelbase.ToolFailed, got.tools[1].Status)

		_, err := f.prompt(t.Context(), id, "fail", &recorder{})
		assert.ErrorContains(t, err, "401 bad key")
		assert.NotErrorIs(t, err, channelbase.ErrAgentDied)
	})
}

func TestImagesThatCannotBeSentAreLeftOut(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "small"), []byte("png"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "large"), make([]byte, 20<<20+1), 0o600))
	f := startScripted(t, &acptest.Agent{Script: func(t *acptest.Turn) { t.Say(fmt.Sprintf("%s", t.Images)) }})
	var prompt channelbase.Prompt
	for _, name := range []string{"missing", "large", "small"} {
		prompt.Images = append(prompt.Images, channelbase.Image{Path: filepath.Join(dir, name), MediaType: "image/png"})
	}
	got := &recorder{}
	_, err := f.Prompt(t.Context(), f.open(""), prompt, got)
	require.NoError(t, err)
	assert.Equal(t, "[{image/png png}]", got.text)
}

func TestCancel(t *testing.T) {
	for _, order := range []string{"wait", "shell", "hang"} {
		t.Run(order, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := startScripted(t, &acptest.Agent{Script: obey})
				id := f.open("")
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				got := &recorder{permit: func(ctx context.Context, _ channelbase.PermissionRequest) channelbase.Decision {
					<-ctx.Done()
					return channelbase.Decision{Verdict: channelbase.Allow} // too late
				}}
				stop, err := f.prompt(ctx, id, order, got)
				require.NoError(t, err)
				assert.Equal(t, channelbase.StopCancelled, stop)
				assert.Empty(t, got.text)
				assert.Equal(t, "default ["+order+"]", f.ask(f.open(id), "next", &recorder{}).text)
				assert.Zero(t, f.Status().Restarts)
			})
		})
	}
}

func TestSessionThatCannotBeClosedWaitsForItsProcessToGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startScripted(t, &acptest.Agent{Script: obey, NoClose: true})
		stuck, busy, idle := f.open(""), f.open(""), f.open("")
		f.ask(idle, "one", &recorder{})
		began := time.Now()
		bystander := make(chan error, 1)
		go func() {
			_, err := f.prompt(t.Context(), busy, "slow", &recorder{})
			bystander <- err
		}()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		stop, err := f.prompt(ctx, stuck, "hang", &recorder{})
		require.NoError(t, err)
		assert.Equal(t, channelbase.StopCancelled, stop)
		require.NoError(t, f.Close(t.Context(), stuck))
		_, err = f.prompt(t.Context(), stuck, "too soon", &recorder{})
		assert.ErrorContains(t, err, "still running")

		assert.Equal(t, "default [one]", f.ask(f.open(idle), "two", &recorder{}).text)
		assert.Less(t, time.Since(began), 10*time.Second, "other rooms move to the new process at once")
		assert.Equal(t, "default [hang]", f.ask(f.open(stuck), "next", &recorder{}).text)
		assert.GreaterOrEqual(t, time.Since(began), time.Minute)
		assert.NoError(t, <-bystander)
	})
}

func TestBlockedRoomStallsNoOtherAndIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startScripted(t, &acptest.Agent{Script: obey})
		release, flooded, asked := make(chan struct{}), make(chan error), make(chan error)
		go func() {
			_, err := f.prompt(t.Context(), f.open(""), "flood", &recorder{onText: func() { <-release }})
			flooded <- err
		}()
		go func() {
			_, err := f.prompt(t.Context(), f.open(""), "shell", &recorder{permit: func(context.Context, channelbase.PermissionRequest) channelbase.Decision {
				<-release
				return channelbase.Decision{}
			}})
			asked <- err
		}()
		time.Sleep(time.Second)
		assert.Equal(t, "default []", f.ask(f.open(""), "hi", &recorder{}).text)
		close(release)
		assert.ErrorContains(t, <-flooded, "48 MiB")
		assert.NoError(t, <-asked)
	})
}

func TestOversizedLineFailsOnlyItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startScripted(t, &acptest.Agent{Script: obey})
		id, other := f.open(""), f.open("")
		bystander := make(chan error)
		go func() {
			_, err := f.prompt(t.Context(), other, "slow", &recorder{})
			bystander <- err
		}()
		_, err := f.prompt(t.Context(), id, "huge", &recorder{})
		assert.ErrorContains(t, err, "32 MiB")
		assert.NoError(t, <-bystander)
		assert.Equal(t, "default [huge]", f.ask(f.open(id), "next", &recorder{}).text)
	})
}

func TestPanicInAnEventLeavesTheSessionFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startScripted(t, &acptest.Agent{Script: obey})
		id := f.open("")
		assert.Panics(t, func() { f.ask(id, "flood", &recorder{onText: func() { panic("oops") }}) })
		assert.Equal(t, "default [flood]", f.ask(f.open(id), "next", &recorder{}).text)
	})
}
