package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/gateway/admin"
	"qtag/governor"
	"qtag/scheduler"
)

func TestPauseOutlastsARestart(t *testing.T) {
	o := newOperator(t, nil).start()
	o.Ask("a", "hello", "hello")
	o.stop()
	assert.Regexp(t, `eng +a .* incident`, o.qtag("pause", "eng", "a", "--note", "incident"))
	assert.Contains(t, o.refused("pause", "eng", "typo"), "no room is known")
	assert.Contains(t, o.refused("pause", "ops"), "no channel is called")
	assert.Contains(t, o.refused("resume", ""), "an argument is empty")

	o.start()
	o.Ask("a", "anyone?", "paused")
	o.Ask("b", "others go on", "others go on")
	assert.Regexp(t, `(?s)paused a. incident.*declined`, o.qtag("why", "a"))
	assert.Regexp(t, `(?s)^Nothing changed.*incident`, o.qtag("resume"))
	assert.Equal(t, "Nothing is paused.\n", o.qtag("resume", "eng", "a"))
	o.Ask("a", "back again", "back again")
	o.qtag("pause")
	assert.Contains(t, o.qtag("status"), "everything")
}

func TestBudget(t *testing.T) {
	o := newOperator(t, object{"groups": object{"*": object{"budget": object{"unit": "tokens", "limit": 500, "windowMs": 1e10}}}}).start()
	o.Tell(message{Group: "a", Title: "=SUM(1)", Text: "hello"})
	o.Hear("a", "hello")
	o.bothWays(func() {
		assert.Regexp(t, `room +eng +a +600 +0 +500 +tokens +120% \(spent\)`, o.qtag("budget"))
		assert.Contains(t, o.qtag("why", "a"), "The room budget is spent until")
		assert.Regexp(t, `eng +a +alice \(alice\) +600`, o.qtag("budget", "spend", "--room", "a"))
		assert.Contains(t, o.qtag("budget", "--csv"), "'=SUM(1)")
		assert.Equal(t, int64(600), decoded[[]governor.SpendRow](o, "budget", "spend", "--by", "day")[0].Reported.Tokens)
		assert.Contains(t, o.refused("budget", "--csv", "--from", "yesterday"), "yesterday")
		assert.Contains(t, o.refused("budget", "top-up", "5", "--channel", "eng"), "no such budget")
	})
	assert.Regexp(t, `600 +0 +5500`, o.qtag("budget", "top-up", "5000", "--room", "a"))
	o.start().Ask("a", "once more", "once more")
}

func TestAudit(t *testing.T) {
	o := newOperator(t, nil).start()
	o.Ask("a", "hello", "hello")
	o.Tell(message{Group: "b", Sender: "bob", Text: "hello"})
	o.Hear("b", "hello")
	head := decoded[governor.AuditProof](o, "audit", "verify").Head
	o.bothWays(func() {
		rows := decoded[governor.AuditPage](o, "audit", "--kind", "task.requested", "--member", "bob", "--since", "1h").Rows
		require.Len(t, rows, 1)
		var exported governor.AuditRow
		require.NoError(t, json.Unmarshal([]byte(o.qtag("audit", "export", "--room", "b", "--kind", "task.requested")), &exported))
		assert.Equal(t, rows[0].Hash, exported.Hash)
		assert.Contains(t, o.qtag("audit", "--turn", rows[0].Turn.String()), "bob (bob)")
		assert.Equal(t, "No row matches.\n", o.qtag("audit", "--until", "2020-01-01"))
		assert.Contains(t, o.qtag("audit", "verify", head), "The trail is whole")
		assert.Contains(t, o.refused("audit", "verify", strings.Repeat("0a", len(head)/2)), "altered")
		assert.Contains(t, o.refused("audit", "export", "--room", "typo"), "no room is known")
		assert.Contains(t, o.refused("audit", "--since", "01/02/2027"), "write 2027-01-02")
	})
}

func TestAJobAddedWhileStoppedRunsAfterTheStart(t *testing.T) {
	o := newOperator(t, object{"groups": object{"cold": object{"timezone": "Asia/Shanghai"}}}).start()
	o.AddGroup("cold")
	o.stop()
	job := decoded[scheduler.Job](o, "schedule", "add", "eng", "cold", "0 9 29 2 *", "post the list", "--label", "list")
	id := string(job.ID)
	assert.Regexp(t, id+` +eng +cold +0 9 29 2 \* +Asia/Shanghai +\d+-02-29 09:00:00`, o.qtag("schedule"))
	assert.Contains(t, o.refused("schedule", "add", "eng", "cold", "0 9 30 2 *", "never"), "30")
	o.qtag("schedule", "run", id[:5])

	o.start()
	o.Hear("cold", "post the list")
	o.qtag("schedule", "disable", id)
	assert.Regexp(t, `next +disabled`, o.qtag("schedule", "show", id))
	o.qtag("schedule", "enable", id)
	o.qtag("schedule", "cancel", id)
	assert.Equal(t, "There are no jobs.\n", o.qtag("schedule", "list", "eng"))
	assert.Regexp(t, `(?s)job.cancelled .* \(local:.*job.added`, o.qtag("audit", "--kind", "job"))
}

func TestMemory(t *testing.T) {
	o := newOperator(t, nil).start()
	o.Ask("a", "/remember we ship on Fridays", "emember")
	o.bothWays(func() {
		assert.Contains(t, o.qtag("memory", "eng", "a"), "we ship on Fridays")
		assert.Equal(t, "Nothing changed.\n", o.qtag("memory", "eng", "a", "--append", "we ship on Fridays"))
		assert.Contains(t, o.refused("memory", "eng", "../a"), "no room is known")
	})
	assert.Contains(t, o.refused("memory", "eng", "a", "--replace", o.File("gbk.md", "\xc4\xe3")), "not UTF-8")
	read := decoded[admin.RoomMemory](o, "memory", "eng", "a")
	o.qtag("memory", "eng", "a", "--append", "Bob is on call")
	assert.Contains(t, o.refused("memory", "eng", "a", "--replace", o.File("edited.md", "- edited"), "--revision", read.Revision), "changed")
	o.qtag("memory", "eng", "a", "--replace", o.File("new.md", "\ufeff- we ship on Mondays\r\n"))
	assert.Equal(t, decoded[admin.RoomMemory](o, "memory", "eng", "a").Content, o.qtag("memory", "eng", "a"))
	assert.NotContains(t, o.start().Ask("a", "when?", "we ship on Mondays"), "Fridays")
}
