package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/dingtalk/dingtalktest"
	"qtag/gateway"
	"qtag/gateway/admin"
	"qtag/gateway/settings"
	"qtag/scheduler"
)

func (o *operator) edit(keys object) { o.Write(object{"channels": object{"eng": o.Channel(keys)}}) }

func TestReloadByCommandAndBySignal(t *testing.T) {
	o := newOperator(t, nil).start()
	assert.Contains(t, o.qtag("reload"), "No setting has changed.")
	o.edit(object{"instructions": "Be brief.", "commandPrefix": "q-"})
	assert.Regexp(t, `(?s)Changed channels.eng.instructions.*until a restart: channels.eng.commandPrefix`, o.qtag("reload"))
	o.edit(object{"groupPolicy": "closed", "dmPolicy": "shut"})
	assert.Regexp(t, `(?s)old settings stay.*line \d+: channels.eng.dmPolicy.*channels.eng.groupPolicy`, o.refused("reload"))
	o.Ask("a", "hello", "Be brief.")

	if runtime.GOOS != "windows" {
		o.edit(object{"atSender": true})
		self, err := os.FindProcess(os.Getpid())
		require.NoError(t, err)
		require.NoError(t, self.Signal(syscall.SIGHUP))
		require.NoError(t, o.WaitConnected(o.Context, 2))
	}
	o.stop()
	assert.Contains(t, o.refused("reload"), "no gateway is running")
}

func TestInitWritesTheTagProfileOnce(t *testing.T) {
	o := newOperator(t, nil)
	written := decoded[[]string](o, "init", "--type", "Feishu", "--name", `我们的 "bot"`)
	file, err := settings.Load(written[0], []string{"FEISHU_CLIENT_ID=id", "FEISHU_CLIENT_SECRET=secret"})
	require.NoError(t, err)
	assert.Empty(t, file.Warnings())
	c := file.Channels[`我们的 "bot"`]
	assert.Equal(t, "feishu thread open allowlist followup", fmt.Sprint(c.Type, " ", c.SessionScope, " ", c.SenderPolicy, " ", c.GroupPolicy, " ", c.Groups["*"].DispatchMode))
	schema, err := os.ReadFile(written[1])
	require.NoError(t, err)
	assert.Equal(t, o.qtag("schema"), string(schema))

	require.NoError(t, os.WriteFile(written[0], []byte("mine"), 0o600))
	assert.Contains(t, o.refused("init"), "exists already")
	kept, _ := os.ReadFile(written[0])
	assert.Equal(t, "mine", string(kept))
	assert.Contains(t, o.refused("init", "--type", "slack"), "dingtalk or feishu")
	assert.Contains(t, o.refused("init", "--name", "../x"), "cannot name a channel")
}

func TestDoctorTriesEverythingAndOpensNoSocket(t *testing.T) {
	o := newOperator(t, nil)
	assert.Contains(t, o.qtag("doctor", "--config", o.config), "there is none in")
	assert.NoDirExists(t, o.State)
	o.start().Tell(message{Group: "a", Title: "Release crew", Text: "/help"})
	o.qtag("pause", "eng")

	var found []string
	for _, check := range decoded[[]gateway.Check](o, "doctor", "--config", o.config, "--prompt", "--send", "Release crew") {
		found = append(found, fmt.Sprint(check.Verdict, " ", check.Subject))
	}
	assert.Equal(t, []string{"ok settings", "ok state", "warning pause", "ok credentials eng", "ok agent eng", "ok send"}, found)
	_, err := dingtalktest.Wait(o.Context, o.Platform, func(p dingtalktest.Post) bool { return p.Cold && p.Chat == "a" })
	require.NoError(t, err)
	assert.Len(t, dingtalktest.Seen[dingtalktest.Connected](o.Platform), 1)
}

