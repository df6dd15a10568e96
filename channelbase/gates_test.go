package channelbase_test

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/store"
)

type (
	rules    = channelbase.Rules
	settings = channelbase.RoomSettings
	groups   = map[channelbase.ChatID]settings
	users    = []channelbase.UserID
)

func TestGates(t *testing.T) {
	dm, alice := channeltest.Direct("alice"), settings{AllowedUsers: users{"alice"}}
	for name, c := range map[string]struct {
		rules       rules
		chat        channelbase.Chat
		sender      channelbase.UserID
		unaddressed bool
		want        channelbase.Reason
	}{
		"no settings admit no group": {rules{}, ops, "alice", false, "groups_disabled"},
		"nor a direct chat":          {rules{}, dm, "alice", false, "sender_not_allowed"},
		"a listed user's direct":     {rules{Defaults: alice}, dm, "alice", true, ""},
		"direct chats off":           {rules{Defaults: alice, DMPolicy: "disabled"}, dm, "alice", false, "dm_disabled"},
		"a listed group":             {rules{GroupPolicy: "allowlist", SenderPolicy: "open", Groups: groups{ops.ID: {}}}, ops, "bob", false, ""},
		"ids keep their case":        {rules{GroupPolicy: "allowlist", SenderPolicy: "open", Groups: groups{"cidops+/==": {}}}, ops, "bob", false, "not_allowlisted"},
		"the star admits nothing":    {rules{GroupPolicy: "allowlist", SenderPolicy: "open", Groups: groups{"*": {}}}, channeltest.Group("*"), "bob", false, "not_allowlisted"},
		"the group comes first":      {rules{GroupPolicy: "allowlist"}, ops, "bob", true, "not_allowlisted"},
		"then the mention":           {rules{GroupPolicy: "open"}, ops, "bob", true, "mention_required"},
		"then the sender":            {rules{GroupPolicy: "open", Defaults: alice}, ops, "bob", false, "sender_not_allowed"},
		"mention waived for all":     {rules{GroupPolicy: "open", SenderPolicy: "open", Groups: groups{ops.ID: {Instructions: "x"}, "*": {RequireMention: new(false)}}}, ops, "bob", true, ""},
		"a group's own list":         {rules{GroupPolicy: "open", Defaults: alice, Groups: groups{ops.ID: {AllowedUsers: users{"bob"}}}}, ops, "alice", false, "sender_not_allowed"},
		"groups never cover direct":  {rules{Groups: groups{"*": alice, dm.ID: alice}}, dm, "alice", false, "sender_not_allowed"},
		"admins are admitted":        {rules{GroupPolicy: "open", Defaults: settings{Admins: users{"ada"}}}, ops, "ada", false, ""},
		"an empty id matches none":   {rules{GroupPolicy: "open", Defaults: settings{AllowedUsers: users{""}}}, ops, "", false, "sender_not_allowed"},
		"open is not for strangers":  {open, dm, "alice", false, "not_in_admitted_group"},
		"a group with no id":         {open, channelbase.Chat{Kind: "group"}, "alice", false, "no_chat_id"},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(config *channelbase.Config) { config.Policy = c.rules }, func(t *testing.T, h *harness) {
				message := h.Message(c.chat, c.sender, "say hi")
				message.Addressed = !c.unaddressed
				h.Deliver(message)
				if c.want == "" {
					assert.Equal(t, "hi", h.Next(c.chat))
					return
				}
				assert.Equal(t, "refused "+string(c.want), fate(h, message.ID))
				assert.Empty(t, posted(h, c.chat))
				assert.Empty(t, prompts(h))
			})
		})
	}
}

func TestADirectChatFollowsMembershipOfAnAdmittedGroup(t *testing.T) {
	admitted := groups{ops.ID: {}}
	scenario(t, withRules(func(r *rules) { r.GroupPolicy, r.Groups = "allowlist", admitted }), func(t *testing.T, h *harness) {
		h.Say(dev, "bob", "say hi")
		assert.Equal(t, "refused not_in_admitted_group", fate(h, h.Say(channeltest.Direct("bob"), "bob", "say hi")))
		h.Ask(ops, "alice", "say hi")
		assert.Equal(t, "hi", h.Ask(channeltest.Direct("alice"), "alice", "say hi"))

		h.Stop()
		admitted = groups{dev.ID: {}}
		h.Start()
		assert.Equal(t, "refused not_in_admitted_group", fate(h, h.Say(channeltest.Direct("alice"), "alice", "say hi")))
	})
}

