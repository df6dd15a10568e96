package memory_test

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/memory"
	"qtag/router"
)

const bare = "[Bob] (id: bob) hello"

func idOf(t *testing.T, fact, prompt string) string {
	match := regexp.MustCompile(regexp.QuoteMeta(fact) + ` \(.*?(m[0-9a-f]{10})\)`).FindStringSubmatch(prompt)
	require.NotNil(t, match, "%q is not in %q", fact, prompt)
	return match[1]
}

func TestAFreshSessionGetsItsOwnRoomsMemoryOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		assert.Equal(t, bare, f.prompt(ops, "hello"))
		f.Ask(ops, "alice", "/remember we deploy on Tuesdays")
		f.Ask(ops, "alice", "/remember Bob is on call")
		f.Ask(ops, "alice", "/clear confirm")
		assert.Regexp(t, `(?s)Bob is on call \(Alice, .*we deploy on Tuesdays \(Alice, `, f.prompt(ops, "hello"))
		assert.Equal(t, bare, f.prompt(ops, "hello"))
		assert.Equal(t, bare, f.prompt(sales, "hello"))
		f.Ask(ops, "alice", "/clear confirm")
		assert.Contains(t, f.prompt(ops, "hello"), "we deploy on Tuesdays")
	})
}

func TestALiveSessionHearsOfChangesOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.file().write("- first fact\n- second fact\n")
		first := idOf(t, "first fact", f.prompt(ops, "hello"))

		f.Ask(ops, "bob", "/remember third fact")
		news := f.prompt(ops, "hello")
		assert.Contains(t, news, "third fact")
		assert.NotContains(t, news, "second fact")

		f.Stop()
		f.file().write(strings.Replace(f.file().read(), "first fact", "first truth", 1))
		f.Start()
		news = f.prompt(ops, "hello")
		assert.Contains(t, news, "first truth")
		assert.Contains(t, news, "repeat them: "+first)
		assert.NotContains(t, news, " fact")

		f.Stop()
		f.Start()
		assert.Equal(t, bare, f.prompt(ops, "hello"))
		require.NoError(t, os.RemoveAll(f.file().sibling("").path))
		assert.Contains(t, f.prompt(ops, "hello"), "Every note that you were given earlier has been removed")
		assert.Equal(t, bare, f.prompt(ops, "hello"))
	})
}

func TestEachMembersSessionHearsForItself(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		members := []channelbase.UserID{"bob", "carol"}
		for _, member := range members {
			f.Ask(ops, member, "hello")
		}
		f.Ask(ops, "alice", "/remember we deploy on Tuesdays")
		for _, member := range members {
			f.Ask(ops, member, "hello")
			assert.Contains(t, f.lastPrompt(), "Tuesdays")
		}
	}, func(_ *memory.Config, config *channelbase.Config) { config.Scope = router.ScopeUser })
}

func TestNewsIsRepeatedIfItsTurnFailed(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.prompt(ops, "hello")
		f.Ask(ops, "bob", "/remember we deploy on Tuesdays")
		f.Agent.Play(func(context.Context, *channeltest.Turn) error { return errors.New("the model is away") })
		f.Ask(ops, "bob", "hello")
		f.Agent.Play(answer("ok"))
		assert.Contains(t, f.prompt(ops, "hello"), "Tuesdays")
	})
}

func TestWhatDoesNotFitIsRecalledOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.file().write("- Backups are restored every quarter\n- 财务报销由小王审批\n" + filler(2000))
		first := f.prompt(ops, "hello")
		assert.InDelta(t, 32_000, len(first), 200)
		assert.Less(t, strings.Index(first, "note 1999 "), strings.Index(first, "note 1998 "))
		assert.NotContains(t, first, "Backups")
		assert.Equal(t, bare, f.prompt(ops, "hello"))

		assert.Contains(t, f.prompt(ops, "do we ever try restoring a backup?"), "restored every quarter")
		assert.Contains(t, f.prompt(ops, "报销找谁？"), "财务报销由小王审批")
		f.Stop()
		f.Start()
		assert.NotContains(t, f.prompt(ops, "do we ever try restoring a backup?"), "quarter")

		f.file().write("- added at the very top\n" + f.file().read())
		news := f.prompt(ops, "hello")
		assert.Contains(t, news, "added at the very top")
		assert.NotContains(t, news, "Routine note")
	})
}

func TestAHugeEntryDoesNotCrowdOutTheRest(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.Ask(ops, "bob", "/remember we deploy on Tuesdays")
		f.Ask(ops, "bob", "/remember the runbook: "+strings.Repeat("step ", 10_000))
		assert.Contains(t, f.prompt(ops, "hello"), "Tuesdays")
		recalled := f.prompt(ops, "where is the runbook")
		assert.Contains(t, recalled, "the runbook: step")
		assert.Less(t, len(recalled), 9000)
	})
}

