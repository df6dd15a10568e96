package feishu_test

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/feishu"
	"qtag/feishu/feishutest"
)

func TestAnEventIsAcknowledgedOnlyOnceStored(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.delay("slow", time.Second)
		said := w.say(message{Text: "slow"})
		assert.Empty(t, w.acks(said.Event))
		pass(8 * time.Hour)
		assert.Equal(t, []int{200}, w.acks(said.Event))
		assert.Empty(t, w.refusals())
	})
}

func TestAFailedStoreIsRefusedAndComesAgain(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.edit(func(r *record) { r.before = func(context.Context, string) error { return errors.New("disk full") } })
		said := w.say(message{Text: "hello"})
		w.edit(func(r *record) { r.before = nil })
		pass(15 * time.Second)
		assert.Equal(t, []int{500, 200}, w.acks(said.Event))
		assert.Equal(t, []string{"hello"}, w.texts())
		assert.Contains(t, w.seen().log, "disk full")
	})
}

func TestAStalledChatIsRefusedInTimeKeepsItsOrderAndHoldsUpNoOther(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.delay("first", 10*time.Second)
		first, second := w.say(message{Group: ops, Text: "first"}), w.say(message{Group: ops, Text: "second"})
		w.hear(message{Group: "oc_other", Text: "elsewhere"})
		pass(2900 * time.Millisecond)
		assert.Equal(t, []int{500}, w.acks(first.Event))
		assert.Equal(t, []int{500}, w.acks(second.Event))
		pass(8 * time.Second)
		assert.Equal(t, []string{"elsewhere", "first", "second"}, w.texts())
		assert.Empty(t, w.refusals(), "each is answered once")
	})
}

func TestPicturesOfOneBatchAllArriveInOrderWhateverTheirTimes(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for i := range 20 {
			_, err := w.Say(message{ID: "om_p" + strconv.Itoa(i), SentAt: time.Now().Add(-time.Duration(i) * time.Millisecond), Files: []feishutest.File{{Image: true}}})
			require.NoError(t, err)
		}
		synctest.Wait()
		require.Len(t, w.seen().messages, 20)
		for i, m := range w.seen().messages {
			assert.EqualValues(t, "om_p"+strconv.Itoa(i), m.ID)
		}
		assert.Equal(t, 1, w.Calls(feishutest.APINames), "a burst shares one look-up")
	})
}

func TestFragmentsAreJoinedAndAcknowledgedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, feishutest.Config{InMemory: true, FragmentBytes: 50})
		w.start()
		text := strings.Repeat("部署", 200)
		assert.Equal(t, text, w.hear(message{Text: text}).Text)
		assert.Empty(t, w.refusals())
	})
}

func TestBadFramesAreRefusedAndCostNothingElse(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		_, payload := w.Callback(message{Text: "in pieces"})
		require.NoError(t, w.PushFrame(feishutest.Fragment("good", 1, 2, payload[40:])))
		for id, at := range map[string][2]int{"past": {2, 2}, "negative": {-1, 2}, "huge": {0, 1 << 40}, "sum": {0, -3}, "junk": {0, 1}} {
			require.NoError(t, w.PushFrame(feishutest.Fragment(id, at[0], at[1], []byte("x"))))
			synctest.Wait()
			assert.Equal(t, []int{500}, w.acks(id), id)
		}
		require.NoError(t, w.PushRaw([]byte("\xff\xff")))
		require.NoError(t, w.PushRaw(make([]byte, 5<<20)))
		require.NoError(t, w.PushFrame(feishutest.Fragment("good", 0, 2, payload[:40])))
		synctest.Wait()
		assert.Equal(t, []int{200}, w.acks("good"))
		assert.Equal(t, []string{"in pieces"}, w.texts())
		assert.Equal(t, 1, w.connections())
		assert.Contains(t, w.seen().log, "over the limit of 4 MiB")
	})
}

func TestUnknownEventsAndBotsAreAcknowledgedAndIgnored(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		event, err := w.Push("im.message.message_read_v1", nil)
		require.NoError(t, err)
		said := w.say(message{Group: ops, FromBot: true, Text: "beep"})
		assert.Equal(t, []int{200}, w.acks(event))
		assert.Equal(t, []int{200}, w.acks(said.Event))
		assert.Empty(t, w.texts())
	})
}

func TestADeadSocketIsReplacedAndItsMessagesStillArrive(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.DropSockets()
		pass(time.Second)
		require.Equal(t, 2, w.connections())
		w.SilenceSockets()
		w.say(message{Text: "into the void"})
		pass(6 * time.Minute)
		assert.Equal(t, 3, w.connections())
		assert.Equal(t, []string{"into the void"}, w.texts())
		assert.NoError(t, w.seen().link)
	})
}

