package dingtalk_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/dingtalk"
	"qtag/dingtalk/dingtalktest"
)

const documented = `{"msgId":"msgA==","msgtype":"text","text":{"content":" deploy status"},"createAt":1790000000000,
"conversationId":"cidG1+x==","conversationType":"2","conversationTitle":"Ops","isInAtList":true,
"atUsers":[{"dingtalkId":"$:LWCP_v1:$bot"},{"dingtalkId":"$:LWCP_v1:$bo","staffId":"u2"}],
"chatbotUserId":"$:LWCP_v1:$bot","chatbotCorpId":"dingcorp1","robotCode":"dingapp1",
"senderId":"$:LWCP_v1:$al","senderStaffId":"u1","senderCorpId":"dingcorp1","senderNick":"Alice","isAdmin":false,
"sessionWebhook":"https://oapi.dingtalk.com/robot/sendBySession?session=s1","sessionWebhookExpiredTime":1790005400000}`

func parser(tb testing.TB, robotName string) *dingtalk.Adapter {
	tb.Helper()
	adapter, err := dingtalk.New(dingtalk.Config{ClientID: "id", ClientSecret: "secret", RobotName: robotName, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(tb, err)
	return adapter
}

// with returns the documented message with some fields replaced, or removed by null.
func with(tb testing.TB, fields string) string {
	tb.Helper()
	var all map[string]json.RawMessage
	require.NoError(tb, json.Unmarshal([]byte(documented), &all))
	require.NoError(tb, json.Unmarshal([]byte("{"+fields+"}"), &all))
	for name, value := range all {
		if string(value) == "null" {
			delete(all, name)
		}
	}
	data, err := json.Marshal(all)
	require.NoError(tb, err)
	return string(data)
}

func parse(t *testing.T, fields string) channelbase.Inbound {
	t.Helper()
	got, err := parser(t, "").Parse(with(t, fields))
	require.NoError(t, err)
	return got
}

func typed(kind, content string) string {
	return `"text":null,"msgtype":"` + kind + `","content":` + content
}

func TestAGroupMessageIsReadWhole(t *testing.T) {
	got := parse(t, "")
	assert.NotEmpty(t, got.ReplyHandle)
	assert.Equal(t, channelbase.Inbound{
		ID: "msgA==", Chat: channelbase.Chat{ID: "cidG1+x==", Kind: channelbase.ChatGroup, Title: "Ops"},
		Sender: channelbase.Member{ID: "u1", Name: "Alice"}, SentAt: time.UnixMilli(1790000000000),
		Text: "deploy status", Addressed: true, Mentions: []channelbase.Member{{ID: "u2"}}, ReplyHandle: got.ReplyHandle,
	}, got)
	assert.Equal(t, got, parse(t, `"createAt":"1790000000000","sessionWebhookExpiredTime":"1790005400000","conversationType":2`))
}

func TestMissingFields(t *testing.T) {
	assert.EqualValues(t, "$:LWCP_v1:$al", parse(t, `"senderStaffId":null`).Sender.ID)
	assert.Empty(t, parse(t, `"conversationId":null`).Chat.ID, "a chat is never keyed on its webhook")
	assert.True(t, parse(t, `"conversationType":null`).Chat.IsGroup(), "the stricter gates apply")
	assert.Zero(t, parse(t, `"createAt":null`).SentAt)
	madeUp := parse(t, `"msgId":null`).ID
	assert.Equal(t, madeUp, parse(t, `"msgId":null`).ID)
	assert.NotEqual(t, madeUp, parse(t, `"msgId":null,"createAt":1`).ID)
}

func TestWhatAddressesTheRobot(t *testing.T) {
	const unnamed = `"isInAtList":false,"atUsers":null`
	replyTo := func(sender string) string {
		return unnamed + `,"text":{"content":"why?","repliedMsg":{"msgType":"interactiveCard","senderId":"` + sender + `"}}`
	}
	for fields, want := range map[string]bool{
		unnamed:                             false,
		`"isInAtList":false`:                true,
		`"isInAtList":null,"atUsers":null`:  true,
		unnamed + `,"conversationType":"1"`: true,
		replyTo("$:LWCP_v1:$bot"):           true,
		replyTo("$:LWCP_v1:$bo"):            false,
	} {
		assert.Equal(t, want, parse(t, fields).Addressed, fields)
	}
}

func TestTheStartOfAQuestionIsNeverTakenForTheRobotsName(t *testing.T) {
	rich := func(text string) string { return typed("richText", `{"richText":[{"text":"`+text+`"}]}`) }
	for _, c := range []struct{ robot, fields, want string }{
		{"", `"text":{"content":" @types/node 版本冲突怎么办"}`, "@types/node 版本冲突怎么办"},
		{"types", `"text":{"content":" @types/node 版本冲突怎么办"}`, "@types/node 版本冲突怎么办"},
		{"", rich("@Bot帮我看图"), "@Bot帮我看图"},
		{"Bot", rich("@Bot帮我看图"), "帮我看图"},
		{"Bot", rich("@Bottle is down"), "@Bottle is down"},
	} {
		got, err := parser(t, c.robot).Parse(with(t, c.fields))
		require.NoError(t, err)
		assert.Equal(t, c.want, got.Text)
	}
}

func TestOtherMentionsArePassedOnOnceEachUpToACap(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		got := w.hear(message{Group: ops, Text: "ask ", Mentions: []string{"bob", "carol", "bob"}})
		assert.Equal(t, []channelbase.Member{{ID: "bob"}, {ID: "carol"}}, got.Mentions)

		var crowd []string
		for i := range 500 {
			crowd = append(crowd, fmt.Sprint("member", i))
		}
		assert.Len(t, w.hear(message{Group: ops, Text: "all of you", Mentions: crowd}).Mentions, 20)
	})
}

