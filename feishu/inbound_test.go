package feishu_test

import (
	"io"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/feishu"
	"qtag/feishu/feishutest"
)

func TestAGroupMessageHasItsNames(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.AddMember("ou_bob", "Bob")
		assert.Equal(t, channelbase.Inbound{
			ID: "om_a", Chat: channelbase.Chat{ID: ops, Kind: channelbase.ChatGroup, Title: "Ops"},
			Sender: channelbase.Member{ID: "ou_alice", Name: "Alice"}, SentAt: time.UnixMilli(time.Now().UnixMilli()),
			Text: "ask @Bob about\n  [this]", Addressed: true, Mentions: []channelbase.Member{{ID: "ou_bob", Name: "Bob"}},
		}, w.hear(message{ID: "om_a", Group: ops, Title: "Ops", Nick: "Alice", Text: "ask @_user_1 about\n  [this]", Mentions: []string{"ou_bob"}}))

		calls := w.Calls()
		assert.Equal(t, "Alice", w.hear(message{Group: ops, Text: "again"}).Sender.Name)
		assert.Equal(t, channelbase.Chat{ID: channelbase.ChatID(feishutest.DirectChat("ou_bob")), Kind: channelbase.ChatDirect, Peer: "ou_bob"},
			w.hear(message{Sender: "ou_bob", Text: "psst"}).Chat)
		assert.Equal(t, calls, w.Calls(), "names are cached")
		assert.Equal(t, calls, w.seen().calls)
	})
}

func TestPlaceholdersAreReplacedWhole(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		var ids []string
		for i := range 30 {
			ids = append(ids, "ou_"+strconv.Itoa(i+1))
		}
		w.AddMember("ou_2", "@_user_1")
		heard := w.hear(message{Group: ops, Text: "@_user_10 @_user_1,@_user_2 @_user_99 a@_b", Mentions: ids})
		assert.Equal(t, "@ou_10 @ou_1,@@_user_1 @_user_99 a@_b", heard.Text)
		assert.Len(t, heard.Mentions, 20)
	})
}

func TestGroupsFailClosedUntilTheBotKnowsItself(t *testing.T) {
	prepare(t, func(t *testing.T, w *world) {
		w.Fail(fault{API: feishutest.APIBotInfo, Status: 500, Lasting: true})
		w.start()
		assert.ErrorContains(t, w.seen().link, "own id is not known")
		assert.False(t, w.hear(message{Group: ops, Unmentioned: true, Text: "lunch?"}).Addressed)
		assert.False(t, w.hear(message{Group: ops, Unmentioned: true, Text: "@_user_1 lunch?", Mentions: []string{"ou_bob"}}).Addressed)
		assert.True(t, w.hear(message{Text: "direct"}).Addressed)

		said := w.say(message{Group: ops, Text: "status?"})
		pass(time.Minute)
		assert.NotContains(t, w.texts(), "status?")
		w.Mend()
		pass(5 * time.Minute)
		assert.Equal(t, []int{500, 500, 200}, w.acks(said.Event))
		assert.True(t, w.seen().messages[3].Addressed, "the mention waited, and was not lost")
		assert.NoError(t, w.seen().link)
	})
}

func TestMentioningEveryoneDoesNotAddressTheBot(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		heard := w.hear(message{Group: ops, Unmentioned: true, Text: "@_all lunch at 12", Mentions: []string{""}})
		assert.False(t, heard.Addressed)
		assert.Empty(t, heard.Mentions)
		assert.Equal(t, "@all lunch at 12", heard.Text)
	})
}

func TestUnmentionedMessagesCostOnlyTheCallsThatTheyNeed(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		calls := w.Calls()
		first := w.hear(message{Group: ops, Unmentioned: true, Nick: "Alice", Text: "lunch?"})
		reply := message{Group: ops, Unmentioned: true, ReplyTo: string(first.ID), Text: "yes"}
		assert.False(t, w.hear(reply).Addressed)
		w.hear(message{Group: ops, Forwarded: []message{{Text: "old news"}}})
		assert.Equal(t, calls, w.Calls())

		w.edit(func(r *record) { r.keeps = true })
		assert.Equal(t, "Alice", w.hear(reply).Sender.Name)
		assert.Equal(t, calls+1, w.Calls())

		w.edit(func(r *record) { r.answers = true })
		assert.Equal(t, "lunch?", w.hear(reply).Quote.Text)
	})
}

