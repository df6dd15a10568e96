package main

import (
	"context"
	"flag"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/acp"
	"qtag/acp/acptest"
	"qtag/dingtalk"
	"qtag/dingtalk/dingtalktest"
)

func TestHalfTheCredentialsIsAnError(t *testing.T) {
	for _, pair := range [][2]string{{"id", ""}, {"", "secret"}, {" ", "secret"}} {
		t.Setenv("DINGTALK_CLIENT_ID", pair[0])
		t.Setenv("DINGTALK_CLIENT_SECRET", pair[1])
		assert.ErrorContains(t, run(t.Context()), "set both")
	}
}

func TestTheSandboxRefusesFlagsThatItWouldIgnore(t *testing.T) {
	_, stderr, err := pipe(command(t, "-groups", "cid-ops"), "")
	assert.Error(t, err)
	assert.Contains(t, stderr, "need DINGTALK_CLIENT_ID")
}

func TestOnDingTalkOnlyListedGroupsAreAnsweredAndAStopLetsATurnFinish(t *testing.T) {
	for name, value := range map[string]string{"groups": "cid-dev， cid-ops", "state": t.TempDir()} {
		require.NoError(t, flag.Set(name, value))
		t.Cleanup(func() { assert.NoError(t, flag.Set(name, "")) })
	}
	platform, err := dingtalktest.Start(dingtalktest.Config{})
	require.NoError(t, err)
	defer platform.Close()
	app := dingtalk.Config{
		ClientID: platform.ClientID, ClientSecret: platform.ClientSecret,
		APIHost: platform.APIHost, OAPIHost: platform.OAPIHost, HTTPClient: platform.HTTPClient,
	}
	limit, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	ctx, stop := context.WithCancel(limit)
	defer stop()
	agent := &acptest.Agent{Script: func(turn *acptest.Turn) {
		stop()
		_, _ = dingtalktest.Wait[dingtalktest.Disconnected](limit, platform, nil)
		turn.Say(turn.Prompt)
	}}
	stopped := make(chan error, 1)
	go func() { stopped <- join(ctx, app, acp.Config{Serve: agent.Serve}) }()
	require.NoError(t, platform.WaitConnected(limit, 1))

	for _, group := range []string{"cid-unlisted", "", "cid-ops"} {
		said, err := platform.Say(dingtalktest.Message{Group: group, Nick: "Alice", Text: "hello"})
		require.NoError(t, err)
		_, err = platform.WaitAck(limit, said.Frame)
		require.NoError(t, err)
	}
	require.NoError(t, <-stopped)
	posts := dingtalktest.Seen[dingtalktest.Post](platform)
	require.Len(t, posts, 1)
	assert.Equal(t, "cid-ops", posts[0].Chat)
	assert.Contains(t, posts[0].Text, "[Alice] (id: alice) hello")
}

func TestTheExamplesCanBeCopied(t *testing.T) {
	direct, err := exec.Command("go", "list", "-f", "{{.Imports}}", "../...").Output()
	require.NoError(t, err)
	assert.NotRegexp(t, "internal|qtag/gateway", string(direct))
	linked, err := exec.Command("go", "list", "-deps", "../...").Output()
	require.NoError(t, err)
	assert.NotContains(t, strings.Fields(string(linked)), "testing")
}
