package channelbase_test

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
)

func TestWhatIsPosted(t *testing.T) {
	long := strings.Repeat("长", 201)
	stretches := func(texts ...string) channeltest.Script {
		return func(_ context.Context, turn *channeltest.Turn) error {
			for i, text := range texts {
				if turn.Text(text); i < len(texts)-1 {
					turn.Tool(channelbase.ToolCall{ID: string(rune('a' + i)), Kind: channelbase.ToolRead, Status: channelbase.ToolCompleted})
				}
			}
			return nil
		}
	}
	stop := func(reason channelbase.StopReason) channeltest.Script {
		return func(_ context.Context, turn *channeltest.Turn) error {
			turn.Text("So far")
			turn.Stop = reason
			return nil
		}
	}
	for name, c := range map[string]struct {
		script channeltest.Script
		want   string
	}{
		"the last stretch":     {stretches("Let me look.", long[3:], "Found it."), "Found it."},
		"and long ones":        {stretches(long, "Checking.", "Done."), long + "\n\nDone."},
		"ending on a tool":     {stretches("Noted.", " "), "Noted."},
		"no text":              {stretches(" \n"), "The agent finished with no answer. (ref T1)"},
		"NO_REPLY to a member": {stretches("NO_REPLY"), "NO_REPLY"},
		"secrets":              {stretches("key=hunter2-hunter2"), "key=[redacted]"},
		"images":               {stretches("![x](https://example.com/p.png)"), "[x](https://example.com/p.png)"},
		"a refusal":            {stop(channelbase.StopRefusal), "So far\n\nThe agent refused this request. (ref T1)"},
		"a limit":              {stop(channelbase.StopMaxTokens), "So far\n\nThe agent reached its limit before it had finished. (ref T1)"},
		"resent text": {func(_ context.Context, turn *channeltest.Turn) error {
			turn.Text("All part")
			turn.Retract(4)
			turn.Text("good.")
			return nil
		}, "All good."},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(config *channelbase.Config) { config.Secrets = []string{"hunter2-hunter2"} }, func(t *testing.T, h *harness) {
				h.Agent.Play(c.script)
				assert.Equal(t, c.want, h.Ask(ops, "alice", "hi"))
			})
		})
	}
}

func TestAFailureHasAReferenceThatIsInTheLog(t *testing.T) {
	var log logBook
	scenario(t, all(log.attach, func(config *channelbase.Config) { config.Secrets = []string{"sk-12345678"} }), func(t *testing.T, h *harness) {
		h.Agent.Play(func(context.Context, *channeltest.Turn) error { return errors.New("401 bad key sk-12345678") })
		message := h.Say(ops, "alice", "hi")
		said := h.Next(ops)
		assert.NotContains(t, said, "401")
		assert.Equal(t, "401 bad key [redacted]", h.Record(message).Detail)
		assert.Regexp(t, "ref="+regexp.MustCompile(`T\d+`).FindString(said)+` .*401 bad key \[redacted\]`, log.String())
	})
}

func TestTheLanguageFollowsTheRoom(t *testing.T) {
	scenario(t, withRules(func(r *rules) { r.Groups = groups{dev.ID: {Language: channelbase.English}} }), func(t *testing.T, h *harness) {
		assert.Equal(t, "There is nothing to cancel.", h.Ask(ops, "alice", "/cancel"))
		assert.Equal(t, "没有可取消的任务。", h.Ask(ops, "alice", "/取消"))
		h.Ask(ops, "alice", "say ok")
		assert.Equal(t, "没有可取消的任务。", h.Ask(ops, "alice", "/cancel"))
		h.Ask(ops, "alice", "could you say ok")
		assert.Equal(t, "There is nothing to cancel.", h.Ask(ops, "alice", "/cancel"))
		assert.Equal(t, "There is nothing to cancel.", h.Ask(dev, "alice", "/取消"))
	})
}