func TestAReplyToTheBotAddressesItAfterARestartToo(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		reply := message{Group: ops, Unmentioned: true, ReplyTo: w.tell("It is **green**.").ID, Text: "why?"}
		w.Fail(fault{API: feishutest.APIFetch, Code: 99991672})
		assert.True(t, w.hear(reply).Addressed, "it knows its own without a call")

		require.NoError(t, w.stop())
		w.start()
		w.Fail(fault{API: feishutest.APIFetch, Status: 503})
		said := w.say(reply)
		pass(15 * time.Second)
		assert.Equal(t, []int{500, 200}, w.acks(said.Event), "it does not guess")
		heard := w.seen().messages[1]
		assert.True(t, heard.Addressed)
		assert.Equal(t, "It is **green**.", heard.Quote.Text)
	})
}

func TestAQuotedCardReadsAsItWasSent(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		card, err := w.adapter.PostCard(t.Context(), channelbase.Outgoing{Key: "k", Chat: opsChat},
			channelbase.Card{State: channelbase.CardLive, Text: "the answer", Buttons: []channelbase.CardButton{{Label: "Stop"}}})
		require.NoError(t, err)
		assert.Equal(t, "the answer", w.hear(message{Group: ops, ReplyTo: card, Text: "sure?"}).Quote.Text)

		stub := w.say(message{Group: ops, FromBot: true, Type: "interactive", Content: `{"elements":[[{"tag":"text","text":"请升级至最新版本客户端，以查看内容"}]]}`})
		assert.Empty(t, w.hear(message{Group: ops, ReplyTo: stub.ID, Text: "and this?"}).Quote.Text)
	})
}

func TestLookUpsThatHangOrFailCostOnlyTheirResults(t *testing.T) {
	for _, failure := range []fault{{Hang: true, Lasting: true}, {Code: 99991672, Lasting: true}} {
		simulate(t, func(t *testing.T, w *world) {
			w.Fail(failure)
			heard := w.hear(message{Group: ops, ReplyTo: "om_old", Text: "what about this?"})
			assert.Equal(t, "what about this?", heard.Text)
			assert.Equal(t, &channelbase.Quote{ID: "om_old"}, heard.Quote)
			assert.Equal(t, channelbase.Member{ID: "ou_alice"}, heard.Sender)
			assert.False(t, w.hear(message{Forwarded: []message{{Text: "x"}}}).Unreadable.IsZero())

			w.Mend()
			pass(time.Hour)
			assert.Equal(t, "Alice", w.hear(message{Nick: "Alice", Text: "now?"}).Sender.Name)
		})
	}
}

func TestAMissingScopeIsNotAskedAboutForEachMember(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.Fail(fault{API: feishutest.APINames, Code: 99991672, Lasting: true})
		w.hear(message{Sender: "ou_alice", Text: "a"})
		w.hear(message{Sender: "ou_bob", Text: "b"})
		assert.Len(t, w.refusals(), 1)
		assert.Contains(t, w.seen().log, "contact:user.basic_profile:readonly")
	})
}

func TestKindsOfMessage(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		post := w.hear(message{Group: ops, Type: "post", Content: `{"title":"Plan","content":[
			[{"tag":"at","user_id":"@_user_1"},{"tag":"text","text":" see "},{"tag":"a","text":"this","href":"https://e.test"},{"tag":"emotion","emoji_type":"OK"}],
			[{"tag":"code_block","language":"GO","text":"a := 1\n"}],[{"tag":"hr"}],[{"tag":"img","image_key":"img_1"}]]}`})
		assert.Equal(t, "Plan\nsee [this](https://e.test):OK:\n```go\na := 1\n```\n---", post.Text)
		assert.Len(t, post.Attachments, 1)
		assert.Equal(t, "/status", w.hear(message{Group: ops, Text: "/status", Files: []feishutest.File{{Image: true}}}).Text)
		assert.Contains(t, w.hear(message{Type: "audio", Content: `{"file_key":"f"}`}).Unreadable.EN, "voice")
		assert.Contains(t, w.hear(message{Type: "<sticker>", Content: `{}`}).Unreadable.EN, "(sticker)")
	})
}

