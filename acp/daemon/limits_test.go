package daemon_test

import (
	"encoding/json"
	"net/http"
	"path"
	"path/filepath"
	"strings"
	"sync"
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
	"qtag/router"
)

func sayMode(turn *acptest.Turn) { turn.Say(turn.Mode) }

// post calls the daemon as another of its clients would.
func (f *fixture) post(route, body string) {
	request, err := http.NewRequestWithContext(f.t.Context(), http.MethodPost, f.config.URL+route, strings.NewReader(body))
	require.NoError(f.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	reply, err := f.config.HTTPClient.Do(request)
	require.NoError(f.t, err)
	require.NoError(f.t, reply.Body.Close())
	require.Less(f.t, reply.StatusCode, 300)
}

func TestAnIdleWorkspaceOfQtagsMakesWay(t *testing.T) {
	inBubble(t, daemontest.Config{MaxWorkspaces: 3}, sayMode, func(t *testing.T, f *fixture) {
		theirs, _ := json.Marshal(map[string]string{"cwd": filepath.Join(filepath.Dir(f.cwd), "theirs")})
		f.post("/workspaces", string(theirs))
		first := f.open("")
		other := channelbase.SessionSpec{Cwd: f.cwd + "2"}
		_, err := f.Open(t.Context(), other)
		require.ErrorIs(t, err, channelbase.ErrSessionLimit, "one is busy, and the rest are not qtag's")
		f.ask(f.open(first), "still here", &bridgetest.Recorder{})

		require.NoError(t, f.Close(t.Context(), first))
		second, err := f.Open(t.Context(), other)
		require.NoError(t, err)
		require.NoError(t, f.Close(t.Context(), second))
		assert.Equal(t, first, f.open(first), "the evicted workspace's session is resumed")
	})
}

func TestOnlyIdleOrphansAreClosedAtTheLimit(t *testing.T) {
	agent := &acptest.Agent{MaxSessions: 4, Script: func(turn *acptest.Turn) { turn.Sleep(time.Hour) }}
	inBubble(t, daemontest.Config{Agent: agent}, nil, func(t *testing.T, f *fixture) {
		earlier := &fixture{Bridge: runBridge(t, f.config), t: t, cwd: f.cwd}
		synctest.Wait()
		orphan, busy, own := earlier.open(""), earlier.open(""), f.open("")
		f.post("/session/"+string(busy)+"/prompt", `{"prompt":[{"type":"text","text":"work"}]}`)
		foreign, _ := json.Marshal(map[string]string{"cwd": f.cwd, "sessionScope": "thread", "sourceId": "an editor"})
		f.post("/session", string(foreign))
		var closed []router.SessionID
		f.fake.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodDelete {
				closed = append(closed, router.SessionID(path.Base(r.URL.Path)))
			}
			return false
		})
		_, err := f.tryOpen("")
		require.ErrorIs(t, err, channelbase.ErrSessionLimit, "a young one may be being opened")
		time.Sleep(time.Minute)
		assert.NotEqual(t, own, f.open(""))
		assert.Equal(t, []router.SessionID{orphan}, closed)
	})
}

func TestATwinWhoseCallNeverComesIsRefusedInTime(t *testing.T) {
	inBubble(t, daemontest.Config{}, func(turn *acptest.Turn) {
		if !turn.Try(acptest.Tool{Name: "mcp__qtag__recall", Input: map[string]any{"q": "x"}, Run: func() { turn.Sleep(time.Minute) }}) {
			turn.Say("refused")
		}
	}, func(t *testing.T, f *fixture) {
		prompt := func(route router.Key) string {
			id, err := f.Open(t.Context(), channelbase.SessionSpec{Route: route, Cwd: f.cwd})
			assert.NoError(t, err)
			events := bridgetest.Allowing()
			_, err = f.Prompt(t.Context(), id, channelbase.Prompt{Text: "go"}, events)
			assert.NoError(t, err)
			return events.Answer
		}
		var first sync.WaitGroup
		defer first.Wait()
		first.Go(func() { assert.Empty(t, prompt("ops")) })
		synctest.Wait()
		began := time.Now()
		assert.Equal(t, "refused", prompt("sales"))
		assert.Equal(t, 30*time.Second, time.Since(began))
		route, err := f.Claim("recall", json.RawMessage(`{"q":"x"}`))
		require.NoError(t, err)
		assert.EqualValues(t, "ops", route)
		_, err = f.Claim("recall", json.RawMessage(`{"q":"x"}`))
		assert.ErrorIs(t, err, daemon.ErrNoGrant)
	})
}

func TestARestingStreamSavesRequestsButNotTheMode(t *testing.T) {
	inBubble(t, daemontest.Config{}, sayMode, func(t *testing.T, f *fixture) {
		var mu sync.Mutex
		var asked []string
		var stream *http.Request
		f.fake.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
			mu.Lock()
			defer mu.Unlock()
			if name := path.Base(r.URL.Path); name != "status" {
				if asked = append(asked, name); name == "events" {
					stream = r
				}
			}
			return false
		})
		id := f.open("")
		turn := func(mode channelbase.ApprovalMode) string {
			synctest.Wait()
			asked = nil
			_, err := f.Open(t.Context(), channelbase.SessionSpec{Resume: id, Cwd: f.cwd, Mode: mode})
			require.NoError(t, err)
			assert.EqualValues(t, mode, f.ask(id, "go", &bridgetest.Recorder{}).Answer)
			return strings.Join(asked, " ")
		}
		const cold = "approval-mode prompt events transcript"
		assert.Equal(t, cold, turn(channelbase.ModeAsk))
		assert.Equal(t, "prompt transcript", turn(channelbase.ModeAsk))
		assert.Equal(t, "approval-mode prompt transcript", turn(channelbase.ModePlan))
		assert.Equal(t, "prompt transcript", turn(channelbase.ModePlan))
		f.post("/session/"+string(id)+"/approval-mode", `{"mode":"auto"}`)
		assert.Equal(t, "approval-mode prompt transcript", turn(channelbase.ModePlan), "another client's change is undone")
		f.fake.DropStreams()
		assert.Equal(t, cold, turn(channelbase.ModePlan))

		time.Sleep(91 * time.Second)
		assert.Error(t, stream.Context().Err(), "an idle session holds no connection")
		assert.Equal(t, cold, turn(channelbase.ModePlan))

		// A restart that the stream has yet to tell of lets no prompt past the check.
		f.fake.Restart([]byte(`{}`))
		_, err := f.Prompt(t.Context(), id, channelbase.Prompt{Text: "go"}, &bridgetest.Recorder{})
		require.ErrorIs(t, err, channelbase.ErrAgentDied)
		_, err = f.tryOpen(id)
		assert.ErrorIs(t, err, channelbase.ErrAgentUnusable)
	})
}