func TestAHandWrittenPassageKeepsItsOrderAndLosesItsSecrets(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.file().write("\ufeff# Releasing\r\n\r\n1. Freeze\r\n2. Tag with " + appSecret + "\r\n")
		assert.Regexp(t, `\n# Releasing .*\n1\. Freeze .*\n2\. Tag with \[redacted\]`, f.prompt(ops, "hello"))
	})
}

func TestAnUnreadableMemoryDoesNotStopTheRoom(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		require.NoError(t, os.MkdirAll(f.file().path, 0o700))
		assert.Contains(t, f.prompt(ops, "hello"), "cannot be read")
		require.NoError(t, os.Remove(f.file().path))
		f.file().write("- we deploy on Tuesdays\n")
		assert.Contains(t, f.prompt(ops, "hello"), "Tuesdays")
	})
}

func TestTheAgentRemembersRecallsAndForgets(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.using("remember", "fact", "we deploy on Tuesdays")
		assert.Equal(t, "Remembered as #1: we deploy on Tuesdays", f.Ask(ops, "bob", "note that"))
		id := strings.Trim(strings.TrimPrefix(f.Next(ops), "Remembered as"), " .")
		assert.Contains(t, f.Ask(ops, "bob", "hello"), "in the memory already")
		assert.Equal(t, bare, f.lastPrompt(), "the session knows what it did")

		f.using("recall", "query", "deployment day")
		assert.Equal(t, id, idOf(t, "we deploy on Tuesdays", f.Ask(ops, "carol", "when?")))
		assert.Contains(t, f.Ask(sales, "bob", "when?"), "Nothing in this chat's memory")

		f.using("forget", "id", id)
		assert.Contains(t, f.Ask(sales, "alice", "drop it"), "No note has that id")
		assert.Contains(t, f.Ask(ops, "carol", "drop it"), "Only an operator")
		f.using("forget", "id", "#1")
		assert.Equal(t, "Forgot #1: we deploy on Tuesdays", f.Ask(ops, "bob", "drop it"))
		assert.Equal(t, []string{"bob append", "bob forget"}, f.changes())
	})
}

func TestAnUnattendedTurnReadsButCannotWrite(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.Ask(ops, "alice", "/remember we deploy on Tuesdays")
		f.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
			assert.Contains(t, f.use(ctx, turn, "remember", "fact", "planted"), "Only a turn that a member asked for")
			assert.Contains(t, f.use(ctx, turn, "forget", "id", "#1"), "Only a turn that a member asked for")
			assert.Contains(t, f.use(ctx, turn, "recall", "query", ""), "Tuesdays")
			turn.Text("done")
			return nil
		})
		for _, origin := range []channelbase.Origin{channelbase.OriginJob, channelbase.OriginWebhook, channelbase.OriginHost, channelbase.OriginUpkeep} {
			outcome, err := f.Channel.DispatchProactive(t.Context(), channelbase.ProactiveTurn{Chat: ops, Origin: origin, Creator: alice, Prompt: "go"})
			require.NoError(t, errors.Join(err, outcome.Err()))
		}
		assert.Equal(t, []string{"we deploy on Tuesdays"}, f.file().facts())
	})
}

func TestDistillationIsQuietAndCountsAcrossRestarts(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
			if strings.Contains(turn.Prompt.Text, "Look back over this conversation") {
				f.use(ctx, turn, "remember", "fact", "Bob owns billing")
				assert.Contains(t, f.use(ctx, turn, "forget", "id", "#1"), "error")
			}
			turn.Text("ok")
			return nil
		})
		var distilled []int
		for range 6 {
			f.prompt(ops, "hello")
			synctest.Wait()
			f.Stop()
			f.Start()
		}
		turns := f.Agent.Turns()
		for i, turn := range turns {
			if assert.Equal(t, turns[0].Session, turn.Session); turn.Prompt.Text != bare {
				distilled = append(distilled, i)
			}
		}
		assert.Equal(t, []int{3, 7}, distilled)
		assert.Contains(t, f.Ask(ops, "bob", "/memory"), "Bob owns billing (the agent, ", "and nothing was posted before this")
		assert.Equal(t, []string{"append"}, f.changes())
	}, distillEvery(3))
}

func TestDistillationCanBeOffOrDeclined(t *testing.T) {
	declineUpkeep := func(_ *memory.Config, config *channelbase.Config) {
		config.Features = append(config.Features, channelbase.Hooks{Admit: func(_ context.Context, turn *channelbase.Turn) error {
			if turn.Attended() {
				return nil
			}
			return &channelbase.Refusal{Reason: "budget", Text: channelbase.Verbatim("The budget is spent.")}
		}})
	}
	for _, options := range [][]option{{distillEvery(0)}, {distillEvery(1), declineUpkeep}} {
		inBubble(t, func(t *testing.T, f *fixture) {
			for range 35 {
				f.prompt(ops, "hello")
			}
			synctest.Wait()
			assert.Len(t, f.Agent.Turns(), 35)
		}, options...)
	}
}
