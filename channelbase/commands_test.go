package channelbase_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/router"
	"qtag/store"
)

func TestCommandsAreAnsweredAtOnceHoweverTheyAreTyped(t *testing.T) {
	scenario(t, withSettings(settings{Language: channelbase.English}), func(t *testing.T, h *harness) {
		h.Say(ops, "alice", "work 1m say *done*")
		h.Say(ops, "bob", "say next")
		synctest.Wait()
		for _, typed := range []string{"/who", " /WHO ", "／ｗｈｏ", "/who。", "\u200b/ who\r\n", "/队列"} {
			said := h.Ask(ops, "carol", typed)
			assert.Contains(t, said, `Running: “work 1m say \*done\*” (Alice), ref T1, asked 0s ago`, typed)
			assert.Contains(t, said, "Waiting: “say next” (Bob)")
			assert.NotContains(t, said, h.Config.StateDir)
		}
		assert.Contains(t, h.Ask(ops, "carol", "/help"), "`/cancel [ref]`")
		assert.Len(t, prompts(h), 1)
	})
}

func TestCancel(t *testing.T) {
	scenario(t, adaInCharge, func(t *testing.T, h *harness) {
		running, adas, bobs := h.Say(ops, "alice", "work 1m say a"), h.Say(ops, "ada", "say b"), h.Say(ops, "bob", "work 1m say c")
		synctest.Wait()
		assert.Contains(t, h.Ask(ops, "carol", "/cancel"), "only an operator")
		assert.Contains(t, h.Ask(ops, "bob", "/cancel T1"), "only an operator")
		assert.Contains(t, h.Ask(dev, "ada", "/cancel T1"), "nothing to cancel")
		assert.Contains(t, h.Ask(ops, "ada", "/cancel that"), "Cancelled “say b”", "her own comes first")
		assert.Equal(t, "running", fate(h, running))
		assert.Contains(t, h.Ask(ops, "ada", "/cancel"), "(Alice)")
		synctest.Wait()
		assert.Contains(t, h.Ask(ops, "bob", "/cancel"), "(Bob)")
		crash(h)
		time.Sleep(time.Hour)
		for _, message := range []channelbase.MessageID{running, adas, bobs} {
			assert.Equal(t, "cancelled cancelled", fate(h, message))
		}
		assert.Len(t, posted(h, ops), 5)
	})
}

func TestClearingASharedSessionTakesAnOperatorAndAConfirmation(t *testing.T) {
	scenario(t, adaInCharge, func(t *testing.T, h *harness) {
		h.Say(ops, "alice", "work 5s say a")
		synctest.Wait()
		assert.Contains(t, h.Ask(ops, "bob", "/clear confirm"), "Only an operator")
		assert.Contains(t, h.Ask(ops, "ada", "/new"), "`/clear confirm`")
		assert.Contains(t, h.Ask(ops, "ada", "/Reset　CONFIRM。"), "Cleared")
		assert.Equal(t, "a", h.Next(ops), "the running turn is not cancelled")
		crash(h)
		h.Ask(ops, "alice", "say b")
		assert.NotEqual(t, h.Agent.Turns()[0].Session, h.Agent.Turns()[1].Session)
	})
}

func TestAMessageRightAfterClearGetsTheNewSession(t *testing.T) {
	scenario(t, all(adaInCharge, func(config *channelbase.Config) { config.Scope = router.ScopeUser }), func(t *testing.T, h *harness) {
		sessions := map[router.SessionID]bool{}
		for i := range 20 {
			h.Say(ops, "alice", "/clear")
			h.Say(ops, "alice", "say a")
			synctest.Wait()
			sessions[h.Agent.Turns()[i].Session] = true
		}
		assert.Len(t, sessions, 20)
		assert.Equal(t, 1, h.Agent.OpenSessions())
	})
}

func TestAHostCanPrefixAndRemoveCommands(t *testing.T) {
	for who, prefix := range map[string]string{"/Qtag  who": "qtag ", "/tag-who": "tag-"} {
		scenario(t, func(c *channelbase.Config) { c.CommandPrefix, c.DisabledCommands = prefix, []string{"clear"} }, func(t *testing.T, h *harness) {
			assert.Contains(t, h.Ask(ops, "alice", who), "Session")
			help := h.Ask(ops, "alice", h.Channel.CommandName("help"))
			assert.Contains(t, help, "`/"+prefix+"who`")
			assert.NotContains(t, help, "clear")
			assert.Equal(t, "a", h.Ask(ops, "alice", "/who say a"))
			assert.Equal(t, "b", h.Ask(ops, "alice", h.Channel.CommandName("reset say b")))
		})
	}
}

