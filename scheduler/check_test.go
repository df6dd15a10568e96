package scheduler_test

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/scheduler"
)

var paused = &channelbase.Refusal{Reason: "paused", Text: channelbase.Verbatim("The bot is paused.")}

func TestARefusalSkipsARecurringRunAndHoldsAOneOff(t *testing.T) {
	for reason, obstruct := range map[channelbase.Reason]func(*world){
		"paused": func(w *world) { w.refuse(paused) },
		"budget": func(w *world) { w.refuse(&channelbase.Refusal{Reason: "budget", Until: w.clock.Now().Add(30 * day)}) },
		scheduler.ReasonQuietHours: func(w *world) {
			w.set(scheduler.Settings{QuietHours: scheduler.QuietHours{Start: "22:00", End: "21:00"}})
		},
	} {
		t.Run(string(reason), func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				daily, once := w.schedule(`"0 9 * * *" report`), w.schedule(`"@in 1h" remind`)
				obstruct(w)
				rows := w.rows("qtag_inbox")
				w.pass(6*time.Hour + time.Second)
				for _, id := range []scheduler.JobID{daily, once} {
					job := w.job(id)
					assert.Equal(t, []any{scheduler.StatusSkipped, reason, 0, true}, []any{job.LastStatus, job.LastReason, job.ConsecutiveFailures, job.Enabled})
				}
				assert.Equal(t, rows, w.rows("qtag_inbox"))
				assert.Len(t, w.seen(scheduler.EventSkipped), 1)
				assert.Len(t, w.seen(scheduler.EventWaiting), 1)

				w.refuse(nil)
				w.set(scheduler.Settings{})
				w.pass(time.Minute)
				assert.Len(t, w.ranAt(), 1)
				assert.Len(t, w.all(), 1)
			})
		})
	}
}

func TestAOneOffRunsSoonAfterAShortPause(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.schedule(`"@in 5s" remind`)
		w.refuse(paused)
		w.pass(15 * time.Second)
		w.refuse(nil)
		w.pass(2 * time.Second)
		assert.Len(t, w.ranAt(), 1)
	})
}

func TestQuietHoursAreTheRoomsAndEndOnTheMinute(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.set(scheduler.Settings{QuietHours: scheduler.QuietHours{Start: "22:00", End: "08:00"}})
		assert.Contains(t, w.ask("alice", `/schedule "@once 2027-01-04 23:00:30" remind`), "it will wait")
		w.pass(day)
		assert.Equal(t, []string{"2027-01-05 00:00:00"}, w.ran(time.DateTime, time.UTC))
	}, func(w *world) { w.rules.Defaults.Timezone = time.FixedZone("CST", 8*3600) })
}

func TestAQueuedRunIsCheckedAgainWhenItStarts(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.slowly(10 * time.Minute)
		daily := w.schedule(`"1 8 * * *" report`)
		w.schedule(`"@in 1m" remind`)
		w.Say(ops, "bob", "a long task")
		w.pass(5 * time.Minute)
		w.refuse(paused)
		w.pass(time.Hour + time.Second)
		assert.Equal(t, channelbase.Reason("paused"), w.job(daily).LastReason)
		assert.Zero(t, w.job(daily).Runs)

		w.refuse(nil)
		w.pass(time.Hour)
		assert.Equal(t, []string{"Jan 4 09:06"}, w.ranAt())
		assert.Len(t, w.all(), 1)
	})
}

func TestAJobStopsWhenWhatItWasSetForHasChanged(t *testing.T) {
	for reason, c := range map[channelbase.Reason]struct {
		change func(*world)
		told   int
	}{
		channelbase.ReasonNotAllowlisted:   {func(w *world) { w.rules.GroupPolicy = channelbase.AdmitAllowlist }, 0},
		channelbase.ReasonSenderNotAllowed: {func(w *world) { w.rules.SenderPolicy = channelbase.AdmitAllowlist }, 2},
		scheduler.ReasonCwdChanged:         {func(w *world) { w.rules.Defaults.Cwd = w.t.TempDir() }, 2},
		scheduler.ReasonNotAllowed: {func(w *world) {
			w.set(scheduler.Settings{Proactive: scheduler.Proactive{AllowGroups: []channelbase.ChatID{other.ID}}})
		}, 0},
	} {
		t.Run(string(reason), func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				hourly, once := w.schedule(`"0 * * * *" report`), w.schedule(`"@in 1h" remind`)
				w.Stop()
				c.change(w)
				w.Start()
				w.pass(8 * time.Hour)
				assert.Empty(t, w.ranAt())
				for _, id := range []scheduler.JobID{hourly, once} {
					job := w.job(id)
					assert.Equal(t, []any{scheduler.StatusSkipped, reason, id == hourly}, []any{job.LastStatus, job.LastReason, job.Enabled})
				}
				assert.Equal(t, c.told, w.posted("did not run"))
			})
		})
	}
}

