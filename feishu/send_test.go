package feishu_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/feishu/feishutest"
)

func TestASendWhoseReplyWasLostIsShownOnce(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		asked := w.hear(message{Group: ops, Text: "status?"})
		out := channelbase.Outgoing{Key: strings.Repeat("k", 60), Chat: opsChat, ReplyTo: asked.ID, Text: "green"}
		w.Fail(fault{API: feishutest.APIReply, Hang: true, TakesEffect: true})
		_, err := w.adapter.Send(t.Context(), out)
		assert.Equal(t, channelbase.SendError{OutcomeUnknown: true}, advice(t, err))
		w.Recall(string(asked.ID)) // So the second attempt takes the other way.
		assert.EqualValues(t, asked.ID, w.send(out).ReplyTo)
		assert.Len(t, w.Posts(ops), 1)
	})
}

func TestARejectedTokenIsReplacedWithinTheSend(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for range 10 {
			pass(47 * time.Minute)
			w.tell("on time")
		}
		assert.Empty(t, w.refusals(), "the token is renewed before it expires")
		w.RevokeToken()
		w.send(channelbase.Outgoing{Key: "k", Chat: opsChat, Text: "after idle hours"})
		assert.Len(t, w.refusals(), 1)
		assert.Len(t, w.Posts(ops), 11)
		assert.Equal(t, w.Calls(), w.seen().calls)
	})
}

func TestColdSendsReachGroupsAndMembers(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.AddMember("ou_bob", "Bob")
		assert.Equal(t, ops, w.tell("report").Chat)
		direct := feishutest.DirectChat("ou_bob")
		for _, chat := range []channelbase.Chat{{ID: "ou_bob"}, {ID: "dm", Peer: "ou_bob"}, {ID: channelbase.ChatID(direct), Peer: "ou_bob"}} {
			chat.Kind = channelbase.ChatDirect
			assert.Equal(t, direct, w.send(channelbase.Outgoing{Chat: chat, Text: "hello"}).Chat)
		}
	})
}

func TestAnswersStayInTheirThreadOrElseReachTheChat(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		root := w.hear(message{Group: ops, Thread: "omt_a", Text: "topic"})
		asked := w.hear(message{Group: ops, Thread: "omt_a", Text: "more"})
		assert.EqualValues(t, "omt_a", asked.Thread)
		assert.Equal(t, "@Tag topic", asked.Quote.Text)
		assert.Empty(t, w.hear(message{Group: ops, ReplyTo: w.tell("x").ID, Text: "a reply is no thread"}).Thread)

		for _, out := range []channelbase.Outgoing{{ReplyTo: asked.ID}, {ReplyHandle: asked.ReplyHandle}, {ReplyHandle: "omt_b om_b"}} {
			out.Chat, out.Thread, out.Text = opsChat, "omt_a", "in the thread"
			assert.Equal(t, "omt_a", w.send(out).Thread)
		}
		assert.Equal(t, 1, w.Calls(feishutest.APIHistory))

		w.Recall(string(root.ID))
		for _, out := range []channelbase.Outgoing{{ReplyTo: root.ID}, {ReplyTo: "om_unknown"}, {Thread: "omt_unknown"}} {
			out.Chat, out.Text = opsChat, "in the chat"
			post := w.send(out)
			assert.Equal(t, []string{ops, "", "post"}, []string{post.Chat, post.ReplyTo, post.Type})
		}
	})
}

func TestRefusalsAreClassifiedByCode(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for _, c := range []struct {
			fault fault
			want  channelbase.SendError
		}{
			{fault{Code: 230020}, channelbase.SendError{RetryAfter: time.Second}},
			{fault{Code: 99991400, Status: 429, Header: http.Header{"X-Ogw-Ratelimit-Reset": {"52"}}}, channelbase.SendError{RetryAfter: 52 * time.Second}},
			{fault{Code: 99991403}, channelbase.SendError{RetryAfter: time.Minute}},
			{fault{Code: 230049}, channelbase.SendError{OutcomeUnknown: true}},
			{fault{Code: 230028, Body: "leaks " + w.ClientSecret}, channelbase.SendError{Permanent: true}},
			{fault{Code: 230035}, channelbase.SendError{Permanent: true}},
			{fault{Status: 503}, channelbase.SendError{}},
			{fault{Status: 403, Body: "<html>firewall"}, channelbase.SendError{}},
			{fault{Status: 200, Body: "<html>portal"}, channelbase.SendError{OutcomeUnknown: true}},
			{fault{}, channelbase.SendError{OutcomeUnknown: true}},
		} {
			w.Fail(c.fault)
			_, err := w.adapter.Send(t.Context(), channelbase.Outgoing{Key: "k", Chat: opsChat, Text: "hello"})
			assert.Equal(t, c.want, advice(t, err), "%+v", c.fault)
			assert.NotContains(t, err.Error(), w.ClientSecret)
		}
		assert.Empty(t, w.Posts(ops))
	})
}

