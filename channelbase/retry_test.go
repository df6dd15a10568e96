package channelbase_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"qtag/channelbase"
	"qtag/router"
)

func eachAlone(config *channelbase.Config) { config.Scope = router.ScopeUser }

func TestRetryRunsAnInterruptedTurnOnceAsItsSender(t *testing.T) {
	scenario(t, all(withHooks(allowAll), adaInCharge), func(t *testing.T, h *harness) {
		h.Say(ops, "alice", "run deploy work 5s say done")
		crash(h)
		assert.Contains(t, h.Next(ops), "`/retry`")
		assert.Contains(t, h.Ask(ops, "bob", "/retry"), "only an operator")
		assert.Contains(t, h.Ask(dev, "ada", "/retry T1"), "nothing to retry")
		assert.Contains(t, h.Ask(ops, "ada", "/retry"), "again")
		assert.Contains(t, h.Ask(ops, "alice", "/retry"), "nothing to retry")
		assert.Equal(t, "done", h.Next(ops))
		assert.Equal(t, prompts(h)[0], prompts(h)[1])
	})
}

func TestRetryTakesTheSendersOwnTaskThoughAllAreOperators(t *testing.T) {
	scenario(t, all(withHooks(allowAll), eachAlone), func(t *testing.T, h *harness) {
		h.Say(ops, "alice", "run deploy work 5s say a")
		h.Say(ops, "bob", "run migrate work 5s say b")
		crash(h)
		h.Next(ops)
		h.Next(ops)
		for range 2 {
			assert.NotContains(t, h.Ask(ops, "alice", "/retry"), "migrate")
		}
		assert.Contains(t, h.Ask(ops, "bob", "/retry"), "migrate")
	})
}

func TestRetryReachesAnOldFailureOnlyByName(t *testing.T) {
	scenario(t, withHooks(allowAll), func(t *testing.T, h *harness) {
		for _, task := range []string{"run drop work 5s", "run deploy work 5s"} {
			time.Sleep(24 * time.Hour)
			h.Say(ops, "alice", task)
			crash(h)
			h.Next(ops)
		}
		assert.Contains(t, h.Ask(ops, "bob", "/retry"), "deploy")
		assert.Contains(t, h.Ask(ops, "alice", "/retry"), "nothing to retry", "both answered the same notice")
		assert.Contains(t, h.Ask(ops, "alice", "/retry T1。"), "drop")
	})
}

func TestARetrySteersNothing(t *testing.T) {
	scenario(t, eachAlone, func(t *testing.T, h *harness) {
		assert.Contains(t, h.Ask(ops, "alice", "hello"), "no answer")
		later := h.Say(ops, "alice", "work 5s say later")
		synctest.Wait()
		h.Ask(ops, "bob", "/retry")
		assert.Equal(t, "running", fate(h, later))
	})
}
