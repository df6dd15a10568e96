package scheduler_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/scheduler"
)

func withAdmin(w *world) { w.rules.Defaults.Admins = []channelbase.UserID{"carol"} }

func TestTheConfirmationGivesTheNextTimesInTheJobsZone(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		reply := w.ask("alice", `/schedule "0 9 * * 1-5" tz=Asia/Shanghai label="PR list" allow="gh pr list *" post the open PRs`)
		assert.Equal(t, "Scheduled `"+string(w.all()[0].ID)+"` “PR list”: `0 9 * * 1-5` (Asia/Shanghai).\n\n"+
			"Next:\n- Tue 5 Jan 2027 09:00\n- Wed 6 Jan 2027 09:00\n- Thu 7 Jan 2027 09:00\n\n"+
			"It may run these commands with no approval:\n- `gh pr list *`", reply)
	})
}

func TestAChineseRoomIsAnsweredInChinese(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		assert.Contains(t, w.ask("alice", `/定时 “０ ９ ＊ ＊ １－５” 时区＝北京时间 列出未合并的 PR`), "2027年1月5日（周二）09:00")
		assert.Contains(t, w.ask("alice", "/定时 列表。"), "列出未合并的 PR")
		assert.Contains(t, w.ask("alice", "/定时任务 取消 "+string(w.all()[0].ID)), "已取消")
	}, func(w *world) { w.rules.Defaults.Language = channelbase.LanguageAuto })
}

func TestEveryWayOfTypingAJobGivesTheSameJob(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		const prompt = "post the  “open” PRs\nby ＡＧＥ"
		for start, next := range map[string]string{
			`/schedule "0 9 * * 1-5"`:      "2027-01-04T09:00:00Z",
			`/schedule 0 9 * * 1-5`:        "2027-01-04T09:00:00Z",
			"/schedule `0 9 * * mon-fri`":  "2027-01-04T09:00:00Z",
			`/Schedule ADD ”0  9 * * 1–5“`: "2027-01-04T09:00:00Z",
			`／ｓｃｈｅｄｕｌｅ　＂０　９　＊　＊　１～５＂，`:                        "2027-01-04T09:00:00Z",
			`/loop add '0 9 \* \* 1,2, 3'`:                    "2027-01-04T09:00:00Z",
			`/定时 添加 「0 9 * * 1、2」`:                            "2027-01-04T09:00:00Z",
			`/schedule @daily`:                                "2027-01-05T00:00:00Z",
			`/schedule tz=utc+8 "0 9 * * *"`:                  "2027-01-05T01:00:00Z",
			`/schedule 0 9 * * * TZ = "america/new york"`:     "2027-01-04T14:00:00Z",
			`/schedule "@in 30m"`:                             "2027-01-04T08:30:00Z",
			`/schedule @in 1 hour 30 minutes`:                 "2027-01-04T09:30:00Z",
			`/schedule ＠in ２天后`:                               "2027-01-06T08:00:00Z",
			`/schedule "@once:1799139600000"`:                 "2027-01-05T09:00:00Z",
			`/schedule @once 2027-03-01 09:00`:                "2027-03-01T09:00:00Z",
			`/schedule @once 2027/3/1 9:00 PM`:                "2027-03-01T21:00:00Z",
			`/schedule @once 2027-03-01T09:00:00+08:00`:       "2027-03-01T01:00:00Z",
			`/schedule “@once 2027年3月1日 9点30分” 时区=Asia/Tokyo`: "2027-03-01T00:30:00Z",
		} {
			require.Regexp(t, confirmation, w.ask("alice", start+" "+prompt), start)
			jobs := w.all()
			assert.Equal(t, prompt, jobs[len(jobs)-1].Prompt, start)
			assert.WithinDuration(t, moment(next), jobs[len(jobs)-1].NextAt, 0, start)
		}
	})
}

