package gateway_test

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/gateway"
	"qtag/gateway/admin"
	"qtag/gateway/internal/qwenstate"
	"qtag/gateway/settings"
	"qtag/internal/gatewaytest"
	"qtag/store/storetest"
)

func keptByQwen(t *testing.T, site *gatewaytest.Site, name string, content any) {
	t.Helper()
	data, err := json.Marshal(content)
	require.NoError(t, err)
	site.File(".qwen/channels/"+name, "\ufeff"+string(data))
}

func target(chat string) object {
	return object{"channelName": "eng", "senderId": "alice", "chatId": chat, "isGroup": true}
}

func loop(id, cron, cwd string, to object) object {
	return object{"id": id, "target": to, "cwd": cwd, "cron": cron, "prompt": "Report.", "recurring": true, "enabled": true}
}

func TestImportSaysWhatItLeavesBehind(t *testing.T) {
	site, cwd := gatewaytest.New(t), t.TempDir()
	keptByQwen(t, site, "cron.json", []any{
		loop("good", "0 9 * * *", cwd, target("a")), loop("moved", "0 9 * * *", "/elsewhere", target("a")), loop("odd", "61 9 * * *", cwd, target("a")),
		loop("foreign", "0 9 * * *", cwd, object{"channelName": "telegram", "chatId": "1"}),
		loop("vague", "0 9 * * *", cwd, object{"channelName": "eng", "chatId": "z", "senderId": "bob"}), "not a job",
	})
	keptByQwen(t, site, "daemon/0123/routes.json", object{
		"eng:alice:a": object{"sessionId": "private", "target": target("a"), "cwd": cwd},
		"eng:b":       object{"sessionId": "moved", "target": target("b"), "cwd": "/elsewhere"},
		"eng:c":       object{"sessionId": "lost", "target": target("c"), "cwd": cwd},
	})
	keptByQwen(t, site, "other-0123456789ab/eng-allowlist.json", []string{"bob"})
	keptByQwen(t, site, qwenstate.MemoryFolder("eng", "a", "")+"/CHANNEL.json", object{"version": 1, "entries": []object{
		{"text": "We ship on Fridays."}, {"text": "The secret is " + site.ClientSecret}, {"text": "Bob is on call."},
	}})
	site.File(".qwen/channels/"+qwenstate.MemoryFolder("eng", "b", "")+"/CHANNEL.md", "One.\r\n\r\nTwo.\r\n")
	site.File(".qwen/channels/"+qwenstate.MemoryFolder("eng", "later", "")+"/CHANNEL.md", "Three.")
	site.File(".qwen/channels/sessions.json", `{"cut`)
	config := configure(t, site, oneChannel(site, object{"cwd": cwd}))

	report, err := gateway.Import(site.Context, config, gateway.ImportOptions{EnableJobs: true})
	require.NoError(t, err)
	assert.Equal(t, []gateway.Tally{{New: 2}, {New: 4}, {}, {}}, tallies(report))
	require.Len(t, report.Disabled, 1)
	assert.Contains(t, report.Disabled[0].Caution, "/elsewhere")
	skipped := fmt.Sprint(report.Skipped)
	whys := []string{
		`odd[^}]*61`, `foreign[^}]*"telegram"`, `vague[^}]*whether its chat is a group`, `entry 6[^}]*cannot be read`, `sessions.json[^}]*cannot be read`,
		`eng:alice:a[^}]*would share it`, `eng:b[^}]*only in /elsewhere`, `eng:c[^}]*transcript`, `allowlist.json[^}]*does not admit`,
		`memory of eng/a[^}]*an entry`, `a hash, of no chat`,
	}
	assert.Len(t, report.Skipped, len(whys))
	for _, why := range whys {
		assert.Regexp(t, why, skipped)
	}
	assert.NotContains(t, skipped, site.ClientSecret)

	start(t, site, config)
	site.Ask("later", "hello", "hello")
	report, err = gateway.Import(site.Context, config, gateway.ImportOptions{})
	require.NoError(t, err)
	assert.Equal(t, gateway.Tally{New: 1, Before: 4}, report.Memory, "a room that has spoken is known")
}

