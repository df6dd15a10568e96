package dingtalk_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/dingtalk"
	"qtag/dingtalk/dingtalktest"
)

// advice is a send's error without its cause.
func advice(t *testing.T, err error) channelbase.SendError {
	t.Helper()
	failure, ok := errors.AsType[*channelbase.SendError](err)
	require.True(t, ok, "got %v", err)
	return channelbase.SendError{Permanent: failure.Permanent, RetryAfter: failure.RetryAfter, OutcomeUnknown: failure.OutcomeUnknown}
}

var (
	retry     = channelbase.SendError{}
	permanent = channelbase.SendError{Permanent: true}
	unknown   = channelbase.SendError{OutcomeUnknown: true}
	soon      = channelbase.SendError{RetryAfter: time.Second}
	later     = channelbase.SendError{RetryAfter: time.Minute}
)

func code(status int, code string) fault {
	return fault{Status: status, Body: `{"code":"` + code + `","message":"no"}`}
}

func errcode(code string) fault {
	return fault{Status: 200, Body: `{"errcode":` + code + `,"errmsg":"no"}`}
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAnExpiredWebhookFallsBackToTheRobotAPI(t *testing.T) {
	for _, group := range []string{ops, ""} {
		simulate(t, func(t *testing.T, w *world) {
			asked := w.hear(message{Group: group, Text: "remind me"})
			require.NoError(t, w.answer(asked, "will do"))
			assert.False(t, w.lastPost().Cold)

			time.Sleep(3 * time.Hour)
			require.NoError(t, w.answer(asked, "it is time"))
			assert.True(t, w.lastPost().Cold)
			assert.EqualValues(t, asked.Chat.ID, w.lastPost().Chat)
			assert.Empty(t, w.refusals(), "no call is spent on a webhook that is known to be dead")

			asked = w.hear(message{Group: group, Text: "again"})
			w.ExpireWebhooks()
			require.NoError(t, w.answer(asked, "early"))
			assert.Equal(t, []dingtalktest.Refusal{{Path: dingtalktest.PathWebhook, Code: "300001"}}, w.refusals())
			assert.Len(t, w.posts(), 3)
		})
	}
}

func TestDirectChatsWhoseIDsEndAlikeStayApart(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		alice, bob := w.hear(message{Sender: "alice", Text: "hi"}), w.hear(message{Sender: "bob", Text: "hi"})
		for _, to := range []channelbase.Inbound{alice, bob, cold(alice), cold(bob)} {
			require.NoError(t, w.answer(to, "private"))
			assert.Equal(t, dingtalktest.DirectChat(string(to.Sender.ID)), w.lastPost().Chat)
			assert.EqualValues(t, to.Chat.ID, w.lastPost().Chat)
		}
	})
}

func TestIDsAreKeptByteForByte(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for _, id := range []string{"cidAbC==", "cidabc==", "cid+/$:<&>=="} {
			require.NoError(t, w.answer(cold(w.hear(message{Group: id, Text: "hi"})), "hello"))
			assert.Equal(t, id, w.lastPost().Chat)
		}
	})
}

