package main

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/acp"
	"qtag/acp/acptest"
	"qtag/channelbase"
	"qtag/dingtalk"
	"qtag/dingtalk/dingtalktest"
)

const ops = "cid-ops"

// team is the bot at work on a fake DingTalk, with a scripted agent.
type team struct {
	t        *testing.T
	ctx      context.Context
	platform *dingtalktest.Platform
	bot      *bot
	deployed chan release
	read     int
}

// script deploys what a message ends with, and otherwise repeats its prompt.
func script(turn *acptest.Turn) {
	_, wanted, ok := strings.Cut(turn.Prompt, "deploy ")
	if !ok {
		turn.Say("Prompt: ", turn.Prompt)
		return
	}
	service, version, _ := strings.Cut(wanted, " ")
	result, err := turn.CallMCP(channelbase.ToolServer, "deploy", map[string]any{"service": service, "version": version})
	if err != nil {
		result = "Not deployed: " + err.Error()
	}
	turn.Say(result)
}

func startTeam(t *testing.T, health error) *team {
	platform, err := dingtalktest.Start(dingtalktest.Config{})
	require.NoError(t, err)
	t.Cleanup(platform.Close)
	platform.AddGroup(ops)
	deployed := make(chan release, 10)
	b := &bot{
		app: dingtalk.Config{
			ClientID: platform.ClientID, ClientSecret: platform.ClientSecret,
			APIHost: platform.APIHost, OAPIHost: platform.OAPIHost, HTTPClient: platform.HTTPClient,
		},
		agent:    acp.Config{Serve: (&acptest.Agent{Script: script}).Serve},
		stateDir: t.TempDir(), group: ops, onCall: "alice",
		deploy: func(_ context.Context, r release) error { deployed <- r; return nil },
		check:  func(context.Context) error { return health },
	}

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	stopped := make(chan error)
	go func() { stopped <- b.run(ctx) }()
	t.Cleanup(func() {
		cancel()
		assert.NoError(t, <-stopped)
	})
	require.NoError(t, platform.WaitConnected(ctx, 1))
	return &team{t: t, ctx: ctx, platform: platform, bot: b, deployed: deployed}
}

// say speaks in the group, and returns the next thing that is posted there.
func (tm *team) say(member, text string) string {
	tm.t.Helper()
	_, err := tm.platform.Say(dingtalktest.Message{Group: ops, Sender: member, Text: text})
	require.NoError(tm.t, err)
	return tm.next()
}

func (tm *team) next() string {
	tm.t.Helper()
	tm.read++
	post, err := tm.platform.WaitPost(tm.ctx, ops, tm.read)
	require.NoError(tm.t, err)
	return post.Text
}

func TestAnInternCannotApproveADeploy(t *testing.T) {
	team := startTeam(t, nil)
	assert.Contains(t, team.say("intern", "deploy api v2"), "needs approval")
	assert.Contains(t, team.say("intern", "/approve"), "Only the listed approvers")
	assert.Empty(t, team.deployed)

	assert.Contains(t, team.say("alice", "/approve")+team.next(), "Deployed api v2.")
	assert.Equal(t, release{"api", "v2"}, <-team.deployed)
	assert.Equal(t, "Last deployed: `api v2`", team.say("intern", "/status"))
}

func TestADeniedDeployDoesNotRun(t *testing.T) {
	team := startTeam(t, nil)
	team.say("intern", "deploy api v2")
	assert.Contains(t, team.say("alice", "/deny")+team.next(), "Not deployed")
	assert.Empty(t, team.deployed)
}

func TestAnApprovedDeployStillChecksItsInput(t *testing.T) {
	team := startTeam(t, nil)
	team.say("alice", "deploy api --force")
	assert.Contains(t, team.say("alice", "/approve")+team.next(), "one plain word")
	assert.Empty(t, team.deployed)
}

func TestTheBotKeepsItsCommandsAndItsSocket(t *testing.T) {
	team := startTeam(t, nil)
	assert.Equal(t, "On call: `alice`", team.say("bob", " /OnCall"))
	assert.Contains(t, team.say("bob", "/help"), "/approve")
	assert.Regexp(t, `(?s)on call.*alice.*\[bob\] \(id: bob\) why is it slow\?`, team.say("bob", "why is it slow?"))

	for _, said := range dingtalktest.Seen[dingtalktest.Said](team.platform) {
		ack, err := team.platform.WaitAck(team.ctx, said.Frame)
		require.NoError(t, err)
		assert.Equal(t, 200, ack.Code)
	}
	assert.Len(t, dingtalktest.Seen[dingtalktest.Connected](team.platform), 1)
}

func TestAnotherGroupGetsNothing(t *testing.T) {
	team := startTeam(t, nil)
	for _, text := range []string{"/oncall", "deploy api v2"} {
		_, err := team.platform.Say(dingtalktest.Message{Group: "cid-other", Text: text})
		require.NoError(t, err)
	}
	team.say("bob", "hello")
	assert.Len(t, dingtalktest.Seen[dingtalktest.Post](team.platform), 1)
}

func TestAnOutageReachesASilentGroup(t *testing.T) {
	team := startTeam(t, errors.New("db: disk full"))
	post, err := team.platform.WaitPost(team.ctx, ops, 1)
	require.NoError(t, err)
	assert.True(t, post.Cold)
	assert.Regexp(t, `(?s)health check is failing.*untrusted.*db: disk full`, post.Text)
}

func TestOneOutageIsOneAlert(t *testing.T) {
	team := startTeam(t, nil)
	since := time.Now()
	for range 3 {
		require.NoError(t, team.bot.alert(team.ctx, since, errors.New("db: disk full")))
	}
	assert.Contains(t, team.next(), "disk full")
	assert.Contains(t, team.say("bob", "thanks"), "thanks")
}
