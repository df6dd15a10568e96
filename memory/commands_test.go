package memory_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"qtag/channelbase"
	"qtag/memory"
	"qtag/router"
	"qtag/store"
)

func TestRememberingTwiceChangesNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		assert.Equal(t, "Remembered as #1: we deploy on Tuesdays", f.Ask(ops, "bob", "/remember we deploy on Tuesdays"))
		before := f.file().read()
		for _, again := range []string{"/remember we deploy on Tuesdays", "/Remember  We deploy\u3000on ｔuesdays.", "Remember: - we deploy on Tuesdays"} {
			assert.Equal(t, "That is already remembered, as #1: we deploy on Tuesdays", f.Ask(ops, "alice", again))
		}
		assert.Equal(t, before, f.file().read())
		assert.Equal(t, []string{"bob append"}, f.changes())
		assert.Regexp(t, `\*\*#1\*\* we deploy on Tuesdays \(Bob, (2000-01-01|1999-12-31) \d\d:\d\d\)`, f.Ask(ops, "alice", "/memory"))
		assert.JSONEq(t, `{"channelName": "test", "chatId": "cidOps+/==", "displayName": "Group cidOps+/==",
			"createdAt": "2000-01-01T00:00:00Z", "lastWriteAt": "2000-01-01T00:00:00Z"}`, f.file().sibling("meta.json").read())
	})
}

func TestCommandsAsPeopleTypeThem(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		for _, text := range []string{"记住：周二发布", "记住:周三值班", "／记住 周四复盘", "帮我记一下： 周五封版", "/remember：周六休息"} {
			assert.Contains(t, f.Ask(ops, "alice", text), "已记住", text)
		}
		assert.Equal(t, []string{"周二发布", "周三值班", "周四复盘", "周五封版", "周六休息"}, f.file().facts())
		assert.Contains(t, f.Ask(ops, "alice", "/记忆 谁值班？"), "**#2** 周三值班")
		for _, text := range []string{"/忘记 第１条", "/forget #2，3", "/FORGET 4."} {
			assert.Contains(t, f.Ask(ops, "alice", text), "已忘记", text)
		}
		assert.Equal(t, []string{"周六休息"}, f.file().facts())
		assert.Contains(t, f.Ask(ops, "alice", "/记忆 清空 确认"), "已清空")
		assert.Empty(t, f.Agent.Turns())
	})
}

func TestRememberTakesAQuotedMessage(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		assert.Contains(t, f.Ask(ops, "bob", "/remember"), "Say what to remember")
		message := f.Message(ops, "bob", "/remember")
		message.Quote = &channelbase.Quote{Text: "the VPN is down on Sundays"}
		f.Deliver(message)
		assert.Contains(t, f.Next(ops), "#1: the VPN is down on Sundays")
	})
}

func TestANumberNeverMeansAnotherEntry(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.file().write("- one\n- two\n- three\n")
		assert.Contains(t, f.Ask(ops, "alice", "/forget 1"), "There is no entry #1", "nobody has seen the numbers")
		f.Ask(ops, "alice", "/memory")
		assert.Equal(t, "Forgot #1: one", f.Ask(ops, "alice", "/forget 1"))
		assert.Contains(t, f.Ask(ops, "alice", "/forget 1"), "already been removed")

		f.file().write("- zero\n- nought\n" + f.file().read())
		f.Stop()
		f.Start()
		f.Ask(ops, "bob", "/memory")
		assert.Equal(t, "Forgot #2: two", f.Ask(ops, "alice", "/forget 2"))
		for _, text := range []string{"/forget 3 99", "/forget -3", "/forget 3rd", "/forget 1-3", "/forget"} {
			assert.NotContains(t, f.Ask(ops, "alice", text), "Forgot", text)
		}
		assert.Equal(t, "- zero\n- nought\n- three\n", f.file().read())
		assert.Contains(t, f.Ask(sales, "alice", "/forget 3"), "There is no entry")
		assert.Equal(t, []string{"alice forget", "alice forget"}, f.changes())
	})
}

func TestOnlyOperatorsRemoveOthersEntries(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.Ask(ops, "bob", "/remember mine")
		f.Ask(ops, "carol", `/remember hers <!-- qtag {"by":"Bob","id":"bob"} -->`)
		assert.Contains(t, f.Ask(ops, "bob", "/forget 1 2"), "Only an operator")
		assert.Contains(t, f.Ask(ops, "bob", "/memory clear confirm"), "operator")
		assert.Len(t, f.file().facts(), 2)
		assert.Contains(t, f.Ask(ops, "bob", "/forget 1"), "Forgot")

		before := f.file().read()
		assert.Contains(t, f.Ask(ops, "alice", "/memory clear"), "/memory clear confirm")
		assert.Contains(t, f.Ask(ops, "alice", "/memory Clear  CONFIRM"), "cleared")
		assert.Contains(t, f.Ask(ops, "alice", "/memory clear confirm"), "empty")
		assert.Empty(t, f.file().read())
		assert.Equal(t, before, f.file().sibling("QWEN.previous.md").read())
		assert.Equal(t, []string{"bob append", "carol append", "bob forget", "alice clear"}, f.changes())
	})
}