func TestWhoIsAnOperator(t *testing.T) {
	for name, c := range map[string]struct {
		settings settings
		chat     channelbase.Chat
		want     map[channelbase.UserID]channelbase.Role
	}{
		"admins":   {settings{Admins: users{"ada"}, AllowedUsers: users{"bob"}}, ops, map[channelbase.UserID]channelbase.Role{"ada": channelbase.RoleAdmin, "bob": channelbase.RoleMember}},
		"listed":   {settings{AllowedUsers: users{"bob"}}, ops, map[channelbase.UserID]channelbase.Role{"bob": channelbase.RoleOperator, "eve": channelbase.RoleMember}},
		"anyone":   {settings{}, ops, map[channelbase.UserID]channelbase.Role{"eve": channelbase.RoleOperator, "": channelbase.RoleMember}},
		"unpaired": {settings{}, channeltest.Direct("eve"), map[channelbase.UserID]channelbase.Role{"eve": channelbase.RoleMember}},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, withSettings(c.settings), func(t *testing.T, h *harness) {
				h.Ask(ops, "eve", "say hi")
				for user, want := range c.want {
					access, err := h.Channel.Access(t.Context(), c.chat, user)
					require.NoError(t, err)
					assert.Equal(t, channelbase.Access{Role: want}, access, user)
				}
			})
		})
	}
}

var pairingCode = regexp.MustCompile(`[A-Z2-9]{8}`)

func TestPairing(t *testing.T) {
	scenario(t, withRules(func(r *rules) { r.GroupPolicy, r.SenderPolicy = "pairing", "pairing" }), func(t *testing.T, h *harness) {
		records, dm := h.Channel.Records(), channeltest.Direct("bob")
		code := pairingCode.FindString(h.Ask(dm, "bob", "say hi"))
		for range 5 {
			h.Say(dm, "bob", "say hi")
		}
		require.Len(t, posted(h, dm), 3, "a stranger cannot spend the call quota")
		assert.Contains(t, h.Next(dm), code)
		h.Next(dm)

		_, err := records.ApprovePairing(t.Context(), "other", code)
		require.ErrorIs(t, err, channelbase.ErrNoPairing)
		paired, err := records.ApprovePairing(t.Context(), "", " "+strings.ToLower(code[:4])+"－"+code[4:]+"\r\n")
		require.NoError(t, err)
		assert.Equal(t, "Bob", paired.Name)
		assert.Equal(t, "hi", h.Ask(dm, "bob", "say hi"))
		assert.Contains(t, h.Ask(dm, "bob", "/status"), "an operator")

		stale := pairingCode.FindString(h.Ask(ops, "bob", "say hi"))
		time.Sleep(time.Hour)
		_, err = records.ApprovePairing(t.Context(), "test", stale)
		require.ErrorIs(t, err, channelbase.ErrNoPairing)
		_, err = records.ApprovePairing(t.Context(), "test", pairingCode.FindString(h.Ask(ops, "bob", "say hi")))
		require.NoError(t, err)
		assert.Equal(t, "hi", h.Ask(ops, "bob", "say hi"))

		require.NoError(t, records.RevokePairing(t.Context(), "test", "bob"))
		assert.Contains(t, h.Ask(dm, "bob", "say hi"), "pairing code")
		list, err := records.Pairings(t.Context(), "")
		require.NoError(t, err)
		assert.Len(t, list, 2)
	})
}

