package dingtalk_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"qtag/channelbase"
	"qtag/dingtalk"
	"qtag/dingtalk/dingtalktest"
)

func TestAMessageIsAnsweredOverRealSocketsAndNothingIsLeftRunning(t *testing.T) {
	before := goleak.IgnoreCurrent()
	w := newWorld(t, dingtalktest.Config{}, func(c *dingtalk.Config) { c.HTTPClient = nil })
	w.run()
	require.NoError(t, w.WaitConnected(t.Context(), 1))
	said, err := w.Say(message{Group: ops, Text: "hello"})
	require.NoError(t, err)
	_, err = w.WaitAck(t.Context(), said.Frame)
	require.NoError(t, err)
	require.NoError(t, w.answer(w.stored()[0], "hi"))
	assert.Equal(t, "hi", w.lastPost().Text)
	assert.Empty(t, w.refusals())
	w.stop()
	w.Close()
	goleak.VerifyNone(t, before)
}

func TestNoAckGoesOutBeforeTheMessageIsStored(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		release := w.hold("slow")
		said := w.say(message{Group: ops, Text: "slow"})
		time.Sleep(5 * time.Minute)
		assert.False(t, w.acked(said))
		assert.Equal(t, 1, w.connections(), "pongs are still read while the store is blocked")
		release()
		synctest.Wait()
		assert.True(t, w.acked(said))
	})
}

func TestAStoredMessageIsNotRedeliveredAndARedeliveredOneKeepsItsID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, dingtalktest.Config{InMemory: true, RedeliverAfter: time.Minute})
		w.run()
		synctest.Wait()
		release := w.hold("late")
		w.say(message{Group: ops, Text: "prompt"})
		late := w.say(message{Group: ops, Text: "late"})
		time.Sleep(65 * time.Second)
		release()
		time.Sleep(time.Hour)

		require.Equal(t, []string{"prompt", "late", "late"}, w.texts())
		assert.EqualValues(t, late.ID, w.stored()[1].ID)
		assert.EqualValues(t, late.ID, w.stored()[2].ID)
		assert.Len(t, dingtalktest.Seen[dingtalktest.Ack](w.Platform), 3)
	})
}

func TestOneChatIsInOrderAndHoldsUpNoOther(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		release := w.hold("first")
		w.say(message{Group: ops, Text: "first"})
		w.say(message{Group: ops, Text: "second"})
		w.say(message{Group: "cidOther", Text: "elsewhere"})
		assert.Equal(t, []string{"elsewhere"}, w.texts())
		release()
		synctest.Wait()
		assert.Equal(t, []string{"elsewhere", "first", "second"}, w.texts())
	})
}

func TestAFailingStoreIsTriedUntilItWorks(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		tries := 0
		w.intercept(func(context.Context, channelbase.Inbound) error {
			w.change(func() { tries++ })
			return errors.New("disk full")
		})
		first, second := w.say(message{Group: ops, Text: "first"}), w.say(message{Group: ops, Text: "second"})
		time.Sleep(10 * time.Minute)
		assert.Empty(t, dingtalktest.Seen[dingtalktest.Ack](w.Platform))
		assert.Contains(t, w.logged(), "disk full")
		assert.Less(t, under(w.inbox, func() int { return tries }), 70, "it backs off")

		w.intercept(nil)
		time.Sleep(16 * time.Second)
		assert.Equal(t, []string{"first", "second"}, w.texts())
		assert.True(t, w.acked(first) && w.acked(second))
	})
}

func TestADisconnectFrameBringsANewSocketBeforeTheOldOneCloses(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		release := w.hold("in flight")
		inFlight := w.say(message{Group: ops, Text: "in flight"})
		w.Disconnect()
		synctest.Wait()
		assert.True(t, w.acked(w.say(message{Text: "in the gap"})))
		assert.Equal(t, 2, w.connections())
		assert.Zero(t, w.closures(), "the old socket still owes an ack")

		release()
		synctest.Wait()
		assert.True(t, w.acked(inFlight))
		assert.Equal(t, 1, w.closures())
		assert.Equal(t, []error{nil, nil}, w.reports(), "a handover is no outage")
	})
}

func TestAQuietSocketThatAnswersPingsIsKept(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		time.Sleep(3 * time.Hour)
		assert.True(t, w.acked(w.say(message{Text: "still there?"})))
		assert.Equal(t, 1, w.connections())
	})
}

func TestASilentSocketIsReplacedAndReported(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.SilenceSockets()
		time.Sleep(31 * time.Second)
		assert.True(t, w.acked(w.say(message{Text: "awake"})))
		reports := w.reports()
		require.Len(t, reports, 3)
		assert.ErrorContains(t, reports[1], "silent")
		assert.NoError(t, reports[2])
	})
}

func TestMissedPongsAndThenAFailedReadLeaveNothingBehind(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for wait := 19 * time.Second; wait <= 31*time.Second; wait += time.Second {
			w.SilenceSockets()
			time.Sleep(wait)
			w.DropSockets()
			time.Sleep(time.Second)
			require.True(t, w.acked(w.say(message{Text: "back"})), "after %s", wait)
		}
		assert.Equal(t, w.connections()-1, w.closures())
	})
}

