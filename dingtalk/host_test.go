package dingtalk_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/dingtalk"
	"qtag/dingtalk/dingtalktest"
)

func hostOwnsSocket(c *dingtalk.Config) { c.HostOwnsSocket = true }

func (w *world) handOver(ctx context.Context, m message) (dingtalk.Ack, error) {
	_, data, err := w.Callback(m)
	require.NoError(w.t, err)
	return w.adapter.HandleCallback(ctx, dingtalk.TopicMessages, data)
}

func TestAHostLearnsWhetherItsCallbackWasTaken(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		ack, err := w.handOver(t.Context(), message{Group: ops, Text: "hello"})
		require.NoError(t, err)
		assert.True(t, ack.Taken())
		assert.JSONEq(t, `{"code":200,"message":"OK","headers":{"messageId":"f1","contentType":"application/json"},"data":"{\"response\":null}"}`,
			string(ack.Frame("f1")))
		assert.Equal(t, []string{"hello"}, w.texts())
		assert.Zero(t, w.connections())

		ack, err = w.adapter.HandleCallback(t.Context(), "/v1.0/other", "{}")
		require.NoError(t, err)
		assert.Equal(t, 404, ack.Code)

		ack, err = w.adapter.HandleCallback(t.Context(), dingtalk.TopicMessages, "junk")
		assert.ErrorContains(t, err, "not a JSON object")
		assert.False(t, ack.Taken())

		_, err = w.handOver(t.Context(), message{Text: strings.Repeat("x", 5<<20)})
		require.NoError(t, err)
		assert.Contains(t, w.stored()[1].Unreadable.EN, "4 MiB")

		w.stop()
		ack, err = w.handOver(t.Context(), message{Text: "too late"})
		assert.ErrorContains(t, err, "stopping")
		assert.False(t, ack.Taken())
	}, hostOwnsSocket)
}

func TestACallbackThatComesBeforeRunWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, dingtalktest.Config{InMemory: true}, hostOwnsSocket)
		time.AfterFunc(time.Second, w.run)
		ack, err := w.handOver(t.Context(), message{Text: "early"})
		require.NoError(t, err)
		assert.True(t, ack.Taken())
		synctest.Wait()
	})
}

func TestAHostThatGivesUpWaitingLosesNothing(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		release := w.hold("slow")
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		ack, err := w.handOver(ctx, message{Text: "slow"})
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.False(t, ack.Taken())
		release()
		synctest.Wait()
		assert.Equal(t, []string{"slow"}, w.texts())
	}, hostOwnsSocket)
}

func TestABadConfigNamesItsField(t *testing.T) {
	for field, config := range map[string]dingtalk.Config{
		"Config.ClientID":     {ClientID: " ", ClientSecret: "s"},
		"Config.ClientSecret": {ClientID: "id"},
		"Config.APIHost":      {ClientID: "id", ClientSecret: "s", APIHost: "ftp://proxy.invalid"},
		"Config.OAPIHost":     {ClientID: "id", ClientSecret: "s", OAPIHost: "https://proxy.invalid/?key=1"},
	} {
		_, err := dingtalk.New(config)
		assert.ErrorContains(t, err, field)
	}
}

func TestAConfigAsPeoplePasteItWorks(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		require.NoError(t, w.answer(w.hear(message{Text: "hi"}), "hello"))
		assert.False(t, w.lastPost().Cold)
	}, func(c *dingtalk.Config) {
		c.ClientID, c.ClientSecret = "\ufeff"+c.ClientID+"\u3000", c.ClientSecret+"\r\n"
		c.APIHost, c.OAPIHost = strings.TrimPrefix(c.APIHost, "https://"), " "+c.OAPIHost+"/"
	})
}