func TestABadJobIsRefusedWithTheCauseAndAnExample(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for args, cause := range map[string]string{
			`"0 0 9 * * 1-5" report`:               "does not have five fields",
			`0 0 9 * * MON report`:                 "Put the time in quotes",
			`0 9 * * 1-5 3 things to do`:           "Put the time in quotes",
			`"0 9 * * 1-5 report`:                  "Put the time in quotes",
			`every day at nine report`:             "Put the time in quotes",
			`"tomorrow" report`:                    "is not a time",
			`"0,60 9 * * *" report`:                "`0,60` is not a minute",
			`"0 24 * * *" report`:                  "`24` is not an hour",
			`"0 9 30 2 *" report`:                  "never comes",
			`"@once 2027-02-30 09:00" report`:      "no such date",
			`"@once 01/02/2027 09:00" report`:      "Put the year first",
			`@once 2027-03-01 report`:              "with a time of day",
			`"@once 2027-01-04 07:59" report`:      "has already passed",
			`"@once:1799139600" report`:            "1970",
			`"@in 30" report`:                      "with its unit",
			`"@in 99999999999999999999d" report`:   "hundred years",
			`"0 9 * * *" tz=Mars/Olympus report`:   "not a known time zone",
			`"0 9 * * *" tz=CST report`:            "not a known time zone",
			`"0 9 * * *" report tz=Asia/Shanghai`:  "before the prompt",
			`"0 9 * * *" report allow="gh pr *"`:   "before the prompt",
			`"0 9 * * *" tzz=UTC report`:           "is not an option",
			`"0 9 * * *" tz:Asia/Tokyo report`:     "is not an option",
			`"0 9 * * *" lable=PRs report`:         "is not an option",
			`"0 9 * * *" workdays=true report`:     "is not an option",
			`"0 9 * * *" allow=gh pr list report`:  "needs a value in quotes",
			`"0 9 * * *" label="PR list report it`: "needs a value in quotes",
			`"@in 1h" workdays report`:             "goes with a repeating time",
			`"0 9 * * *"`:                          "Say what to do",
		} {
			reply := w.ask("alice", "/schedule "+args)
			assert.Contains(t, reply, cause, args)
			assert.Regexp(t, "(Example:|as in|such as) `", reply, args)
		}
		assert.Empty(t, w.all())
	})
}

func TestAOneOffThatFellDueWhileItsCommandWaitedStillRuns(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		message := w.Message(ops, "alice", `/schedule "@once 2027-01-04 07:59" report`)
		message.SentAt = moment("2027-01-04T07:58:00Z")
		w.Deliver(message)
		w.pass(time.Second)
		assert.Len(t, w.ranAt(), 1)
	})
}

func TestLimits(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		assert.Contains(t, w.ask("alice", `/schedule "@in 1d" `+strings.Repeat("字", scheduler.MaxPrompt+1)), "8001 characters")
		w.schedule(`"@in 1d" ` + strings.Repeat("字", scheduler.MaxPrompt))
		for range scheduler.MaxJobs - 1 {
			w.schedule(`"@in 1d" report`)
		}
		assert.Contains(t, w.ask("alice", `/schedule "@in 1d" report`), "already has 50 jobs")
		assert.Regexp(t, confirmation, w.askIn(other, "alice", `/schedule "@in 1d" report`))
	})
}

func TestTheConfirmationWarnsWhenJobsAloneWouldPassTheQuota(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		assert.NotContains(t, w.askIn(other, "alice", `/schedule "*/10 * * * *" report`), "Note")
		assert.Contains(t, w.ask("alice", `/schedule "0 * * * *" report`), "about 5040 messages a month, and the platform allows 5000")
	}, func(w *world) {
		w.configure = func(_ *scheduler.Config, channel *channelbase.Config) { channel.MonthlyCallQuota = new(5000) }
	})
}

func TestJobsBelongToTheRoom(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		id := string(w.schedule(`"0 9 * * *" report`))
		assert.Contains(t, w.ask("bob", "/loop list"), id)
		assert.Contains(t, w.ask("bob", "/loop inspect #"+strings.ToUpper(id[:3])), "Set by Alice")
		assert.Contains(t, w.askIn(other, "carol", "/schedule list"), "no scheduled jobs")
		assert.Contains(t, w.askIn(other, "carol", "/schedule show "+id), "There is no job")
		for _, verb := range []string{"run", "disable", "enable", "cancel"} {
			assert.Contains(t, w.ask("bob", "/schedule "+verb+" "+id), "Only they or an operator", verb)
			assert.Contains(t, w.askIn(other, "carol", "/schedule "+verb+" "+id), "There is no job", verb)
			assert.Contains(t, w.ask("carol", "/schedule "+verb), "Say which job", verb)
		}
		assert.Contains(t, w.ask("alice", "/schedule disable "+id), "Disabled")
		assert.Contains(t, w.ask("carol", "/loop cancel "+id), "Cancelled")
		assert.Equal(t, channelbase.UserID("carol"), w.seen(scheduler.EventCancelled)[0].Member.ID)
		assert.Empty(t, w.all())
	}, withAdmin)
}