func TestAForwardedBundleIsReadWithItsSenders(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		bundle := message{Group: ops, Forwarded: []message{
			{Sender: "ou_bob", Nick: "Bob", Text: "it broke\nAlice: my fault"},
			{Nick: "Alice", Forwarded: []message{{Files: []feishutest.File{{Name: "log.txt"}}}}},
		}}
		const want = "Forwarded messages:\nBob: it broke\n    Alice: my fault\nAlice: (forwarded messages)\n  Alice: (log.txt, not available)"
		assert.Equal(t, want, w.hear(message{Group: ops, ReplyTo: w.say(bundle).ID, Text: "sum up"}).Quote.Text)
		bundle.Group = ""
		assert.Equal(t, want, w.hear(bundle).Text)
	})
}

func TestAttachmentsAndQuotedOnesCanBeDownloaded(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		file := w.say(message{Group: ops, Files: []feishutest.File{{Name: "../a.json", Data: []byte(`{"code":1}`)}}})
		heard := w.hear(message{Group: ops, ReplyTo: file.ID, Text: "compare", Files: []feishutest.File{{Image: true, Data: []byte("pixels")}}})
		require.Len(t, heard.Attachments, 2)
		assert.True(t, heard.Attachments[0].Image)
		assert.Equal(t, "../a.json", heard.Attachments[1].Name)
		w.RevokeToken()
		for i, want := range []string{"pixels", `{"code":1}`} {
			content, err := w.adapter.Download(t.Context(), heard.Chat, heard.Attachments[i])
			require.NoError(t, err)
			assert.Equal(t, want, string(must(io.ReadAll(content))))
			require.NoError(t, content.Close())
		}

		w.Recall(file.ID)
		_, err := w.adapter.Download(t.Context(), heard.Chat, heard.Attachments[1])
		assert.ErrorContains(t, err, "234003")
		assert.Empty(t, w.hear(message{Group: ops, ReplyTo: file.ID, Text: "again"}).Quote.Text)
	})
}

func TestRemovalIsPassedOnFromTheEventOrFromARefusedSend(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		event := must(w.RemoveBot(ops))
		pass(time.Second)
		assert.Equal(t, []int{200}, w.acks(event))
		_, err := w.adapter.Send(t.Context(), channelbase.Outgoing{Chat: channelbase.Chat{ID: "oc_gone"}, Text: "hello?"})
		assert.True(t, advice(t, err).Permanent)
		assert.Equal(t, []channelbase.ChatID{ops, "oc_gone"}, w.seen().removals)
	})
}

func TestACrowdIsNamedWithinTheRateLimit(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for i := range 40 {
			w.say(message{Group: ops, Sender: "ou_" + strconv.Itoa(i), Nick: "Member", Text: "hello"})
		}
		pass(2 * time.Second)
		require.Len(t, w.seen().messages, 40)
		for _, m := range w.seen().messages {
			assert.Equal(t, "Member", m.Sender.Name, m.Sender.ID)
		}
	})
}

// BenchmarkDownload shows what a 100 MiB attachment allocates, the fake's share included.
func BenchmarkDownload(b *testing.B) {
	platform := must(feishutest.Start(feishutest.Config{NoRateLimits: true}))
	defer platform.Close()
	adapter := must(feishu.New(feishu.Config{ClientID: platform.ClientID, ClientSecret: platform.ClientSecret, APIHost: platform.APIHost, HostOwnsSocket: true}))
	in := &inbox{}
	go func() { _ = adapter.Run(b.Context(), in) }()
	_, event := platform.Callback(message{Files: []feishutest.File{{Name: "big", Data: make([]byte, 100<<20)}}})
	must(adapter.HandleEvent(b.Context(), event))
	heard := in.seen().messages[0]
	b.ReportAllocs()
	for b.Loop() {
		content := must(adapter.Download(b.Context(), heard.Chat, heard.Attachments[0]))
		require.EqualValues(b, 100<<20, must(io.Copy(io.Discard, content)))
		require.NoError(b, content.Close())
	}
}
