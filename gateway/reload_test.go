package gateway_test

import (
	"fmt"
	"maps"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/dingtalk/dingtalktest"
	"qtag/feishu/feishutest"
	"qtag/gateway"
	"qtag/gateway/admin"
	"qtag/gateway/settings"
	"qtag/internal/gatewaytest"
)

// reloadable is a running gateway whose file a test edits.
type reloadable struct {
	*gatewaytest.Site
	t       *testing.T
	gateway *gateway.Gateway
	stop    func()
	// agent stays the same, where Site.Write would make another each time.
	agent object
}

func startReloadable(t *testing.T, site *gatewaytest.Site, file object) *reloadable {
	t.Helper()
	config := configure(t, site, file)
	r := &reloadable{Site: site, t: t, agent: object{"command": config.Settings.Agent.Command, "env": config.Settings.Agent.Env}}
	r.gateway, r.stop = start(t, site, config)
	return r
}

func (r *reloadable) try(file object) (admin.Reloaded, error) {
	whole := object{"agent": r.agent}
	maps.Copy(whole, file)
	r.Write(whole)
	return r.gateway.Reload(r.Context)
}

func (r *reloadable) reload(keys object) admin.Reloaded {
	r.t.Helper()
	report, err := r.try(oneChannel(r.Site, keys))
	require.NoError(r.t, err)
	return report
}

func (r *reloadable) sockets() int { return len(dingtalktest.Seen[dingtalktest.Connected](r.Platform)) }

func (r *reloadable) agentPID() int {
	status, err := r.gateway.Status(r.Context)
	require.NoError(r.t, err)
	return status.Agents[0].PID
}

func (r *reloadable) askForVote(group string) (id string) {
	return regexp.MustCompile(`A\d+`).FindString(r.Ask(group, "do:shell make deploy", "make deploy"))
}

func TestUsualChangesApplyWithNoReconnectAndNoTurnInterrupted(t *testing.T) {
	site := gatewaytest.New(t)
	r := startReloadable(t, site, oneChannel(site, object{
		"groupPolicy": "allowlist", "groups": object{"a": object{}, "b": object{}}, "instructions": "Be brief.", "admins": []string{"alice"},
	}))
	r.Ask("b", "first", "Be brief.")
	vote, pid := r.askForVote("a"), r.agentPID()

	report := r.reload(object{
		"groupPolicy": "allowlist", "instructions": "Be thorough.", "admins": []string{"alice", "bob"}, "maxConcurrentTurns": 2,
		"groups": object{"a": object{}, "b": object{}, "c": object{"budget": object{"unit": "tokens", "limit": 1}}},
	})
	assert.Equal(t, admin.Reloaded{Changed: []settings.Path{
		"channels.eng.admins", "channels.eng.groups.c", "channels.eng.instructions", "channels.eng.maxConcurrentTurns",
	}}, report)

	assert.Contains(t, r.Ask("b", "second", "second"), "Be thorough.", "a session that is under way is told")
	assert.NotContains(t, r.Ask("b", "third", "third"), "Be thorough.", "once")
	r.Ask("c", "hello", "udget")
	r.Tell(dingtalktest.Message{Group: "a", Text: "/approve " + vote})
	r.Hear("a", "ran: true")
	assert.Equal(t, 1, r.sockets())
	assert.Equal(t, pid, r.agentPID())
}

func TestANewAgentAndConnectionLetAWaitingTurnFinish(t *testing.T) {
	site := gatewaytest.New(t)
	r := startReloadable(t, site, oneChannel(site, nil))
	session := regexp.MustCompile(`session: \(.*\)`).FindString(r.Ask("b", "do:session", "session:"))
	vote := r.askForVote("a")

	report := r.reload(object{"atSender": true, "agent": object{"env": object{"FLAVOUR": "plum", "DEPLOY_TOKEN": "never-to-be-shown"}}})
	assert.Equal(t, []string{"eng"}, report.Reconnected)
	assert.Equal(t, []string{"eng"}, report.NewAgent)

	r.Ask("b", "do:getenv FLAVOUR", "value: (plum)")
	assert.NotContains(t, r.Ask("c", "do:getenv DEPLOY_TOKEN", "value:"), "never-to-be-shown")
	r.Tell(dingtalktest.Message{Group: "b", Text: "do:session"})
	again, err := r.WaitPost(r.Context, "b", 3)
	require.NoError(t, err)
	assert.Contains(t, again.Text, session, "the conversation moved along")
	assert.Equal(t, []string{"alice"}, again.Mentions)
	r.Tell(dingtalktest.Message{Group: "a", Text: "/approve " + vote})
	r.Hear("a", "ran: true")
}

func TestBadSettingsLeaveTheOldInForce(t *testing.T) {
	site := gatewaytest.New(t)
	r := startReloadable(t, site, oneChannel(site, object{"instructions": "Be brief."}))
	for i, c := range []struct {
		keys object
		want []string
	}{
		{object{"groupPolicy": "closed", "admin": "alice"}, []string{"channels.eng.groupPolicy", "channels.eng.admin"}},
		{object{"cwd": site.Home}, []string{"channels.eng.cwd"}},
		{object{"type": "feishu"}, []string{"another name"}},
		{
			object{"clientSecret": "not-the-right-one", "agent": object{"command": []string{"no-such-agent"}}},
			[]string{"rejected the client id or secret", "no-such-agent"},
		},
	} {
		c.keys["instructions"] = "Be thorough."
		_, err := r.try(oneChannel(site, c.keys))
		for _, want := range c.want {
			require.ErrorContains(t, err, want)
		}
		assert.NotContains(t, err.Error(), "not-the-right-one")
		assert.Contains(t, r.Ask(fmt.Sprint("room", i), "hello", "hello"), "Be brief.")
	}
	assert.Equal(t, 1, r.sockets())
}

