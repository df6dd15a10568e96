package gateway_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/dingtalk/dingtalktest"
	"qtag/feishu/feishutest"
	"qtag/gateway"
	"qtag/gateway/admin"
	"qtag/internal/gatewaytest"
	"qtag/router"
)

func TestAWebhookReachesAColdGroup(t *testing.T) {
	site := gatewaytest.New(t)
	site.AddGroup("cold")
	file := oneChannel(site, object{"webhooks": object{"sources": object{"ci": object{
		"secretEnv": "HOOK", "targets": object{"team": object{"chatId": "cold", "isGroup": true}},
	}}}})
	file["env"], file["webhookListen"] = object{"HOOK": "a-long-shared-secret"}, "127.0.0.1:0"
	config, log := configure(t, site, file), logged{"receiving webhooks", make(chan string, 1)}
	config.Logger = log.logger()
	start(t, site, config)
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(<-log.lines)

	send := func(method, path, secret string) int {
		request, err := http.NewRequestWithContext(site.Context, method, "http://"+address+path,
			strings.NewReader(`{"eventType": "build", "targetRef": "team", "title": "broken build", "payload": {}}`))
		require.NoError(t, err)
		request.Header.Set("X-Qwen-Webhook-Secret", secret)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	assert.Equal(t, http.StatusNotFound, send(http.MethodGet, "/status", ""), "the operators' API is not on this port")
	assert.Equal(t, http.StatusUnauthorized, send(http.MethodPost, "/channels/eng/webhooks/ci", "wrong"))
	assert.Equal(t, http.StatusAccepted, send(http.MethodPost, "/channels/eng/webhooks/ci", "a-long-shared-secret"))
	site.Hear("cold", "broken build")
}

func TestTheAgentsToolsWriteTheMemoryOfItsSessionsRoom(t *testing.T) {
	site := gatewaytest.New(t)
	g, _ := start(t, site, configure(t, site, oneChannel(site, object{"sessionScope": "user"})))
	site.Ask("cid:a/=", "do:remember we ship on Fridays", "remembered:")
	session := regexp.MustCompile(`session: \((.*)\)`).FindStringSubmatch(site.Ask("cid:a/=", "do:session", "session:"))[1]
	assert.NotContains(t, site.Ask("b", "hello", "hello"), "Fridays")

	server := httptest.NewServer(g.Handler())
	defer server.Close()
	client := &admin.Client{HTTP: server.Client(), URL: server.URL}
	ref := admin.MemoryRef{SessionID: router.SessionID(session)}
	got, err := admin.WriteSessionMemory.Call(site.Context, client, admin.MemoryWrite{MemoryRef: ref, Content: "never on holidays"})
	require.NoError(t, err)
	assert.Equal(t, channelbase.ChatID("cid:a/="), got.Room.ID)
	assert.Regexp(t, `(?s)we ship on Fridays.*never on holidays`, got.Content)
	_, err = admin.ReadSessionMemory.Call(site.Context, client, admin.MemoryRef{SessionID: "unknown"})
	assert.ErrorContains(t, err, "no room has the session")
}

func TestAHostsPermitHookComesBeforeAVote(t *testing.T) {
	site := gatewaytest.New(t)
	config := configure(t, site, oneChannel(site, nil))
	config.Features = []channelbase.Feature{channelbase.Hooks{
		Permit: func(context.Context, *channelbase.RunningTurn, channelbase.PermissionRequest) (channelbase.Decision, error) {
			return channelbase.Decision{Verdict: channelbase.Allow, Reason: "host"}, nil
		},
	}}
	start(t, site, config)
	site.Ask("a", "do:shell make", "ran: true")
	assert.Len(t, dingtalktest.Seen[dingtalktest.Post](site.Platform), 1)
}

func TestInteractiveCardsChooseTheDefaultProgress(t *testing.T) {
	for want, keys := range map[channelbase.Progress]object{
		channelbase.ProgressCard:     {"progress": nil, "interactiveCards": object{}},
		channelbase.ProgressReaction: {"progress": nil, "interactiveCards": object{"statusCard": object{"enabled": false}}},
		channelbase.ProgressOff:      {"interactiveCards": object{"enabled": true}},
	} {
		site := gatewaytest.New(t)
		g, err := gateway.New(t.Context(), configure(t, site, oneChannel(site, keys)))
		require.NoError(t, err)
		assert.Equal(t, want, g.Channel("eng").Settings(channelbase.Chat{}).Progress)
		require.NoError(t, g.Close())
	}
}

func TestBothPlatformsShareOneAgent(t *testing.T) {
	site := gatewaytest.New(t)
	feishu, err := feishutest.Start(feishutest.Config{})
	require.NoError(t, err)
	t.Cleanup(feishu.Close)
	g, _ := start(t, site, configure(t, site, object{"channels": object{"ding": site.Channel(nil), "fei": object{
		"type": "feishu", "clientId": feishu.ClientID, "clientSecret": feishu.ClientSecret, "apiHost": feishu.APIHost,
		"groupPolicy": "open", "senderPolicy": "open", "progress": "off", "groupHistoryLimit": 5, "collapsible": true,
	}}}))
	require.NoError(t, feishu.WaitConnected(site.Context, 1))
	for _, message := range []feishutest.Message{{Group: "oc_a", Text: "an aside", Unmentioned: true}, {Group: "oc_a", Text: "hello"}} {
		_, err = feishu.Say(message)
		require.NoError(t, err)
	}
	post, err := feishu.WaitPost(site.Context, "oc_a", 1)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)an aside.*hello`, post.Text)
	site.Ask("a", "hello", "hello")

	status, err := g.Status(t.Context())
	require.NoError(t, err)
	require.Len(t, status.Agents, 1)
	assert.Equal(t, 2, status.Agents[0].Sessions)
}

func TestAHostsHookAllowsNothingThatARuleStops(t *testing.T) {
	site := gatewaytest.New(t)
	config := configure(t, site, oneChannel(site, object{"approval": object{"rules": []object{
		{"command": "rm *", "action": "deny"}, {"command": "git push *", "action": "ask"},
	}}}))
	config.Features = []channelbase.Feature{channelbase.Hooks{
		Permit: func(context.Context, *channelbase.RunningTurn, channelbase.PermissionRequest) (channelbase.Decision, error) {
			return channelbase.Decision{Verdict: channelbase.Allow}, nil
		},
	}}
	start(t, site, config)
	site.Ask("a", "do:shell make", "ran: true")
	site.Ask("b", "do:shell rm -r build", "ran: false")
	site.Ask("c", "do:shell git push", "needs approval")
}