func TestAPrefixOfSeveralJobsPicksNone(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		seen := map[scheduler.JobID]bool{}
		prefix := w.schedule(`"@in 1d" report`)[:1]
		for !seen[prefix] {
			seen[prefix] = true
			prefix = w.schedule(`"@in 1d" report`)[:1]
		}
		assert.Contains(t, w.ask("alice", "/schedule cancel "+string(prefix)), "Several jobs")
		_, err := w.jobs.Cancel(t.Context(), prefix, alice)
		assert.Equal(t, scheduler.ReasonUnknownJob, reasonOf(err))
		assert.Len(t, w.all(), len(seen)+1)
	})
}

func TestAllowTakesAnApproverAndAValidPattern(t *testing.T) {
	const add = `/schedule "0 9 * * *" allow="gh pr list ＊" 允许=“make test” report`
	simulate(t, func(t *testing.T, w *world) {
		assert.Contains(t, w.ask("alice", add), "Only someone who may approve")
		assert.Regexp(t, confirmation, w.ask("carol", add))
		assert.Equal(t, []string{"gh pr list *", "make test"}, w.all()[0].Allow)
		assert.Contains(t, w.seen(scheduler.EventAdded)[0].Detail, `allow ["gh pr list *" "make test"]`)

		w.Stop()
		w.configure = func(config *scheduler.Config, _ *channelbase.Config) {
			config.MayApprove = func(_ context.Context, _ channelbase.Room, member channelbase.UserID) (bool, error) {
				return member == "bob", nil
			}
			config.CheckPattern = func(string) error { return errors.New("it holds two commands") }
		}
		w.Start()
		assert.Contains(t, w.ask("bob", add), "it holds two commands")
		for _, command := range []string{add, "/schedule run " + string(w.all()[0].ID), "/schedule enable " + string(w.all()[0].ID)} {
			assert.Contains(t, w.ask("carol", command), "Only someone who may approve")
		}

		w.Stop()
		w.configure = func(config *scheduler.Config, _ *channelbase.Config) { config.MayApprove = nil }
		w.Start()
		assert.Contains(t, w.ask("carol", add), "Only someone who may approve", "by default nobody may")
	}, withAdmin)
}

func TestRunLeavesAJobsTimesAloneAndUsesAOneOffUp(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		daily, once := w.schedule(`"0 9 * * *" report`), w.schedule(`"@in 2h" remind`)
		w.refuse(paused)
		assert.Contains(t, w.ask("alice", "/schedule run "+string(daily)), "The bot is paused.")
		w.refuse(nil)
		for _, id := range []scheduler.JobID{daily, once} {
			assert.Contains(t, w.ask("alice", "/schedule run "+string(id)), "Running")
		}
		w.pass(3 * time.Hour)
		assert.Equal(t, []string{"Jan 4 08:00", "Jan 4 08:00", "Jan 4 09:00"}, w.ranAt())
	})
}

func TestUsersTextStaysText(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		id := w.schedule("\"@in 1m\" label='[x](http://example.com) %s' report\x00 ```")
		for _, command := range []string{"list", fmt.Sprint("show ", id)} {
			reply := w.ask("alice", "/schedule "+command)
			assert.NotContains(t, reply, "“[x](")
			assert.NotContains(t, reply, "%!")
		}
	})
}

func TestAPromptMayStartLikeAnOption(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for _, prompt := range []string{"level=debug is it still set?", "label: say which PRs lack one", "https://example.com/a is it up?"} {
			assert.Equal(t, prompt, w.job(w.schedule(`"0 9 * * *" `+prompt)).Prompt)
		}
	})
}