func TestSettingsThatNeedARestartAreNamedEachTime(t *testing.T) {
	site := gatewaytest.New(t)
	r := startReloadable(t, site, oneChannel(site, nil))
	file := oneChannel(site, object{"sessionScope": "user", "instructions": "Be brief."})
	file["webhookListen"] = "127.0.0.1:0"
	for _, changed := range [][]settings.Path{{"channels.eng.instructions"}, nil} {
		report, err := r.try(file)
		require.NoError(t, err)
		assert.Equal(t, admin.Reloaded{Changed: changed, NeedRestart: []settings.Path{"webhookListen", "channels.eng.sessionScope"}}, report)
	}
}

func TestChannelsComeAndGoAndAreMended(t *testing.T) {
	site, other := gatewaytest.New(t), gatewaytest.New(t)
	both := func(keys object) object {
		return object{"channels": object{"eng": site.Channel(nil), "ops": other.Channel(keys)}}
	}
	r := startReloadable(t, site, both(object{"clientSecret": "not-the-right-one"}))
	_, err := r.try(both(nil))
	if err != nil { // The channel gave up while it was being reconnected.
		_, err = r.try(both(nil))
	}
	require.NoError(t, err)
	require.NoError(t, other.WaitConnected(other.Context, 1))
	other.Ask("a", "mended", "mended")

	assert.Equal(t, []string{"ops"}, r.reload(nil).Stopped)
	assert.Nil(t, r.gateway.Channel("ops"))
	report, err := r.try(both(nil))
	require.NoError(t, err)
	assert.Equal(t, []string{"ops"}, report.Started)
	require.NoError(t, other.WaitConnected(other.Context, 2))
	other.Ask("a", "do:remember we ship on Fridays", "remembered: ")
	assert.Equal(t, 1, r.sockets())
}

func TestAConnectionThatCannotComeUpUndoesTheOthers(t *testing.T) {
	site := gatewaytest.New(t)
	platform, err := feishutest.Start(feishutest.Config{})
	require.NoError(t, err)
	t.Cleanup(platform.Close)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	lark := object{"type": "feishu", "clientId": platform.ClientID, "clientSecret": platform.ClientSecret, "apiHost": platform.APIHost}
	r := startReloadable(t, site, object{"channels": object{"eng": site.Channel(nil), "lark": lark}})

	lark["webhookPort"], lark["verificationToken"] = taken.Addr().(*net.TCPAddr).Port, "token"
	_, err = r.try(object{"channels": object{"eng": site.Channel(object{"atSender": true}), "lark": lark}})
	require.ErrorContains(t, err, "channels.lark")
	assert.NotContains(t, r.Ask("a", "hello", "hello"), "@alice")
}

func TestReloadsUnderLoadLoseAndRepeatNothing(t *testing.T) {
	t.Run("on one socket, with nothing delivered twice", func(t *testing.T) { reloadUnderLoad(t, 0) })
	// A frame that crosses a socket's closing is never acknowledged, and only the platform can bring it back.
	t.Run("reconnecting", func(t *testing.T) { reloadUnderLoad(t, time.Second) })
}

func reloadUnderLoad(t *testing.T, redeliverAfter time.Duration) {
	const rooms, each = 8, 25
	site := gatewaytest.New(t)
	platform, err := dingtalktest.Start(dingtalktest.Config{CallsPerSecond: -1, RedeliverAfter: redeliverAfter})
	require.NoError(t, err)
	t.Cleanup(platform.Close)
	site.Platform = platform
	r := startReloadable(t, site, oneChannel(site, nil))

	said := make(chan struct{}, rooms*each)
	var members sync.WaitGroup
	for room := range rooms {
		members.Go(func() {
			for i := range each {
				group, text := fmt.Sprint("room", room), fmt.Sprintf("job%dend", i)
				_, err := r.Say(dingtalktest.Message{Group: group, Text: text})
				assert.NoError(t, err, "the bot is never offline")
				_, err = dingtalktest.Wait(r.Context, platform, func(p dingtalktest.Post) bool { return p.Chat == group && strings.Contains(p.Text, text) })
				assert.NoError(t, err)
				said <- struct{}{}
			}
		})
	}
	for i := range rooms * each {
		if <-said; i%10 == 0 {
			r.reload(object{
				"instructions": fmt.Sprint("Edition ", i), "maxConcurrentTurns": 1 + i%7,
				"flattenTables": redeliverAfter > 0 && i%40 < 20, "agent": object{"env": object{"EDITION": fmt.Sprint(i / 50)}},
			})
		}
	}
	members.Wait()
	r.stop()
	assert.Len(t, dingtalktest.Seen[dingtalktest.Post](platform), rooms*each)

	connection, err := gateway.Connect(r.Context, r.State)
	require.NoError(t, err)
	defer connection.Close()
	for room := range rooms {
		history, err := admin.Explain.Call(r.Context, connection.Client, admin.Question{About: fmt.Sprint("room", room), Limit: 2 * each})
		require.NoError(t, err)
		assert.Len(t, history.Turns, each)
		for _, turn := range history.Turns {
			assert.Equal(t, 1, turn.Runs)
		}
	}
}

func TestAStoppedGatewayRefusesToReload(t *testing.T) {
	site := gatewaytest.New(t)
	r := startReloadable(t, site, oneChannel(site, nil))
	require.NoError(t, os.Remove(r.Write(nil)))
	_, err := r.gateway.Reload(r.Context)
	require.ErrorIs(t, err, os.ErrNotExist)
	r.stop()
	_, err = r.gateway.Reload(r.Context)
	require.ErrorContains(t, err, "stopping")
}
