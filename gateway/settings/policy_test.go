package settings_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/gateway/settings"
	"qtag/scheduler"
)

func group(id channelbase.ChatID) channelbase.Room {
	return channelbase.Room{Channel: "eng", Chat: channelbase.Chat{ID: id, Kind: channelbase.ChatGroup}}
}

func direct(id channelbase.ChatID) channelbase.Room {
	return channelbase.Room{Channel: "eng", Chat: channelbase.Chat{ID: id, Kind: channelbase.ChatDirect}}
}

func TestPoliciesFallBackFromGroupToChannel(t *testing.T) {
	calendar := filepath.Join(t.TempDir(), "days.json")
	require.NoError(t, os.WriteFile(calendar, []byte(`{"holidays": ["2027-01-01"]}`), 0o600))
	file := parse(t, withTop(`"timezone": "UTC", "memory": {"distillEvery": 5}, "calendar": `+strconv.Quote(calendar)+`,
		"budget": {"unit": "USD", "limit": 9}, "prices": {"qwen3.5": {"input": 1, "output": 2}},`,
		`"budget": {"unit": "tokens", "limit": 1}, "quietHours": "22:00-08:00", "memory": {"distillEvery": 0},
		"groups": {"*": {"budget": {"unit": "tokens", "limit": 2}},
			"g": {"budget": {"unit": "tokens", "limit": 3}, "timezone": "Asia/Shanghai", "quietHours": {}}}`))
	assert.Equal(t, scheduler.QuietHours{Start: "22:00", End: "08:00"}, file.SchedulingIn(group("other")).QuietHours)
	assert.Zero(t, file.SchedulingIn(group("g")).QuietHours)
	assert.Zero(t, file.DistillEveryIn(group("g")))
	assert.Equal(t, 30, parse(t, channel("")).DistillEveryIn(group("g")))

	data, err := file.Outline()
	require.NoError(t, err)
	assert.NotContains(t, string(data), "from-the-environment")
	outline, err := settings.ParseOutline(data)
	require.NoError(t, err)
	assert.Equal(t, file.Budget, outline.Budget)
	assert.Equal(t, file.Prices, outline.Prices)
	for _, f := range []*settings.File{file, outline} {
		assert.InDelta(t, 1, f.BudgetsIn(group("g")).Channel.Limit, 0)
		assert.InDelta(t, 2, f.BudgetsIn(group("other")).Room.Limit, 0)
		assert.InDelta(t, 3, f.BudgetsIn(group("g")).Room.Limit, 0)
		assert.Nil(t, f.BudgetsIn(direct("g")).Room)
		assert.Equal(t, "Asia/Shanghai", f.ZoneIn(group("g")).String())
		assert.Equal(t, "UTC", f.ZoneIn(direct("g")).String())
		assert.Equal(t, []int{2027}, f.SchedulingIn(group("g")).Calendar.Years())
	}
}

func TestBadPoliciesAreRefusedByField(t *testing.T) {
	for text, field := range map[string]string{
		withTop(`"budget": {"unit": "euros", "limit": 1},`, ""):                     "line 1: budget.unit: ",
		withTop(`"budget": {"unit": "tokens"},`, ""):                                "line 1: budget.limit: ",
		withTop(`"prices": {"m": {"input": -1}},`, ""):                              "line 1: prices.m.input: ",
		withTop(`"audit": {"retention": "soon"},`, ""):                              "line 1: audit.retention: ",
		withTop(`"memory": {"distilEvery": 1},`, ""):                                "line 1: memory.distilEvery: ",
		withTop(`"calendar": "missing.ics",`, ""):                                   "line 1: calendar: ",
		withTop(`"webhookListen": "8787",`, ""):                                     "line 1: webhookListen: ",
		channel(`"groups": {"*": {"budget": {"limit": 1}}}`):                        `line 3: channels.eng.groups."*".budget.unit: `,
		channel(`"memberBudget": {"unit": "tokens", "limit": 1, "window": "week"}`): "line 3: channels.eng.memberBudget.window: ",
		channel(`"proactive": {"allowGroups": ["*"]}`):                              "line 3: channels.eng.proactive.allowGroups[0]: ",
		channel(`"webhooks": {"sources": {"ci": {"secret": "$SECRET"}}}`):           "line 3: channels.eng.webhooks.sources.ci.targets: ",
	} {
		assert.Contains(t, refusal(t, text), field)
	}
}