func TestDoctorSaysHowToMendWhatFails(t *testing.T) {
	o := newOperator(t, nil)
	examine := func(args ...string) string {
		stdout, _, status := o.try(append([]string{"doctor"}, args...)...)
		assert.Equal(t, 1, status)
		return stdout
	}
	assert.Contains(t, examine(), "qtag init")
	assert.Regexp(t, `(?s)failed +send.*the bot is in that chat`, examine("--config", o.config, "--send", "nowhere"))
	o.edit(object{"clientSecret": "not-the-right-one", "agent": object{"command": []string{"no-such-agent"}}, "groupPolicy": "disabled"})
	said := examine("--config", o.config)
	assert.Regexp(t, `(?s)admits nobody.*failed +credentials eng.*Set clientId.*failed +agent eng.*no-such-agent.*npm install`, said)
	assert.NotContains(t, said, "not-the-right-one")
	o.edit(object{"cwd": o.Home})
	assert.Regexp(t, `failed +settings.*channels.eng.cwd`, examine("--config", o.config))
}

func TestABackupTakenUnderLoadIsRestored(t *testing.T) {
	o := newOperator(t, nil).start()
	session := o.Ask("a", "do:session", "session:")
	o.qtag("memory", "eng", "a", "--append", "We ship on Fridays.")
	job := decoded[scheduler.Job](o, "schedule", "add", "eng", "a", "0 9 * * *", "Report.")
	workspace := filepath.Join("rooms", "eng", channelbase.Room{Chat: channelbase.Chat{ID: "a"}}.Slug(), "workspace")
	o.File(filepath.Join("state", workspace, "笔记/plan.txt"), "ship it")
	outside := o.File("elsewhere/private.txt", "not the room's")
	linked := os.Symlink(filepath.Dir(outside), filepath.Join(o.State, workspace, "link")) == nil

	var load sync.WaitGroup
	load.Go(func() {
		for i := range 40 {
			_, err := o.Say(message{Group: fmt.Sprint("busy", i%4), Text: "hello"})
			assert.NoError(t, err)
		}
	})
	file := filepath.Join(o.Home, "running.zip")
	assert.True(t, decoded[savedBackup](o, "backup", file).Database)
	load.Wait()
	o.stop()
	o.qtag("backup", filepath.Join(o.Home, "stopped.zip"))
	assert.Contains(t, o.refused("backup", file), "exists already")
	assert.Contains(t, o.refused("backup", filepath.Join(o.State, "rooms", "x.zip")), "outside the state")
	assert.Contains(t, o.refused("restore", file), "move the folder away")

	require.NoError(t, os.RemoveAll(o.State))
	whole, err := os.ReadFile(file)
	require.NoError(t, err)
	whole[100] ^= 0xff
	assert.Contains(t, o.refused("restore", o.File("damaged.zip", string(whole))), "nothing was restored")
	assert.Contains(t, o.refused("restore", o.File("cut.zip", string(whole[:200]))), "not a whole backup")
	o.qtag("restore", file)

	o.qtag("audit", "verify")
	assert.Contains(t, o.qtag("memory", "eng", "a"), "We ship on Fridays.")
	assert.Contains(t, o.qtag("schedule", "list"), job.ID)
	plan, _ := os.ReadFile(filepath.Join(o.State, workspace, "笔记/plan.txt"))
	assert.Equal(t, "ship it", string(plan))
	if target, _ := os.Readlink(filepath.Join(o.State, workspace, "link")); linked {
		assert.Equal(t, filepath.Dir(outside), target, "a link is not followed")
	}
	o.start().Tell(message{Group: "a", Text: "do:session"})
	again, err := o.WaitPost(o.Context, "a", 2)
	require.NoError(t, err)
	assert.Equal(t, session, again.Text)
}