type files = []channelbase.Attachment

const record = `[{"senderName":"Alice","msgType":"text","content":"it broke"},` +
	`{"senderName":"Bob","msgType":"picture","downloadCode":"p1"},{"senderNick":"Bob","msgType":"text","content":{"text":"see"}}]`

func TestEachTypeOfMessageIsRead(t *testing.T) {
	picture := files{{Image: true, Handle: "p1"}}
	for _, c := range []struct {
		kind, content, text string
		files               files
	}{
		{"richText", `{"richText":[{"text":"before"},{"type":"picture","downloadCode":"p1"},{"text":"after"},{"text":" it"}]}`, "before\nafter it", picture},
		{"picture", `{"pictureDownloadCode":"other","downloadCode":"p1"}`, "", picture},
		{"audio", `{"downloadCode":"a1","recognition":"发布了吗"}`, "发布了吗", nil},
		{"video", `{"downloadCode":"v1","videoType":"mov"}`, "", files{{Name: "video.mov", Handle: "v1"}}},
		{"file", `{"downloadCode":"f1","fileName":"log.txt"}`, "", files{{Name: "log.txt", Handle: "f1"}}},
		{"interactiveCard", `{"biz_custom_action_url":"https://docs.example/d/1"}`, "https://docs.example/d/1", nil},
		{"chatRecord", `{"title":"Ops","chatRecord":` + record + `}`, "Ops\nAlice: it broke\nBob: see", picture},
		{"chatRecord", `{"chatRecord":` + strconv.Quote(record) + `}`, "Alice: it broke\nBob: see", picture},
		{"chatRecord", `{"summary":"Alice: it...","chatRecord":"broken"}`, "Alice: it...", nil},
	} {
		got := parse(t, typed(c.kind, c.content))
		assert.Equal(t, c.text, got.Text, c.content)
		assert.Equal(t, c.files, got.Attachments, c.content)
		assert.Zero(t, got.Unreadable, c.content)
	}
}