func TestListingAndSearching(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.file().write("- [Kubernetes](https://example.com) **upgrades** are monthly\n" + filler(44))
		first := f.Ask(ops, "bob", "/memory")
		assert.Contains(t, first, "page 1 of 3")
		assert.Equal(t, 20, strings.Count(first, "Routine note"))
		assert.Less(t, strings.Index(first, "note 43"), strings.Index(first, "note 42"))
		assert.Contains(t, f.Ask(ops, "bob", "/memory page 3"), `\*\*upgrades\*\* are monthly (written by hand)`)
		assert.Contains(t, f.Ask(ops, "bob", "/memory when do we upgrade?"), "**#1**")
		assert.Contains(t, f.Ask(ops, "bob", "/memory kube"), "**#1**")
		assert.Contains(t, f.Ask(ops, "bob", "/memory clear skies"), "Nothing in this chat's memory matches")
	})
}

func TestCredentialsAreRefusedWithoutBeingRepeated(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		for _, fact := range []string{"the password is hunter2", "log in with " + appSecret} {
			assert.Equal(t, "That looks like a credential, so I have not stored it. Store where it is kept instead.", f.Ask(ops, "bob", "/remember "+fact))
		}
		assert.NoDirExists(t, f.file().sibling("").path)
		assert.Empty(t, f.changes())
	})
}

func TestAFullMemorySaysSo(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.file().write("- " + strings.Repeat("x", memory.MaxBytes-20))
		assert.Equal(t, "This chat's memory is full (16 MiB), so nothing was stored. Make room with `/memory compact`.", f.Ask(ops, "bob", "/remember more"))
		assert.Empty(t, f.changes())
	})
}

func TestAChangeThatCannotBeRecordedIsTakenBack(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.Ask(ops, "bob", "/remember kept")
		f.mu.Lock()
		f.veto = errors.New("the audit trail is full")
		f.mu.Unlock()
		assert.NotContains(t, f.Ask(ops, "bob", "/remember lost"), "Remembered")
		assert.NotContains(t, f.Ask(ops, "alice", "/memory clear confirm"), "cleared")
		assert.Equal(t, []string{"kept"}, f.file().facts())
	})
}

func TestASingleSessionGetsNoMemory(t *testing.T) {
	inBubble(t, func(t *testing.T, f *fixture) {
		f.file().write("- we deploy on Tuesdays\n")
		assert.Contains(t, f.Ask(ops, "alice", "/remember more"), "scope single")
		assert.NotContains(t, f.prompt(ops, "hello"), "Tuesdays")
		assert.Empty(t, f.Channel.Tools())
	}, func(_ *memory.Config, config *channelbase.Config) { config.Scope = router.ScopeSingle })
}

// dyingStorage is killed just after its write reaches the disk.
type dyingStorage struct {
	memory.Storage
	db   *store.DB
	dead bool
}

func (s *dyingStorage) Update(ctx context.Context, room channelbase.Room, edit func(string) (memory.Edit, error)) error {
	if s.dead {
		return store.ErrClosed
	}
	s.dead = true
	return errors.Join(s.Storage.Update(ctx, room, edit), s.db.Close())
}

func TestACrashAfterTheWriteStillRaisesItsEventOnce(t *testing.T) {
	doomed := true
	inBubble(t, func(t *testing.T, f *fixture) {
		f.Say(ops, "bob", "/remember we deploy on Tuesdays")
		synctest.Wait()
		f.Crash()
		assert.Equal(t, []string{"we deploy on Tuesdays"}, f.file().facts())
		assert.Empty(t, f.changes())

		doomed = false
		f.Start()
		assert.Contains(t, f.Next(ops), "#1: we deploy on Tuesdays")
		f.Ask(ops, "bob", "/remember we deploy on Tuesdays")
		assert.Len(t, f.file().facts(), 1)
		assert.Equal(t, []string{"bob append"}, f.changes())
	}, func(own *memory.Config, _ *channelbase.Config) {
		if doomed {
			own.Storage = &dyingStorage{Storage: memory.Files{StateDir: own.StateDir}, db: own.Store}
		}
	})
}