func TestAnOutageAtStartIsOutlasted(t *testing.T) {
	prepare(t, func(t *testing.T, w *world) {
		w.Outage(time.Minute)
		w.Fail(fault{API: feishutest.APIEndpoint, Status: 200, Code: 1000040343}, fault{API: feishutest.APISocket, Status: 400})
		w.start()
		assert.ErrorContains(t, w.seen().link, "503")
		pass(3 * time.Minute)
		assert.NoError(t, w.seen().link)
		assert.True(t, w.hear(message{Group: ops, Text: "hello"}).Addressed)
		assert.NotContains(t, w.seen().log, "ticket")
		assert.NotContains(t, w.seen().log, w.ClientSecret)
	})
}

func TestAnIdleDayCostsNoCalls(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		pass(24 * time.Hour)
		assert.Equal(t, 1, w.Calls(), "the bot's own id, once")
		assert.Equal(t, 1, w.seen().calls)
		assert.Equal(t, 1, w.connections())
	})
}

func TestStoppingIsPromptAndFinishesWhatWasReceived(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.delay("slow", time.Second)
		said, since := w.say(message{Text: "slow"}), time.Now()
		require.NoError(t, w.stop())
		assert.Equal(t, time.Second, time.Since(since))
		assert.Equal(t, []int{200}, w.acks(said.Event))
		assert.Equal(t, "after Run", w.tell("after Run").Text)
	})
}

func TestAFinalRefusalOnReconnectingIsReturned(t *testing.T) {
	for want, refusal := range map[string]fault{
		"1000040346": {API: feishutest.APIEndpoint, Status: 200, Code: 1000040346},
		"forbids":    {API: feishutest.APISocket, Status: 400, Header: http.Header{"Handshake-Status": {"403"}}},
		"as many":    {API: feishutest.APISocket, Status: 400, Header: http.Header{"Handshake-Status": {"514"}, "Handshake-Autherrcode": {"1000040350"}}},
	} {
		simulate(t, func(t *testing.T, w *world) {
			w.Fail(refusal)
			w.DropSockets()
			pass(time.Second)
			assert.ErrorContains(t, w.seen().link, want)
			assert.ErrorContains(t, w.stop(), want)
		})
	}
}

func TestWrongCredentialsEndTheRun(t *testing.T) {
	for _, hostOwnsSocket := range []bool{false, true} {
		prepare(t, func(t *testing.T, w *world) {
			w.config.ClientSecret, w.config.HostOwnsSocket = "not-the-secret", hostOwnsSocket
			w.start()
			assert.ErrorIs(t, w.stop(), feishu.ErrCredentials)
		})
	}
}

func TestAHostHandsOverEvents(t *testing.T) {
	prepare(t, func(t *testing.T, w *world) {
		w.config.HostOwnsSocket = true
		w.start()
		_, payload := w.Callback(message{Group: ops, Text: "hello"})
		ack, err := w.adapter.HandleEvent(t.Context(), payload)
		require.NoError(t, err)
		assert.True(t, ack.Taken())
		assert.Equal(t, []string{"hello"}, w.texts())

		ack, err = w.adapter.HandleEvent(t.Context(), []byte(`{"header":{"event_type":"card.action.trigger"},"event":{"action":{"value":{"mine":1}}}}`))
		require.NoError(t, err)
		assert.Equal(t, feishu.Ack{Code: 200}, ack, "the host's own card")

		_, err = w.adapter.HandleEvent(t.Context(), []byte(`{"header":`))
		assert.ErrorContains(t, err, "not a JSON object")
		assert.ErrorContains(t, w.adapter.Run(t.Context(), w.inbox), "already running")
		assert.Zero(t, w.connections())
	})
}

func TestConfigErrorsNameTheField(t *testing.T) {
	for want, config := range map[string]feishu.Config{
		"Config.ClientID":          {ClientID: " ", ClientSecret: "s"},
		"Config.ClientSecret":      {ClientID: "id"},
		"Config.APIHost":           {ClientID: "id", ClientSecret: "s", APIHost: "ftp://host"},
		"a host and a port":        {ClientID: "id", ClientSecret: "s", WebhookAddr: "9000", EncryptKey: "k"},
		"Config.VerificationToken": {ClientID: "id", ClientSecret: "s", WebhookAddr: ":9000"},
		"Config.HostOwnsSocket":    {ClientID: "id", ClientSecret: "s", WebhookAddr: ":9000", EncryptKey: "k", HostOwnsSocket: true},
	} {
		_, err := feishu.New(config)
		assert.ErrorContains(t, err, want)
	}
}