func TestADroppedSocketIsRedialledAtOnceAndAnOutageWithBackoff(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.DropSockets()
		synctest.Wait()
		assert.Equal(t, 2, w.connections())

		w.Outage(10 * time.Minute)
		w.DropSockets()
		time.Sleep(10*time.Minute + 16*time.Second)
		assert.Equal(t, 3, w.connections())
		assert.Less(t, len(w.refusals()), 70)
		assert.Contains(t, w.logged(), "ServiceUnavailable")
	})
}

func TestWrongCredentialsAreFinalOnlyAtTheFirstConnect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, dingtalktest.Config{InMemory: true}, func(c *dingtalk.Config) { c.ClientSecret = "mistyped-secret" })
		w.Outage(time.Minute)
		err := w.adapter.Run(t.Context(), w.inbox)
		require.ErrorIs(t, err, dingtalk.ErrCredentials)
		assert.NotContains(t, err.Error()+w.logged(), "mistyped-secret")
	})
	simulate(t, func(t *testing.T, w *world) {
		w.Fail(fault{Path: dingtalktest.PathOpen, Status: 401, Body: `{"code":"authFailed"}`})
		w.DropSockets()
		time.Sleep(time.Second)
		assert.Equal(t, 2, w.connections())
	})
}

func TestAServerPingIsEchoed(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		frame, err := w.Push("SYSTEM", "ping", `{"opaque":"x<y"}`)
		require.NoError(t, err)
		ack, err := w.WaitAck(t.Context(), frame)
		require.NoError(t, err)
		assert.Equal(t, 200, ack.Code)
		assert.JSONEq(t, `{"opaque":"x<y"}`, ack.Data)
	})
}

func TestJunkIsLoggedWithItsCauseAndTheSocketCarriesOn(t *testing.T) {
	callback := func(data string) string {
		return `{"type":"CALLBACK","headers":{"topic":"` + dingtalk.TopicMessages + `"},"data":` + strconv.Quote(data) + `}`
	}
	for _, c := range []struct{ junk, cause string }{
		{"", "unexpected end"},
		{"<html>", "invalid character"},
		{`{"type":"CALLBACK"`, "unexpected end"},
		{"[]", "not a JSON object"},
		{"{}", "no type"},
		{strings.Repeat("[", 1<<20), "exceeded max depth"},
		{`{"type":"EVENT","headers":{"topic":"*"}}`, "unknown type or topic"},
		{callback("nonsense"), "invalid character"},
		{callback("{}"), "neither msgId nor conversationId"},
		{strings.Repeat("x", 4<<20+1), "over the limit of 4 MiB"},
	} {
		simulate(t, func(t *testing.T, w *world) {
			require.NoError(t, w.PushRaw([]byte(c.junk)))
			assert.True(t, w.acked(w.say(message{Text: "next"})))
			assert.Contains(t, w.logged(), c.cause)
			assert.Equal(t, []string{"next"}, w.texts())
			assert.Equal(t, 1, w.connections())
		})
	}
}

func TestWhatIsNotTakenGetsNoSuccessAck(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for topic, code := range map[string]int{"/v1.0/other": 404, dingtalk.TopicMessages: 500} {
			frame, err := w.Push("CALLBACK", topic, "{}")
			require.NoError(t, err)
			ack, err := w.WaitAck(t.Context(), frame)
			require.NoError(t, err)
			assert.Equal(t, code, ack.Code)
		}
	})
}

func TestTheSenderOfAnOversizedMessageIsTold(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		said := w.say(message{Group: ops, Sender: "bob", Text: strings.Repeat("长\"", 1<<20)})
		require.Len(t, w.stored(), 1)
		got := w.stored()[0]
		assert.Contains(t, got.Unreadable.EN, "4 MiB")
		assert.Empty(t, got.Text)
		assert.EqualValues(t, "bob", got.Sender.ID)
		assert.True(t, got.Addressed && w.acked(said))
		require.NoError(t, w.answer(got, got.Unreadable.EN))
		assert.Equal(t, ops, w.lastPost().Chat)
		assert.False(t, w.lastPost().Cold)
	})
}

func TestStoppingLetsReceivedMessagesBeStoredAndAcked(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		release := w.hold("first")
		first, second := w.say(message{Text: "first"}), w.say(message{Text: "second"})
		time.AfterFunc(time.Second, release)
		w.stop()
		assert.True(t, w.acked(first) && w.acked(second))
	})
}

func TestAMessageThatArrivesWhileStoppingIsStoredToo(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		release := w.hold("first")
		w.say(message{Text: "first"})
		late := make(chan dingtalktest.Said, 1)
		time.AfterFunc(time.Second/2, func() { late <- w.say(message{Group: "other", Text: "late"}) })
		time.AfterFunc(time.Second, release)
		w.stop()
		assert.True(t, w.acked(<-late))
		assert.NotContains(t, w.logged(), "neither stored nor acknowledged")
	})
}

func TestStoppingDoesNotWaitLongForAStuckStore(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.hold("stuck")
		said, began := w.say(message{Text: "stuck"}), time.Now()
		w.stop()
		assert.Less(t, time.Since(began), 5*time.Second)
		assert.False(t, w.acked(said))
		assert.Contains(t, w.logged(), "neither stored nor acknowledged")
	})
}

func TestRunCanFollowARunButNotOverlapOne(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		assert.ErrorContains(t, w.adapter.Run(t.Context(), w.inbox), "already running")
		w.stop()
		w.run()
		synctest.Wait()
		assert.True(t, w.acked(w.say(message{Text: "again"})))
	})
}