func TestARefusedGroupIsLoggedOnceAndListed(t *testing.T) {
	var log logBook
	scenario(t, all(log.attach, withRules(func(r *rules) { r.GroupPolicy = "allowlist" })), func(t *testing.T, h *harness) {
		h.Say(ops, "alice", "one")
		h.Crash()
		h.Start()
		h.Say(ops, "alice", "two")
		assert.Equal(t, 1, strings.Count(log.String(), ops.Title))
		assert.Contains(t, log.String(), "admit nobody")
		rooms, err := h.Channel.Records().Rooms(t.Context(), "")
		require.NoError(t, err)
		require.Len(t, rooms, 1)
		assert.Equal(t, ops, rooms[0].Chat)
		assert.Equal(t, channelbase.ReasonNotAllowlisted, rooms[0].ShutOut)
	})
}

func TestContentThatCannotRunIsRefusedInWords(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		fits := "say ok " + strings.Repeat("x", channelbase.MaxTextBytes-7)
		assert.Equal(t, "ok", h.Ask(ops, "alice", fits))
		assert.Contains(t, h.Ask(ops, "alice", fits+"x"), "too long: 257 KiB, and the limit is 256 KiB")
		assert.Contains(t, h.Ask(ops, "alice", " \u3000"), "no text")
		sticker := h.Message(ops, "alice", "")
		sticker.Unreadable = channelbase.Text{EN: "I cannot read stickers."}
		h.Deliver(sticker)
		assert.Equal(t, "I cannot read stickers.", h.Next(ops))
		assert.Len(t, prompts(h), 1)
	})
}

func TestAFullRoomRefusesTurnsButNotCommandsOrOtherRooms(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		h.Say(ops, "alice", "work 1m say first")
		synctest.Wait()
		for range channelbase.MaxWaiting {
			h.Say(ops, "bob", "say next")
		}
		assert.Contains(t, h.Ask(ops, "bob", "say extra"), "The queue is full")
		assert.Contains(t, h.Ask(ops, "bob", "/status"), "1 running, 100 waiting")
		assert.Equal(t, "hi", h.Ask(dev, "bob", "say hi"))
		_, err := h.Channel.QueueProactive(t.Context(), channelbase.ProactiveTurn{Chat: ops, Prompt: "x"})
		assert.ErrorContains(t, err, "queue_full")
	})
}

func TestNothingIsAcknowledgedBeforeItIsCommitted(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		unblock, acked := make(chan struct{}), make(chan error, 1)
		go func() { _ = h.Config.Store.Write(t.Context(), func(*store.Tx) error { <-unblock; return nil }) }()
		synctest.Wait()
		go func() { acked <- h.Platform.Deliver(t.Context(), h.Message(ops, "alice", "say hi")) }()
		time.Sleep(30 * time.Second)
		assert.Empty(t, acked)
		close(unblock)
		require.NoError(t, <-acked)
		assert.Equal(t, "hi", h.Next(ops))

		require.NoError(t, h.Config.Store.Close())
		assert.ErrorIs(t, h.Platform.Deliver(t.Context(), h.Message(ops, "alice", "say lost")), store.ErrClosed)
	})
}

func TestARedeliveredMessageRunsOnce(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		message, command := h.Message(ops, "alice", "work 65s say done"), h.Message(ops, "alice", "/who")
		for range 2 {
			h.Deliver(message)
			h.Deliver(command)
			time.Sleep(time.Minute)
		}
		h.Crash()
		h.Start()
		time.Sleep(47 * time.Hour)
		h.Deliver(message)
		assert.Len(t, prompts(h), 1)
		assert.Len(t, posted(h, ops), 2)
	})
}

func TestOldRecordsAreRemoved(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		h.Ask(ops, "alice", "say hi")
		h.Ask(ops, "alice", "")
		for _, want := range []struct {
			after   time.Duration
			records int
		}{{47 * time.Hour, 2}, {3 * time.Hour, 1}, {116 * time.Hour, 1}, {4 * time.Hour, 0}} {
			time.Sleep(want.after)
			history, err := h.Channel.Records().History(t.Context(), channelbase.Room{Channel: "test", Chat: ops}, 10)
			require.NoError(t, err)
			assert.Len(t, history, want.records)
		}
	})
}

func TestInvisibleCharactersAreNoRequest(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		assert.Equal(t, "refused empty", fate(h, h.Say(ops, "alice", "\u200b\u2005\ufeff")))
	})
}