func TestAWebhookIsUsedOnEitherRealHostAndOnNoOther(t *testing.T) {
	var called []string
	log := &inbox{}
	adapter, err := dingtalk.New(dingtalk.Config{ClientID: "id", ClientSecret: "secret", Logger: log.logger(),
		HTTPClient: &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
			called = append(called, r.URL.String())
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"errcode":"0","accessToken":"t"}`))}, nil
		})}})
	require.NoError(t, err)
	const path = "/robot/sendBySession?session=s3cret"
	for host, allowed := range map[string]bool{
		"https://oapi.dingtalk.com": true, "https://api.dingtalk.com": true, "http://oapi.dingtalk.com": false,
		"https://oapi.dingtalk.com.other.invalid": false, "https://oapi.dingtalk.com@other.invalid": false, "https://other.invalid": false,
	} {
		got, err := adapter.Parse(with(t, `"sessionWebhookExpiredTime":null,"sessionWebhook":"`+host+path+`"`))
		require.NoError(t, err)
		assert.Equal(t, allowed, got.ReplyHandle != "", host)

		// A handle that was stored under other settings is checked too.
		_, err = adapter.Send(t.Context(), channelbase.Outgoing{Chat: got.Chat, ReplyHandle: "0 " + host + path, Text: "hi"})
		require.NoError(t, err)
		assert.Equal(t, allowed, called[len(called)-1] == host+path, host)
	}
	assert.Contains(t, called, "https://api.dingtalk.com"+dingtalktest.PathGroup)
	assert.Contains(t, log.logged(), "host=other.invalid")
	assert.NotContains(t, log.logged(), "s3cret")
}

func TestAChatThatCannotBeAddressedIsAFailureWithAReason(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.AddGroup(ops)
		for reason, chat := range map[string]channelbase.Chat{
			"neither a group nor a direct chat": {ID: ops},
			"invalid.openConversationId":        {ID: "cidUnknown", Kind: channelbase.ChatGroup},
			"no staff id":                       w.hear(message{Sender: "eve", Outsider: true, Text: "hi"}).Chat,
			"left the organisation":             {ID: "cidGone", Kind: channelbase.ChatDirect, Peer: "gone"},
		} {
			err := w.answer(channelbase.Inbound{Chat: chat}, "result")
			assert.Equal(t, permanent, advice(t, err))
			assert.ErrorContains(t, err, reason)
		}
		assert.Empty(t, w.posts())
		assert.NoError(t, w.answer(channelbase.Inbound{Chat: channelbase.Chat{ID: ops, Kind: channelbase.ChatGroup}}, "result"))
	})
}

func TestASendThatMayHaveBeenPostedIsNeverRepeated(t *testing.T) {
	for _, lost := range []fault{{}, {Hang: true}, {Status: 502, Body: "<html>"}, {Status: 200, Body: "<html>"}, code(500, "system.error")} {
		simulate(t, func(t *testing.T, w *world) {
			asked := w.hear(message{Group: ops, Text: "hi"})
			lost.TakesEffect = true
			for path, to := range map[string]channelbase.Inbound{dingtalktest.PathWebhook: asked, dingtalktest.PathGroup: cold(asked)} {
				lost.Path = path
				w.Fail(lost)
				err := w.answer(to, "once")
				assert.Equal(t, unknown, advice(t, err), "%+v", lost)
				assert.NotContains(t, err.Error(), "session=")
			}
			assert.Len(t, w.posts(), 2)
		})
	}
}

func TestFailuresAreClassifiedByCode(t *testing.T) {
	classify := func(path string, cases map[fault]channelbase.SendError) {
		simulate(t, func(t *testing.T, w *world) {
			to := w.hear(message{Group: ops, Text: "hi"})
			if path == dingtalktest.PathGroup {
				to = cold(to)
			}
			for reply, want := range cases {
				reply.Path = path
				w.Fail(reply)
				assert.Equal(t, want, advice(t, w.answer(to, "hello")), reply.Body)
			}
			assert.Empty(t, w.posts())
		})
	}
	classify(dingtalktest.PathGroup, map[fault]channelbase.SendError{
		code(400, "send.too.fast"):                                      soon,
		code(400, "too.many.group"):                                     soon,
		code(403, "Forbidden.AccessDenied.QpsLimitForAppkeyAndApi"):     soon,
		code(403, "Forbidden.AccessDenied.ApiCountLimitForOrg"):         later,
		code(403, "Forbidden.AccessDenied.AccessTokenPermissionDenied"): permanent,
		code(400, "group.disbanded"):                                    permanent,
		code(400, "contain.unsafe.url"):                                 permanent,
		code(400, "unknown.send.result"):                                unknown,
		code(503, "ServiceUnavailable"):                                 retry,
		{Status: 403, Body: "<html>proxy</html>"}:                       retry,
		{Status: 200, Body: `{"status":1111,"punish":"deny"}`}:          later,
	})
	classify(dingtalktest.PathWebhook, map[fault]channelbase.SendError{
		errcode("-1"): retry, errcode("90018"): soon, errcode(`"430102"`): permanent, errcode("460101"): permanent,
		errcode("400013"): permanent, code(503, "ServiceUnavailable"): retry, {Status: 200, Body: "{}"}: unknown,
	})
}

func TestAThrottledDirectMessageIsNotTakenForDelivered(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.Throttle(1)
		assert.Equal(t, soon, advice(t, w.answer(cold(w.hear(message{Text: "hi"})), "hello")))
	})
}

func TestABlockedWebhookFallsBackButIsNotWrittenOff(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		asked := w.hear(message{Group: ops, Text: "hi"})
		w.Throttle(1)
		require.NoError(t, w.answer(asked, "the other way"))
		assert.True(t, w.lastPost().Cold)

		denied := code(403, "Forbidden.AccessDenied.AccessTokenPermissionDenied")
		denied.Path = dingtalktest.PathGroup
		w.Fail(denied)
		w.Throttle(1)
		err := w.answer(asked, "no other way")
		assert.Equal(t, later, advice(t, err))
		assert.ErrorContains(t, err, "qyapi_robot_sendmsg")
	})
}

func TestAnUnreachablePlatformIsWorthAnotherTry(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		asked := w.hear(message{Group: ops, Text: "hi"})
		w.stop()
		w.Close()
		assert.Equal(t, retry, advice(t, w.answer(asked, "hello")))
		assert.Zero(t, w.counted())
	})
}

func TestTheTokenIsRenewedEarlyAndOnRejection(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		to := cold(w.hear(message{Group: ops, Text: "hi"}))
		for range 100 {
			require.NoError(t, w.answer(to, "tick"))
			time.Sleep(4 * time.Minute)
		}
		assert.Empty(t, w.refusals())

		w.RevokeToken()
		require.NoError(t, w.answer(to, "tock"))
		assert.Equal(t, []dingtalktest.Refusal{{Path: dingtalktest.PathGroup, Code: "InvalidAuthentication"}}, w.refusals())
		assert.Len(t, w.posts(), 101)
	})
}

func TestAnAnswerOutlivesABadSecretWhichStaysOutOfTheError(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.Fail(fault{Path: dingtalktest.PathToken, Status: 400, Body: `{"code":"invalidClientIdOrSecret","message":"bad ` + w.ClientSecret + `"}`})
		err := w.answer(cold(w.hear(message{Text: "hi"})), "hello")
		assert.Equal(t, retry, advice(t, err))
		assert.ErrorIs(t, err, dingtalk.ErrCredentials)
		assert.NotContains(t, err.Error(), w.ClientSecret)
		assert.Equal(t, []string{w.ClientSecret}, w.adapter.Capabilities().Secrets)
	})
}

func TestTextMentionsNobodyAndAtSenderOnlyWhoAsked(t *testing.T) {
	const text = "# @所有人 @all @bob\n\n\"},\"at\":{\"isAtAll\":true}"
	for atSender, want := range map[bool][]string{false: nil, true: {"alice"}} {
		simulate(t, func(t *testing.T, w *world) {
			w.AddMember("bob")
			require.NoError(t, w.answer(w.hear(message{Group: ops, Text: "hi"}), text))
			assert.Equal(t, want, w.lastPost().Mentions)
			assert.False(t, w.lastPost().AtAll)
			assert.Contains(t, "\n"+w.lastPost().Text, "\n"+text)

			for _, unmentionable := range []message{{Text: "hi"}, {Group: ops, Text: "hi", Outsider: true}} {
				require.NoError(t, w.answer(w.hear(unmentionable), "hello"))
				assert.Equal(t, "hello", w.lastPost().Text)
			}
		}, func(c *dingtalk.Config) { c.AtSender = atSender })
	}
}

func TestAReactionComesAndGoesAcrossARestart(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		asked := w.hear(message{Group: ops, Text: "你好"})
		handle, err := w.adapter.React(t.Context(), asked.Chat, asked.ID, channelbase.Chinese)
		require.NoError(t, err)
		restarted, err := dingtalk.New(configFor(w.Platform))
		require.NoError(t, err)
		require.NoError(t, restarted.Unreact(t.Context(), asked.Chat, asked.ID, handle))
		assert.Equal(t, []dingtalktest.Reaction{
			{Chat: ops, Message: string(asked.ID), Label: "处理中"},
			{Chat: ops, Message: string(asked.ID), Label: "处理中", Removed: true},
		}, dingtalktest.Seen[dingtalktest.Reaction](w.Platform))
		assert.ErrorContains(t, restarted.Unreact(t.Context(), asked.Chat, asked.ID, handle), "resource.not.found")
	})
}

func TestCallsAreCountedAsThePlatformCountsThemEvenOutsideRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, dingtalktest.Config{InMemory: true})
		w.AddMember("alice")
		alice := channelbase.Inbound{Chat: channelbase.Chat{Kind: channelbase.ChatDirect, Peer: "alice"}}
		for i := range 25 {
			assert.Equal(t, i < 20, w.answer(alice, "early") == nil, "the rest are over the rate, and free")
		}
		w.run()
		time.Sleep(time.Second)
		asked := w.hear(message{Text: "hi"})
		_, err := w.adapter.React(t.Context(), asked.Chat, asked.ID, channelbase.English)
		require.NoError(t, err)
		w.stop()
		require.NoError(t, w.answer(asked, "late"))
		assert.Equal(t, 22, w.counted())
		assert.Equal(t, w.Calls(), w.counted())
	})
}
