//go:build linux

package e2e_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/dingtalk/dingtalktest"
	"qtag/gateway/admin"
	"qtag/governor"
)

// endsWith reports whether a post is the task's answer or its visible failure.
func (t task) endsWith(post dingtalktest.Post) bool {
	switch {
	case post.Chat != t.Group:
		return false
	case t.verb == "job":
		return !strings.HasPrefix(post.Text, "Scheduled")
	case t.verb == "remember":
		return true
	}
	return strings.Contains(post.Text, t.name) && !strings.Contains(post.Text, "/approve")
}

// check holds what the platform and the agent saw against what qtag has stored.
func (c *chaos) check() {
	_, err := c.operate("audit", "verify")
	assert.NoError(c.t, err)

	spent, total := map[string]int64{}, int64(0)
	for _, row := range report[[]governor.SpendRow](c.site, "budget", "spend", "--by", "member") {
		spent[string(row.Member.ID)] += row.Reported.Tokens
		total += row.Reported.Tokens
	}
	budgets := report[admin.Status](c.site, "status").Budgets
	require.Len(c.t, budgets, 1)
	assert.Equal(c.t, total, budgets[0].Reported.Tokens, "the budget and the history of spend agree")

	fired := map[string]int{}
	for _, row := range report[admin.AuditPage](c.site, "audit", "--kind", "job.fired", "--limit", "1000").Rows {
		fired[string(row.Chat)]++
	}
	for _, task := range c.tasks {
		outcome := c.outcomeOf(task)
		switch task.verb {
		case "remember":
			c.checkMemory(task, outcome)
		case "job":
			c.checkJob(task, fired[task.Group])
			fallthrough
		default:
			c.checkRuns(task, outcome, spent[task.Sender])
		}
	}
}

// outcomeOf requires that there be one. A post that was in flight may be repeated.
func (c *chaos) outcomeOf(task task) (outcome string) {
	for _, post := range c.posts(task.Group) {
		switch {
		case !task.endsWith(post):
		case outcome == "":
			outcome = post.Text
		default:
			assert.Equal(c.t, outcome, post.Text, "%s ended twice", task.Text)
			c.tally["posts repeated"]++
		}
	}
	return outcome
}

func (c *chaos) checkMemory(task task, outcome string) {
	memory := report[admin.RoomMemory](c.site, "memory", "dingtalk", task.Group)
	copies := strings.Count(memory.Content, "the fact of "+task.name)
	if strings.Contains(outcome, task.name) && strings.Contains(strings.ToLower(outcome), "remembered") {
		assert.Equal(c.t, 1, copies, outcome)
		c.tally["facts remembered"]++
	} else {
		assert.Zero(c.t, copies, outcome)
		assert.Contains(c.t, outcome, "(ref T", task.Text)
		c.tally["visible failures"]++
	}
}

func (c *chaos) checkJob(task task, fired int) {
	if confirmed := strings.HasPrefix(c.posts(task.Group)[0].Text, "Scheduled"); confirmed {
		assert.Equal(c.t, 1, fired, "%s fires once", task.Text)
	} else {
		assert.LessOrEqual(c.t, fired, 1, task.Text)
	}
	c.tally["jobs fired"] += fired
}

var answerForm = regexp.MustCompile(`^done \w+ in run (\d+)`)

func (c *chaos) checkRuns(task task, outcome string, spent int64) {
	runs, effects := c.diary.count("run", task.name), c.diary.count("effect", task.name)
	story := fmt.Sprintf("%q ran %d times, was charged %d and ended with %q", task.Text, runs, spent, outcome)
	assert.LessOrEqual(c.t, runs, 3, story)
	assert.LessOrEqual(c.t, effects, 1, story)
	if task.verb == "unapproved" {
		assert.Zero(c.t, effects, story)
	}
	// A report that was on its way at a kill is lost, but none counts twice.
	assert.Regexp(c.t, `^[01]+$`, strconv.FormatInt(spent, 10), story)
	assert.Less(c.t, spent, tokensOfRun(runs+1), story)

	c.tally["side effects"] += effects
	c.tally["agent crashes"] += c.diary.count("crash", task.name)
	c.tally["runs after the first"] += max(0, runs-1)
	answer := answerForm.FindStringSubmatch(outcome)
	if answer == nil {
		assert.Contains(c.t, outcome, "(ref T", story)
		c.tally["visible failures"]++
		return
	}
	c.tally["answers"]++
	assert.Equal(c.t, strconv.Itoa(runs), answer[1], "nothing runs after its answer: %s", story)
	assert.EqualValues(c.t, 1, spent/tokensOfRun(runs), "the run that answered is charged once: %s", story)
	if task.verb == "deploy" || task.verb == "job" {
		assert.Equal(c.t, 1, effects, story)
	}
}