func TestWhatWasUndoneHereIsNotImportedAgain(t *testing.T) {
	site, cwd := gatewaytest.New(t), t.TempDir()
	keptByQwen(t, site, "cron.json", []any{loop("good", "0 9 * * *", cwd, target("a"))})
	keptByQwen(t, site, "eng-allowlist.json", []string{"bob"})
	site.File(".qwen/channels/"+qwenstate.MemoryFolder("eng", "a", "")+"/CHANNEL.md", "One.")
	config := configure(t, site, oneChannel(site, object{"cwd": cwd}))
	start(t, site, config)
	report, err := gateway.Import(site.Context, config, gateway.ImportOptions{})
	require.NoError(t, err)
	require.Equal(t, []gateway.Tally{{New: 1}, {New: 1}, {New: 1}, {}}, tallies(report))

	connection, err := gateway.Connect(site.Context, site.State)
	require.NoError(t, err)
	defer connection.Close()
	room := admin.MemoryRef{Place: admin.Place{Room: "a"}}
	_, err = admin.CancelJob.Call(site.Context, connection.Client, admin.JobRef{ID: report.Disabled[0].ID})
	require.NoError(t, err)
	_, err = admin.RevokePairing.Call(site.Context, connection.Client, admin.PairedID{ID: "bob"})
	require.NoError(t, err)
	_, err = admin.WriteMemory.Call(site.Context, connection.Client, admin.MemoryWrite{MemoryRef: room, Mode: "replace", Content: "- Two.\n"})
	require.NoError(t, err)

	report, err = gateway.Import(site.Context, config, gateway.ImportOptions{EnableJobs: true})
	require.NoError(t, err)
	assert.Equal(t, []gateway.Tally{{Before: 1}, {Before: 1}, {Before: 1}, {}}, tallies(report))
	jobs, _ := admin.ListJobs.Call(site.Context, connection.Client, admin.JobFilter{})
	pairings, _ := admin.ListPairings.Call(site.Context, connection.Client, admin.ChannelFilter{})
	remembered, _ := admin.ReadMemory.Call(site.Context, connection.Client, room)
	assert.Empty(t, jobs)
	assert.Empty(t, pairings)
	assert.Equal(t, "- Two.\n", remembered.Content)
}

func TestImportDoctorAndBackupOnPostgreSQL(t *testing.T) {
	site, cwd := gatewaytest.New(t), t.TempDir()
	keptByQwen(t, site, "cron.json", []any{loop("good", "0 9 * * *", cwd, target("a"))})
	keptByQwen(t, site, "eng-allowlist.json", []string{"bob"})
	keptByQwen(t, site, "sessions.json", object{"eng:a": object{"sessionId": "s1", "target": target("a"), "cwd": cwd}})
	site.File(".qwen/channels/"+qwenstate.MemoryFolder("eng", "a", "")+"/CHANNEL.md", "One.")
	site.File(".qwen/projects/work/chats/s1.jsonl", "{}")
	url := storetest.PostgresURL(t)
	t.Setenv(settings.DatabaseVariable, url)
	config := configure(t, site, onPostgres(oneChannel(site, object{"cwd": cwd}), url))
	checks, err := gateway.Diagnose(site.Context, config, gateway.DiagnoseOptions{})
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprint(checks), gateway.Failed)

	report, err := gateway.Import(site.Context, config, gateway.ImportOptions{EnableJobs: true})
	require.NoError(t, err)
	assert.Equal(t, []gateway.Tally{{New: 1}, {New: 1}, {New: 1}, {New: 1}}, tallies(report))
	client := operate(t, site)
	exported, err := admin.Export.Call(site.Context, client, admin.None{})
	require.NoError(t, err)
	assert.EqualValues(t, "a", exported.Sessions["eng:a"].Target.ChatID)

	body, err := admin.Backup.Open(site.Context, client, admin.None{})
	require.NoError(t, err)
	defer body.Close()
	backup, err := io.ReadAll(body)
	require.NoError(t, err)
	restored := t.TempDir()
	_, err = gateway.Restore(site.Context, site.File("backup.zip", string(backup)), restored, func(int, int) {})
	require.NoError(t, err)
	assert.FileExists(t, filepath.Join(restored, "transcripts/projects/work/chats/s1.jsonl"))
	connection, err := gateway.Connect(site.Context, restored)
	require.NoError(t, err)
	defer connection.Close()
	remembered, err := admin.ReadMemory.Call(site.Context, connection.Client, admin.MemoryRef{Place: admin.Place{Room: "a"}})
	require.NoError(t, err)
	assert.Contains(t, remembered.Content, "One.")
}

func FuzzReadingQwenCodesState(f *testing.F) {
	f.Add(`[{"id":"a","target":{"chatId":"c"}}]`)
	f.Add(`{"eng:a":{"sessionId":1},"version":1,"entries":[{"text":"x"}],"key":"[\"eng\",\"a\",null]"}`)
	home, folder := f.TempDir(), qwenstate.MemoryFolder("eng", "a", "")
	require.NoError(f, os.MkdirAll(filepath.Join(home, "channels", folder), 0o700))
	f.Fuzz(func(t *testing.T, content string) {
		for _, name := range []string{"cron.json", "sessions.json", "eng-groups.json", "eng-group-history.jsonl", folder + "/CHANNEL.json"} {
			require.NoError(t, os.WriteFile(filepath.Join(home, "channels", name), []byte(content), 0o600))
		}
		state, err := qwenstate.Read(home)
		require.NoError(t, err, "a damaged file stops nothing")
		state.Memory(folder)
		assert.Len(t, state.Pairings(), 1)
		for _, seen := range state.Sightings() {
			assert.NotEmpty(t, seen.Chat)
		}
	})
}