func TestAnExportHasTheRFCsShapesAndImportsAgain(t *testing.T) {
	o := newOperator(t, object{"cwd": t.TempDir()}).start()
	o.Tell(message{Group: "cid:A", Title: "Release crew", Text: "do:session"})
	session := regexp.MustCompile(`\((.*)\)`).FindStringSubmatch(o.Hear("cid:A", "session:"))[1]
	job := decoded[scheduler.Job](o, "schedule", "add", "eng", "cid:A", "0 9 * * 1-5", "Report.", "--tz", "Asia/Shanghai")
	dir := filepath.Join(o.Home, "old", "channels")
	o.bothWays(func() {
		assert.Len(t, decoded[[]string](o, "export", dir, "--force"), 3)
		assert.Len(t, decoded[admin.Exported](o, "export").Jobs, 1)
	})
	assert.Contains(t, o.refused("export", dir), "--force")
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return string(data)
	}
	cwd, _ := json.Marshal(job.Cwd)
	assert.JSONEq(t, fmt.Sprintf(`[{"id": %q, "channelName": "eng", "target": {"channelName": "eng", "senderId": "__cron__", "chatId": "cid:A", "isGroup": true},
		"cwd": %s, "cron": "0 9 * * 1-5", "prompt": "Report.", "label": "Report.", "recurring": true, "enabled": true, "createdBy": "__cron__",
		"createdAt": %d, "lastFiredAt": null, "consecutiveFailures": 0, "timezone": "Asia/Shanghai"}]`, job.ID, cwd, job.CreatedAt.UnixMilli()), read("cron.json"))
	assert.JSONEq(t, fmt.Sprintf(`{"eng:cid:A": {"sessionId": %q, "cwd": %s,
		"target": {"channelName": "eng", "senderId": "alice", "chatId": "cid:A", "isGroup": true}}}`, session, cwd), read("sessions.json"))
	assert.Regexp(t, `"openConversationId": "cid:A",\s+"title": "Release crew"`, read("dingtalk-groups.json"))

	o.State += "2"
	assert.Regexp(t, `(?s)jobs +1 +0.*0 9 \* \* 1-5.*--enable-jobs`, o.qtag("import", "--config", o.config, "--from", filepath.Dir(dir)))
	assert.Equal(t, "Asia/Shanghai", decoded[[]scheduler.Job](o, "schedule", "list")[0].Zone)
	assert.Contains(t, o.refused("import", "--config", o.config), "not the home of a Qwen Code")
}

func TestCompletionKnowsChannelsRoomsAndJobs(t *testing.T) {
	o := newOperator(t, nil)
	offered := func(words ...string) string {
		var out strings.Builder
		require.Zero(t, execute(o.Context, append([]string{"__complete", "--state", o.State}, words...), nil, &out, t.Output()))
		return out.String()
	}
	assert.Equal(t, ":4\n", offered("rooms", ""), "with no state")
	o.start().Tell(message{Group: "cidA", Title: "Release\ncrew", Text: "do:shell make deploy"})
	vote := regexp.MustCompile(`A\d+`).FindString(o.Hear("cidA", "make deploy"))
	assert.Contains(t, offered("approve", ""), vote+"\t")
	job := decoded[scheduler.Job](o, "schedule", "add", "eng", "cidA", "0 9 * * *", "Report.")
	o.bothWays(func() {
		assert.Equal(t, "eng\tchannel\n:4\n", offered("pause", ""))
		assert.Regexp(t, `^cidA\tRelease.*crew\n:4\n$`, offered("memory", "eng", "c"))
		assert.Regexp(t, `^eng\t.*\ncidA\t`, offered("why", ""))
		assert.Contains(t, offered("audit", "--room", ""), "cidA")
		assert.Contains(t, offered("budget", "top-up", "5", "--channel", ""), "eng")
		assert.Equal(t, string(job.ID)+"\tReport.\n:4\n", offered("schedule", "disable", ""))
	})
}

func TestProgressShowsOnlyForLongWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		showProgress(&out, "Quick").stop()
		assert.Empty(t, out.String())

		working := showProgress(&out, "Reading")
		working.counting("Importing")(2, 9)
		time.Sleep(1100 * time.Millisecond)
		working.stop()
		assert.Equal(t, "\r\x1b[KImporting 3 of 9 (1s)\r\x1b[K", out.String())
	})
}
