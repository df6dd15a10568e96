package daemon_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/acp/acptest"
	"qtag/acp/bridgetest"
	"qtag/acp/daemon"
	"qtag/acp/daemon/daemontest"
	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/router"
)

// unavailable turns away the routes that end so, for a while.
func (f *fixture) unavailable(suffix string, d time.Duration) {
	until := time.Now().Add(d)
	f.fake.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, suffix) || !time.Now().Before(until) {
			return false
		}
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
}

func TestBrokenStreamLosesAndRepeatsNothing(t *testing.T) {
	for name, fake := range map[string]daemontest.Config{"resumed": {}, "in pieces": {ReplayBudget: 7}, "from the transcript": {RingSize: 4}} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, fake, func(turn *acptest.Turn) {
				turn.Usage(1, 1)
				turn.Say("a")
				turn.Sleep(2 * time.Second)
				for range 60 { // more than a page
					turn.Say("b")
					turn.Usage(1, 1)
				}
				turn.Use(acptest.Shell("ls"))
				turn.Say("c")
			}, func(t *testing.T, f *fixture) {
				time.AfterFunc(time.Second, func() { f.unavailable("/events", time.Minute); f.fake.DropStreams() })
				got := f.ask(f.open(""), "go", bridgetest.Allowing())
				assert.Equal(t, "a"+strings.Repeat("b", 60)+"c", got.Answer)
				assert.Len(t, got.Usages, 61)
				assert.Len(t, got.Requests, 1)
			})
		})
	}
}

func TestReapedSessionAndRestartedDaemon(t *testing.T) {
	inBubble(t, daemontest.Config{}, func(turn *acptest.Turn) { turn.Say(turn.Mode, turn.Session) }, func(t *testing.T, f *fixture) {
		id := f.open("")
		f.ask(id, "first", &bridgetest.Recorder{})
		for _, lose := range []func(){f.fake.Reap, func() { f.fake.Restart(settingsOf(t, f.config)) }} {
			lose()
			synctest.Wait()
			assert.Equal(t, "default"+string(id), f.ask(f.open(id), "again", &bridgetest.Recorder{}).Answer)
		}
		f.unavailable("/prompt", time.Second)
		began := time.Now()
		f.ask(id, "later", &bridgetest.Recorder{})
		assert.Equal(t, 7*time.Second, time.Since(began), "Retry-After is honoured")

		f.fake.Restart([]byte(`{}`))
		synctest.Wait()
		_, err := f.tryOpen(id)
		assert.ErrorIs(t, err, channelbase.ErrAgentUnusable)
		time.Sleep(time.Minute)
		assert.Equal(t, daemon.StateRefused, f.Status().State)
		assert.Contains(t, f.Status().LastError, "QWEN_CODE_SYSTEM_SETTINGS_PATH")
	})
}

func TestRequestThatWasOpenAtAStopIsAskedAgain(t *testing.T) {
	runs := 0
	inBubble(t, daemontest.Config{}, func(turn *acptest.Turn) {
		runs++
		turn.Usage(5, 5)
		turn.Use(acptest.Shell("deploy"))
		turn.Say("Deployed.")
	}, func(t *testing.T, f *fixture) {
		starts, usages, room := 0, 0, channeltest.Group("ops")
		h := channeltest.Start(t, func(_ *channeltest.Harness, config *channelbase.Config) {
			starts++
			config.Bridge = runBridge(t, f.config)
			config.Features = []channelbase.Feature{channelbase.Hooks{
				Permit: func(ctx context.Context, _ *channelbase.RunningTurn, _ channelbase.PermissionRequest) (channelbase.Decision, error) {
					if starts == 1 {
						<-ctx.Done()
					}
					return channelbase.Decision{Verdict: channelbase.Allow}, nil
				},
				Observe: func(event channelbase.Event) {
					if event.Kind == channelbase.EventUsage {
						usages++
					}
				},
			}}
		})
		h.Say(room, "alice", "deploy")
		synctest.Wait()
		h.Stop()
		h.Start()
		assert.Equal(t, "Deployed.", h.Next(room))
		h.Stop()
		assert.Equal(t, 1, runs)
		assert.Equal(t, 1, usages)
	})
}

func TestTwinCallsEachGetTheirOwnRoom(t *testing.T) {
	var bridge *daemon.Bridge
	inBubble(t, daemontest.Config{}, func(turn *acptest.Turn) {
		turn.Use(acptest.Tool{Name: "mcp__qtag__recall", Input: map[string]any{"a": 1, "b": "x"}, Run: func() {
			time.Sleep(time.Second)
			route, _ := bridge.Claim("recall", json.RawMessage(`{ "b":"\u0078", "a":1.0 }`))
			turn.Say(string(route))
		}})
	}, func(t *testing.T, f *fixture) {
		bridge = f.Bridge
		done := make(chan struct{})
		for _, route := range []router.Key{"ops", "sales"} {
			id, err := f.Open(t.Context(), channelbase.SessionSpec{Route: route, Cwd: f.cwd})
			require.NoError(t, err)
			go func() {
				events := bridgetest.Allowing()
				_, err := f.Prompt(t.Context(), id, channelbase.Prompt{Text: "go"}, events)
				assert.NoError(t, err)
				assert.EqualValues(t, route, events.Answer)
				done <- struct{}{}
			}()
		}
		<-done
		<-done
		_, err := f.Claim("recall", json.RawMessage(`{"a":1,"b":"x"}`))
		assert.ErrorIs(t, err, daemon.ErrNoGrant)
		_, err = f.Open(t.Context(), channelbase.SessionSpec{Cwd: f.cwd, MCPServers: []channelbase.MCPServer{{Name: "tracker"}}})
		assert.ErrorIs(t, err, channelbase.ErrAgentUnusable)
	})
}
