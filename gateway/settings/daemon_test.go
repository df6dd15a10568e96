package settings_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/gateway/settings"
)

const aDaemon = `"daemon": {"url": "127.0.0.1:4170/", "token": "$T"}`

func parseAgents(top, first, second string) (*settings.File, error) {
	return settings.Parse("s.json", fmt.Appendf(nil, `{"agent": {%s}, "channels": {
		"a": {"type": "dingtalk", "clientId": "a", "clientSecret": "s", %s},
		"b": {"type": "feishu", "clientId": "b", "clientSecret": "s", %s}}}`, top, first, second), []string{"T=daemon-token"})
}

func TestADaemonNeedsOnlyItsAddressAndToken(t *testing.T) {
	file, err := parseAgents(aDaemon, `"approvalMode": "auto-edit"`, "")
	require.NoError(t, err)
	served, where := file.DaemonOf("b")
	assert.EqualValues(t, "agent.daemon", where)
	assert.Equal(t, &settings.Daemon{URL: "http://127.0.0.1:4170", Token: "daemon-token", Tools: settings.DaemonTools{
		Address: "127.0.0.1:4171", Token: "99f5d9951c9ebb5b1eb0b5f155f9980cfee988cfc05a3fe759f26da2346ccd3e", // a change would lock running daemons out
	}}, served)

	mixed, err := parseAgents(`"command": ["qwen"], "env": {"A": "b"}`, `"agent": {`+aDaemon+`}`, `"model": "m"`)
	require.NoError(t, err)
	served, _ = mixed.DaemonOf("b")
	assert.Nil(t, served)
	inForce, held := mixed.HoldingBack(file)
	assert.Equal(t, []settings.Path{"agent", "channels.a.agent"}, held)
	assert.Equal(t, file.Agent, inForce.Agent)
}

func TestWhatADaemonCannotHonourIsRefusedByField(t *testing.T) {
	for field, parts := range map[settings.Path][2]string{
		"agent.command":                         {aDaemon + `, "command": ["qwen"]`},
		"agent.env":                             {aDaemon + `, "env": {"A": "b"}`},
		"agent.daemon.url":                      {`"daemon": {"url": "http://127.0.0.1:1?x", "token": "t"}`},
		"agent.daemon.token":                    {`"daemon": {"url": "http://127.0.0.1:1"}`},
		"agent.daemon.tools.token":              {`"daemon": {"url": "http://127.0.0.1:1", "token": "t", "tools": {"token": "a b"}}`},
		"agent.daemon.tools.address":            {`"daemon": {"url": "localhost:4171", "token": "t"}`},
		"channels.a.agent.daemon.tools.address": {"", `"agent": {"daemon": {"url": "127.0.0.1:1", "token": "t", "tools": {"address": "0.0.0.0:2"}}}`},
		"channels.a.agent.command":              {aDaemon, `"agent": {"command": ["qwen"]}`},
		"channels.a.agent.env":                  {aDaemon, `"agent": {"env": {"A": "b"}}`},
		"channels.a.model":                      {aDaemon, `"model": "m"`},
		"channels.a.excludeTools":               {aDaemon, `"excludeTools": ["x"]`},
		"channels.a.coreTools":                  {aDaemon, `"coreTools": ["x"]`},
		"channels.a.allowMcpServers":            {aDaemon, `"allowMcpServers": []`},
		"channels.a.mcpServers":                 {aDaemon, `"mcpServers": {"x": {"command": "x"}}`},
		"channels.a.approvalMode":               {aDaemon, `"approvalMode": "YOLO"`},
	} {
		_, err := parseAgents(parts[0], parts[1], "")
		var found *settings.Error
		require.ErrorAs(t, err, &found, field)
		require.Len(t, found.Problems, 1, err)
		assert.Equal(t, field, found.Problems[0].Field)
	}
	_, err := parseAgents(aDaemon, "", `"agent": {"daemon": {"url": "127.0.0.1:1", "token": "t"}}`)
	require.ErrorContains(t, err, "channels.b.agent.daemon.tools.address: 127.0.0.1:4171 serves another daemon")
	_, err = parseAgents(aDaemon, "", `"agent": {"daemon": {"url": "127.0.0.1:4170", "token": "t"}}`)
	require.ErrorContains(t, err, "channels.b.agent.daemon: names the same daemon")
}