func TestEachTypeOfQuoteIsRead(t *testing.T) {
	for _, c := range []struct {
		kind, content, text string
		files               files
	}{
		{"text", `{"text":"it broke"}`, "it broke", nil},
		{"richText", `{"richText":[{"msgType":"at","atName":"Bob"},{"msgType":"text","content":" look"},{"type":"emoji","text":"[OK]"},` +
			`{"msgType":"picture","downloadCode":"p1"}]}`, "@Bob look[OK]", files{{Image: true, Handle: "p1"}}},
		{"file", `{"downloadCode":"f1","fileName":"log.txt"}`, "", files{{Name: "log.txt", Handle: "f1"}}},
		{"audio", `{"downloadCode":"a1"}`, "", files{{Handle: "a1"}}},
		{"unknownMsgType", `{}`, "", files{{}}},
		{"interactiveCard", `{}`, "", nil},
		{"markdown", `{"title":"Done","text":"**Done**"}`, "**Done**", nil},
		{"chatRecord", `{"summary":"Alice: hi"}`, "Alice: hi", nil},
	} {
		got := parse(t, `"text":{"content":" why?","isReplyMsg":true,"repliedMsg":{"msgId":"q","msgType":"`+c.kind+`","content":`+c.content+`}}`)
		assert.Equal(t, "why?", got.Text)
		assert.Equal(t, &channelbase.Quote{ID: "q", Text: c.text}, got.Quote, c.kind)
		assert.Equal(t, c.files, got.Attachments, c.kind)
	}
	assert.Equal(t, &channelbase.Quote{ID: "q", Text: "old"}, parse(t, `"quoteMessage":{"msgId":"q","msgtype":"text","text":{"content":"old"}}`).Quote)
	assert.Equal(t, &channelbase.Quote{ID: "q"}, parse(t, `"originalMsgId":"q"`).Quote)
}

func TestAnUnsupportedTypeIsSaidToBeSo(t *testing.T) {
	assert.Contains(t, parse(t, typed("location", `{"latitude":1}`)).Unreadable.EN, "(location)")
	assert.Contains(t, parse(t, typed("![x](y)", `{}`)).Unreadable.ZH, "（xy）")
	assert.Contains(t, parse(t, typed("audio", `{"downloadCode":"a1"}`)).Unreadable.EN, "transcript")
}

func TestASpentQuotaIsReportedInsteadOfAnEmptyMessage(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.SetStreamQuotaSpent(true)
		assert.Contains(t, w.hear(message{Group: ops, Text: "hello"}).Unreadable.EN, "quota")
		assert.Regexp(t, "level=ERROR.*quota.*20001", w.logged())
	})
}

func TestRecordsInsideRecordsAreReadOnlySoDeep(t *testing.T) {
	const level = `{"summary":"more","chatRecord":[{"msgType":"chatRecord","content":`
	assert.Equal(t, "more", parse(t, typed("chatRecord", strings.Repeat(level, 2000)+`{"summary":"bottom"}`+strings.Repeat("}]}", 2000))).Text)
}

func TestTheFakesQuotesAndOutsidersArrive(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		got := w.hear(message{Group: ops, Sender: "eve", Outsider: true, Text: "why?", Quote: "it broke"})
		assert.Equal(t, "it broke", got.Quote.Text)
		assert.EqualValues(t, "$:LWCP_v1:$eve", got.Sender.ID)
	})
}

func FuzzParse(f *testing.F) {
	f.Add(documented)
	f.Add(with(f, typed("chatRecord", `{"chatRecord":`+strconv.Quote(record)+`}`)))
	f.Add(with(f, `"text":{"content":"x","repliedMsg":{"msgType":"richText","content":{"richText":[{"type":"at"}]}}}`))
	adapter := parser(f, "Bot")
	f.Fuzz(func(t *testing.T, data string) {
		if got, err := adapter.Parse(data); err == nil {
			assert.NotEmpty(t, got.ID)
			assert.True(t, utf8.ValidString(got.Text))
		}
	})
}

func FuzzAnyFrameLeavesTheSocketWorking(f *testing.F) {
	f.Add([]byte(`{"type":"CALLBACK","headers":{"topic":"` + dingtalk.TopicMessages + `","messageId":"f"},"data":` + strconv.Quote(documented) + `}`))
	f.Add([]byte(`{"type":"SYSTEM","headers":{"topic":"disconnect"},"data":"{}"}`))
	f.Fuzz(func(t *testing.T, frame []byte) {
		simulate(t, func(t *testing.T, w *world) {
			require.NoError(t, w.PushRaw(frame))
			time.Sleep(time.Second)
			assert.True(t, w.acked(w.say(dingtalktest.Message{Text: "next"})))
		})
	})
}