func TestEnablingAJobMovesItToTheNewWorkspace(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		id := w.schedule(`"0 9 * * *" report`)
		w.Stop()
		w.rules.Defaults.Cwd = t.TempDir()
		w.Start()
		w.ask("alice", "/schedule enable "+string(id))
		w.pass(time.Hour)
		assert.Len(t, w.ranAt(), 1)
	})
}

func TestAFaultInTheCheckPutsARunOffAndIsNoFailure(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		id := w.schedule(`"0 9 * * *" report`)
		w.refuse(errors.New("the directory is away"))
		w.pass(90*time.Minute + time.Second)
		assert.Equal(t, "the directory is away", w.job(id).LastError)
		assert.Zero(t, w.job(id).ConsecutiveFailures)
		w.refuse(nil)
		w.pass(time.Hour)
		assert.Equal(t, []string{"Jan 4 09:30"}, w.ranAt())
	})
}

func TestAQueuedRunOfACancelledOrDisabledJobNeverStarts(t *testing.T) {
	for name, stop := range map[string]func(*world, scheduler.JobID){
		"cancel":  func(w *world, id scheduler.JobID) { w.ask("alice", "/schedule cancel "+string(id)) },
		"disable": func(w *world, id scheduler.JobID) { w.ask("alice", "/schedule disable "+string(id)) },
		"cancel from elsewhere": func(w *world, id scheduler.JobID) {
			detached, err := scheduler.New(w.t.Context(), scheduler.Config{Store: w.Config.Store})
			require.NoError(w.t, err)
			_, err = detached.Cancel(w.t.Context(), id, channelbase.Member{})
			require.NoError(w.t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				w.slowly(10 * time.Minute)
				ids := []scheduler.JobID{w.schedule(`"* * * * *" report`), w.schedule(`"@in 1m" remind`)}
				w.Say(ops, "bob", "a long task")
				w.pass(90 * time.Second)
				require.Len(t, w.seen(scheduler.EventFired), 2)
				for _, id := range ids {
					stop(w, id)
				}
				w.Crash()
				w.Start()
				w.pass(time.Hour)
				assert.Empty(t, w.ranAt())
				assert.Zero(t, w.rows("qtag_job_runs"))
			})
		})
	}
}

func TestAJobNeitherCancelsNorIsCancelledByAMember(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.slowly(10 * time.Minute)
		w.schedule(`"@in 1m" remind`)
		w.Say(ops, "alice", "first")
		w.pass(15 * time.Minute)
		w.Say(ops, "alice", "second")
		w.pass(time.Hour)
		assert.Equal(t, []string{"Jan 4 08:10"}, w.ranAt())
		assert.Equal(t, 3, w.posted("done"))
	}, func(w *world) { w.rules.Defaults.DispatchMode = channelbase.DispatchSteer })
}

func TestSettingsAreReadAndCheckedByField(t *testing.T) {
	t.Setenv("QTAG_TEST_SECRET", "from the environment")
	const target = `"targets": {"ops": {"chatId": "ops", "senderId": "webhook:ci", "isGroup": true}}`
	for text, problem := range map[string]string{
		`{}`: "",
		`{"quietHours": "２２：００～8:00"}`:                                                         "",
		`{"quietHours": "22:00 - 24:00"}`:                                                      "",
		`{"quietHours": {"start": "22:00", "end": "08:00"}}`:                                   "",
		`{"quietHours": {"start": "10pm", "end": "08:00"}}`:                                    "quietHours.start",
		`{"quietHours": {"start": "22:00"}}`:                                                   "quietHours.end",
		`{"quietHours": {"from": "22:00", "to": "08:00"}}`:                                     `unknown field "from"`,
		`{"quietHours": "08:00-08:00"}`:                                                        "same time",
		`{"proactive": {"allowGroups": ["ops", "*"]}}`:                                         "proactive.allowGroups[1]",
		`{"webhooks": {"sources": {"ci": {"secretEnv": "QTAG_TEST_SECRET", ` + target + `}}}}`: "",
		`{"webhooks": {"sources": {"ci": {"secretEnv": "QTAG_TEST_UNSET", ` + target + `}}}}`:  "webhooks.sources.ci.secretEnv",
		`{"webhooks": {"sources": {"ci": {` + target + `}}}}`:                                  "webhooks.sources.ci: set exactly one",
		`{"webhooks": {"sources": {"ci": {"secret": "s"}}}}`:                                   "webhooks.sources.ci.targets",
		`{"webhooks": {"sources": {"ci": {"secret": "s", "targets": {"ops": {}}}}}}`:           "webhooks.sources.ci.targets.ops.chatId",
	} {
		var settings scheduler.Settings
		err := json.Unmarshal([]byte(text), &settings)
		if err == nil {
			err = settings.Validate()
		}
		if problem == "" {
			assert.NoError(t, err, text)
		} else {
			assert.ErrorContains(t, err, problem, text)
		}
	}
}
