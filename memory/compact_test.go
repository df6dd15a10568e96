package memory_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/memory"
)

func (f *fixture) rememberThree() {
	f.Ask(ops, "bob", "/remember we deploy on Tuesdays")
	f.Ask(ops, "carol", "/remember Carol is on call")
	f.Ask(ops, "bob", "/remember we deploy at noon")
}

func slowly(text string) channeltest.Script {
	return func(ctx context.Context, turn *channeltest.Turn) error {
		turn.Work(ctx, 30*time.Second)
		turn.Text(text)
		return nil
	}
}

func TestCompactionKeepsWhatItWasNotAskedToChange(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.file().write("# Notes\r\n")
		f.rememberThree()
		f.Agent.Play(slowly("Here you are:\n```json\n[{\"notes\": [1, 3], \"into\": \"we deploy Tuesday noon\"}]\n```"))
		assert.Contains(t, f.Ask(ops, "alice", "/memory compact"), "entries: 3")
		assert.Contains(t, f.Ask(ops, "alice", "/memory compact"), "already under way")
		f.Ask(ops, "carol", "/remember added meanwhile")
		before := f.file().read()

		assert.Contains(t, f.Next(ops), "2 of its entries became 1")
		assert.Equal(t, []string{"Notes", "Carol is on call", "we deploy Tuesday noon", "added meanwhile"}, f.file().facts())
		assert.Equal(t, before, f.file().sibling("QWEN.previous.md").read())
		assert.Contains(t, f.Ask(ops, "bob", "/memory noon"), "Tuesday noon (Bob, ")
		assert.Equal(t, "alice compact", f.changes()[4])
	})
}

func TestAMemberCompactsOnlyTheirOwnEntries(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.rememberThree()
		assert.Contains(t, f.Ask(ops, "dave", "/memory compact"), "nothing here for you")
		f.Agent.Play(answer(`[{"notes": [2], "into": ""}]`))
		assert.Contains(t, f.Ask(ops, "bob", "/memory compact"), "that you added (2)")
		f.Next(ops)
		assert.Contains(t, f.lastPrompt(), "1. we deploy on Tuesdays\n2. we deploy at noon")
		assert.Equal(t, []string{"we deploy on Tuesdays", "Carol is on call"}, f.file().facts())
	})
}

func TestAFailedCompactionLeavesTheOldFile(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.rememberThree()
		before := f.file().read()
		for _, script := range []channeltest.Script{
			func(context.Context, *channeltest.Turn) error { return errors.New("the model is away") },
			channeltest.Echo, answer(""), answer("I have tidied it."), answer(`[{"notes": [1, 3], "into": "we dep`),
			answer(`[{"notes": [1, 2, 3], "into": ""}]`), answer(`[{"notes": [1], "text": "misspelt"}]`),
			answer(`[{"notes": [1], "into": ""}, {"notes": [4], "into": ""}]`), answer(`[{"notes": [1, 1], "into": "x"}]`),
			answer(`[{"notes": [1, 3], "into": "password=hunter2"}]`),
		} {
			f.Agent.Play(script)
			f.Ask(ops, "alice", "/memory compact")
			assert.Contains(t, f.Next(ops), "The compaction failed, and the memory is unchanged")
		}
		for _, text := range []string{"[]", channelbase.NoReply, `[{"notes": [2], "into": "Carol is on call, and this is no shorter"}]`} {
			f.Agent.Play(answer(text))
			f.Ask(ops, "alice", "/memory compact")
			assert.Contains(t, f.Next(ops), "nothing to compact")
		}
		assert.Equal(t, before, f.file().read())
		assert.Len(t, f.changes(), 3)
	})
}

func TestCompactionDoesNotBringBackWhatWasForgotten(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.rememberThree()
		f.Agent.Play(slowly(`[{"notes": [1, 3], "into": "we deploy Tuesday noon"}]`))
		f.Ask(ops, "alice", "/memory compact")
		f.Ask(ops, "bob", "/forget 1")
		assert.Contains(t, f.Next(ops), "unchanged")
		assert.Equal(t, []string{"Carol is on call", "we deploy at noon"}, f.file().facts())
	})
}

func TestCompactionOutlivesACrash(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.rememberThree()
		f.Agent.Play(slowly(`[{"notes": [1], "into": ""}]`))
		f.Ask(ops, "alice", "/memory compact")
		synctest.Wait()
		f.Crash()
		f.Start()
		assert.Contains(t, f.Next(ops), "1 of its entries became 0")
	})
}

func TestALargeMemoryIsCompactedAPartAtATime(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.file().write(filler(3000))
		f.Agent.Play(answer(`[{"notes": [1], "into": ""}]`))
		f.Ask(ops, "alice", "/memory compact")
		assert.Contains(t, f.Next(ops), "goes on with the rest")
		f.Ask(ops, "alice", "/memory compact")
		assert.NotContains(t, f.Next(ops), "goes on with the rest")
		assert.Len(t, f.file().facts(), 2998)
		assert.True(t, strings.HasPrefix(f.file().read(), "- Routine note 1 "), "the second went on from where the first stopped")
	})
}

func TestCompactionIsSubjectToBudgets(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.rememberThree()
		assert.Equal(t, "The budget is spent.", f.Ask(ops, "alice", "/memory compact"))
	}, func(_ *memory.Config, config *channelbase.Config) {
		config.Features = append(config.Features, channelbase.Hooks{Admit: func(context.Context, *channelbase.Turn) error {
			return &channelbase.Refusal{Reason: "budget", Text: channelbase.Verbatim("The budget is spent.")}
		}})
	})
}