func TestAReportWithManyTablesArrives(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		post := w.tell(tables(7))
		assert.Equal(t, "interactive", post.Type)
		assert.Equal(t, 7, strings.Count(post.Text, "| 1 | 2 |"))
		assert.Empty(t, w.refusals())

		w.Fail(fault{Code: 230099, Body: "ErrCode: 11310; ErrMsg: card table number over limit"})
		post = w.tell(tables(7))
		assert.Equal(t, []string{"post", tables(7)}, []string{post.Type, post.Text})
	})
}

func TestLinksThatAreNotHTTPAreShownAsText(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		assert.Equal(t, "See a.go (src/a.go), [docs](https://e.test) and `m[k](x)`.", w.tell("See [a.go](src/a.go), [docs](https://e.test) and `m[k](x)`.").Text)
		assert.Empty(t, w.refusals())
		assert.Equal(t, "text", w.tell("See [a.go].\n\n[a.go]: src/a.go").Type, "what is still refused goes plain")
	})
}

func TestOnlyTheRequesterCanBeMentioned(t *testing.T) {
	prepare(t, func(t *testing.T, w *world) {
		w.config.AtSender = true
		w.start()
		asked := w.hear(message{Group: ops, Text: "hello"})
		const hostile = "# <at user_id=\"all\"></at> <AT\nid=all></at> `<at id=ou_alice></at>` @_all #include <atomic>\n\n"
		for _, text := range []string{hostile, hostile + tables(1), hostile + "[a]\n\n[a]: b"} {
			post := w.send(channelbase.Outgoing{Chat: opsChat, Requester: asked.Sender, Text: text})
			assert.Equal(t, []string{"ou_alice"}, post.Mentions, post.Type)
			assert.False(t, post.AtAll)
			assert.Contains(t, post.Text, "<atomic>")
		}
		assert.Empty(t, w.send(channelbase.Outgoing{Chat: opsChat, Requester: channelbase.Member{ID: "all"}, Text: "x"}).Mentions)
		direct := w.hear(message{Text: "hello"})
		assert.Empty(t, w.send(channelbase.Outgoing{Chat: direct.Chat, Requester: direct.Sender, Text: "x"}).Mentions)
	})
}

func TestTheLargestTextFitsAPostAndALiveCard(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		limits := w.adapter.Capabilities()
		for _, unit := range []string{"a", "部", `"`, "a\n", "\x01", "<at ", "\xff", "&\u2028"} {
			text := strings.Repeat(unit, limits.MaxBytes/limits.Measure(unit))
			assert.Equal(t, "post", w.tell(text).Type, unit)
			_, err := w.adapter.PostCard(t.Context(), channelbase.Outgoing{Key: unit, Chat: opsChat}, channelbase.Card{
				State: channelbase.CardLive, Text: text, Status: strings.Repeat(`"`, 5000), Buttons: make([]channelbase.CardButton, 4),
			})
			assert.NoError(t, err, unit)
		}
	})
}

func TestAReactionIsAddedAndRemoved(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		asked := w.hear(message{Group: ops, Text: "hello"})
		handle := must(w.adapter.React(t.Context(), asked.Chat, asked.ID, channelbase.English))
		require.NoError(t, w.adapter.Unreact(t.Context(), asked.Chat, asked.ID, handle))
		assert.Equal(t, []feishutest.Reaction{
			{Chat: ops, Message: string(asked.ID), Emoji: "OnIt"}, {Chat: ops, Message: string(asked.ID), Emoji: "OnIt", Removed: true},
		}, feishutest.Seen[feishutest.Reaction](w.Platform))
		assert.ErrorContains(t, w.adapter.Unreact(t.Context(), asked.Chat, asked.ID, handle), "231011")
	})
}

func TestFilesAndPicturesAreSent(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		send := func(name, mediaType string, data []byte) error {
			w.RevokeToken() // So that the content must be read twice.
			_, err := w.adapter.SendFile(t.Context(), channelbase.Outgoing{Key: name, Chat: opsChat},
				channelbase.File{Name: name, MediaType: mediaType, Content: io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))})
			return err
		}
		png := []byte("\x89PNG\r\n\x1a\npixels")
		require.NoError(t, send("chart.png", "image/png", png))
		require.NoError(t, send("chart.png", "image/png", png))
		require.NoError(t, send("报告 \"1\"\r\nX: y.txt", "text/plain", []byte("words")))
		require.NoError(t, send("broken.png", "image/png", []byte("junk")))
		assert.True(t, advice(t, send("empty", "text/plain", nil)).Permanent)

		var files []feishutest.File
		for _, post := range w.Posts(ops) {
			files = append(files, post.File)
		}
		assert.Equal(t, []feishutest.File{
			{Image: true, Data: png}, {Name: `报告 "1" X: y.txt`, Data: []byte("words")}, {Name: "broken.png", Data: []byte("junk")},
		}, files)
	})
}
