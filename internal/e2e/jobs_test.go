//go:build linux

package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/feishu/feishutest"
	"qtag/scheduler"
)

func TestOneJobReachesAColdGroupOnBothPlatforms(t *testing.T) {
	const job = `/schedule "0 9 29 2 *" label=digest do:read digest`
	s := newSite(t)
	f := s.addFeishu()
	s.configure(object{"channels": object{"dingtalk": s.Channel(nil), "feishu": f.channel()}})
	qtag := s.run()
	awaitConnected(qtag, "feishu")
	s.Ask("cidTeam", job, "Scheduled")
	f.ask("oc_team", job, "Scheduled")
	qtag.Stop()

	// The process that runs the jobs has heard from neither group, and no webhook is left.
	s.ExpireWebhooks()
	runOnlyJob(s, "dingtalk")
	runOnlyJob(s, "feishu")
	qtag = s.launch()
	s.Hear("cidTeam", "done digest")
	assert.Empty(t, f.hear("oc_team", "done digest").ReplyTo)
	qtag.Stop()

	require.Len(t, s.posts("cidTeam"), 2)
	assert.True(t, s.posts("cidTeam")[1].Cold)
	assert.Len(t, f.Posts("oc_team"), 2)
	assert.Equal(t, 1, f.Calls(feishutest.APISend))
	jobs := report[[]scheduler.Job](s, "schedule", "list")
	require.Len(t, jobs, 2)
	for _, job := range jobs {
		assert.Equal(t, 1, job.Runs)
		assert.Equal(t, scheduler.StatusOK, job.LastStatus)
	}
}

func runOnlyJob(s *site, channel string) {
	s.t.Helper()
	jobs := report[[]scheduler.Job](s, "schedule", "list", channel)
	require.Len(s.t, jobs, 1)
	report[scheduler.Job](s, "schedule", "run", string(jobs[0].ID))
}
