package gateway_test

import (
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/acp/acptest"
	"qtag/acp/daemon/daemontest"
	"qtag/gateway"
	"qtag/gateway/settings"
	"qtag/internal/gatewaytest"
	"qtag/internal/qwentest"
)

func TestADaemonOutlastsAReloadAndChangesOnlyAtARestart(t *testing.T) {
	site, server := gatewaytest.New(t), httptest.NewUnstartedServer(nil)
	file := oneChannel(site, nil)
	agent := object{"daemon": object{"url": server.Listener.Addr().String(), "token": "daemon-token", "tools": object{"address": qwentest.FreeAddress(t)}}}
	file["agent"] = agent
	config := configure(t, site, file)
	lockdown, err := gateway.Daemons(config.Settings, site.State)[0].Settings()
	require.NoError(t, err)
	fake := daemontest.New(daemontest.Config{Token: "daemon-token", Workspace: t.TempDir(), Settings: lockdown, Agent: &acptest.Agent{
		Script: func(turn *acptest.Turn) {
			_, err := turn.CallMCP("qtag", "remember", object{"fact": "We ship on Fridays."})
			assert.NoError(t, err)
			turn.Say(turn.Prompt)
		},
	}})
	server.Config.Handler = fake
	server.Start()
	t.Cleanup(func() {
		fake.Close()
		server.Close()
	})
	g, _ := start(t, site, config)
	site.Ask("a", "first", "Remembered")

	r := &reloadable{Site: site, t: t, gateway: g, agent: agent}
	report := r.reload(object{"instructions": "Be brief."})
	assert.Empty(t, report.NeedRestart)
	assert.Empty(t, report.NewAgent)
	r.agent = object{"command": []string{"no-such-agent"}}
	assert.Equal(t, []settings.Path{"agent"}, r.reload(object{"instructions": "Be brief."}).NeedRestart)
	site.Ask("b", "second", "Remembered")
	site.Hear("b", "Be brief.")

	fake.Restart([]byte(`{}`))
	checks, err := gateway.Diagnose(site.Context, config, gateway.DiagnoseOptions{})
	require.NoError(t, err)
	last := checks[len(checks)-1]
	assert.Equal(t, gateway.Failed, last.Verdict)
	assert.Contains(t, last.Detail, gateway.Daemons(config.Settings, site.State)[0].SettingsFile)
	assert.Contains(t, last.Remedy, "qtag init --daemon")
}