func TestAHostsCommands(t *testing.T) {
	deploys := 0
	commands := channelbase.Hooks{Commands: []channelbase.Command{
		{Name: "note", Aliases: []string{"记住"}, Phrases: []string{"记住"}, Run: func(ctx context.Context, call *channelbase.Invocation) error {
			return call.Reply(ctx, channelbase.Verbatim("noted "+call.Args))
		}},
		{Name: "broken", Run: func(context.Context, *channelbase.Invocation) error { panic("boom") }},
		{Name: "unsaved", Run: func(ctx context.Context, call *channelbase.Invocation) error {
			return call.Commit(ctx, func(*store.Tx) (channelbase.Text, error) { return channelbase.Verbatim("saved"), errors.New("disk") })
		}},
		{Name: "deploy", Run: func(ctx context.Context, _ *channelbase.Invocation) error {
			deploys++
			<-ctx.Done()
			return ctx.Err()
		}},
	}}
	scenario(t, all(withHooks(commands), withSettings(settings{Language: channelbase.English})), func(t *testing.T, h *harness) {
		assert.Equal(t, "noted Ａ：b", h.Ask(ops, "alice", "记住： Ａ：b"))
		assert.Equal(t, "noted 周五发布 V2", h.Ask(ops, "alice", "/记住周五发布 V2"))
		assert.Equal(t, "There is nothing to cancel.", h.Ask(ops, "alice", "/取消T9"))
		assert.Equal(t, "text", h.Ask(ops, "alice", "/状态机 say text"))
		assert.Contains(t, h.Ask(ops, "alice", "/broken"), "That command failed")
		assert.Contains(t, h.Ask(ops, "alice", "/unsaved"), "That command failed")
		h.Say(ops, "alice", "/deploy")
		crash(h)
		assert.Contains(t, h.Next(ops), "was interrupted")
		assert.Equal(t, 1, deploys)
	})
}

func TestACommandThatMeetsAFullDiskIsNotCalledAFailure(t *testing.T) {
	runs := map[string]int{}
	save := func(ctx context.Context, call *channelbase.Invocation) error {
		return call.Commit(ctx, func(*store.Tx) (channelbase.Text, error) {
			if runs[call.Name]++; runs[call.Name] == 1 {
				return channelbase.Text{}, store.ErrDisk
			}
			return channelbase.Verbatim("saved"), nil
		})
	}
	commands := channelbase.Hooks{Commands: []channelbase.Command{{Name: "note", Repeatable: true, Run: save}, {Name: "deploy", Run: save}}}
	scenario(t, withHooks(commands), func(t *testing.T, h *harness) {
		assert.Equal(t, "saved", h.Ask(ops, "alice", "/note"))
		assert.Contains(t, h.Ask(ops, "alice", "/deploy"), "Check whether it took effect")
		assert.Equal(t, map[string]int{"note": 2, "deploy": 1}, runs)
	})
}

func TestCancelFindsItsReferenceAmongOtherWords(t *testing.T) {
	for _, typed := range []string{"/cancel T2。", "/cancel ref T2 please", "/取消 （编号 Ｔ２）", "/cancel `#2`", "/cancel 2 of T2", "/取消 任务T2"} {
		scenario(t, nil, func(t *testing.T, h *harness) {
			running, waiting := h.Say(ops, "alice", "work 1m say a"), h.Say(ops, "alice", "say b")
			h.Ask(ops, "alice", typed)
			assert.Equal(t, "running", fate(h, running), typed)
			assert.Equal(t, "cancelled cancelled", fate(h, waiting), typed)
		})
	}
}

func TestEveryCommandRaisesAnEvent(t *testing.T) {
	var heard []string
	hooks := channelbase.Hooks{
		Commands: []channelbase.Command{{Name: "broken", Run: func(context.Context, *channelbase.Invocation) error { return errors.New("boom") }}},
		Record: func(_ *store.Tx, event channelbase.Event) error {
			heard = append(heard, fmt.Sprint(event.Kind, " ", event.Member.ID, " ", event.Detail, " ", event.Reason))
			return nil
		},
	}
	scenario(t, all(adaInCharge, withHooks(hooks)), func(t *testing.T, h *harness) {
		for _, typed := range []string{"/who", "/reset confirm", "/broken"} {
			h.Ask(ops, "bob", typed)
		}
		assert.Equal(t, []string{"command.run bob who ", "command.run bob clear not_operator", "command.run bob broken error"}, heard)
	})
}

func TestATaskIsMaskedBeforeItIsShortened(t *testing.T) {
	const token = "sk_live_*0123456789abcdefghijklmnopqrstuvwxyz"
	scenario(t, func(c *channelbase.Config) { c.Secrets = []string{token} }, func(t *testing.T, h *harness) {
		_, err := h.Channel.QueueProactive(t.Context(), channelbase.ProactiveTurn{Chat: ops, Prompt: "use " + token + " work 1h"})
		require.NoError(t, err)
		assert.NotContains(t, h.Ask(ops, "bob", "/who"), "0123")
		time.Sleep(time.Hour)
		assert.NotContains(t, h.Next(ops), "0123")
	})
}
