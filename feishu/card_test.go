package feishu_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/feishu/feishutest"
)

func question() (channelbase.Outgoing, channelbase.Card) {
	return channelbase.Outgoing{Key: "poll-1", Chat: opsChat}, channelbase.Card{
		Kind: channelbase.CardQuestion, State: channelbase.CardLive, Text: "Run `make`?", Language: channelbase.Chinese,
		Buttons: []channelbase.CardButton{{Label: "Allow"}, {Label: "Deny", Danger: true}},
	}
}

func TestACardShowsItsStateAndLosesItsButtonsWhenDone(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		out, card := question()
		w.Fail(fault{API: feishutest.APISend, TakesEffect: true})
		handle, err := w.adapter.PostCard(t.Context(), out, card)
		require.NoError(t, err, "a lost reply does not orphan the card")
		assert.Equal(t, []string{"Allow", "Deny"}, w.Posts(ops)[0].Buttons)

		pass(time.Hour)
		card.State, card.Status = channelbase.CardDone, "Allowed by\n**Alice**"
		require.NoError(t, w.adapter.UpdateCard(t.Context(), out, handle, card))
		posts := w.Posts(ops)
		require.Len(t, posts, 1)
		assert.Equal(t, []string{"Run `make`?", "Allowed by **Alice**"}, []string{posts[0].Text, posts[0].Status})
		assert.Empty(t, posts[0].Buttons)

		out.Text = "words under the card's key"
		assert.Equal(t, out.Text, w.send(out).Text)
	})
}

func TestAClickIsAnsweredInTimeButNotConfirmedWhileTheStoreIsSlow(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		out, card := question()
		handle := must(w.adapter.PostCard(t.Context(), out, card))
		broken := time.Now().Add(10 * time.Second)
		w.edit(func(r *record) {
			r.before = func(context.Context, string) error {
				if time.Sleep(4 * time.Second); time.Now().Before(broken) {
					return errors.New("disk busy")
				}
				return nil
			}
		})
		event := must(w.Click(feishutest.Click{Card: handle, Button: "Deny", User: "ou_bob"}))
		assert.Equal(t, feishutest.Ack{Event: event, Code: 200, Toast: "尚未记录。如果没有反应，请再点一次。", Took: 2 * time.Second}, must(w.WaitAck(t.Context(), event)))
		pass(time.Minute)
		assert.Equal(t, []channelbase.Click{{ID: event, Card: "poll-1", Button: 1, User: "ou_bob"}}, w.seen().clicks)
	})
}

func TestARejectedOrClosedCardIsPermanentAndABusyOneIsNot(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		out, card := question()
		w.Fail(fault{Code: 230099})
		_, err := w.adapter.PostCard(t.Context(), out, card)
		assert.True(t, advice(t, err).Permanent)

		handle := must(w.adapter.PostCard(t.Context(), out, card))
		for code, permanent := range map[int]bool{230020: false, 200810: false, 230099: true, 230011: true, 200850: true, 300309: true} {
			w.Fail(fault{Code: code})
			assert.Equal(t, permanent, advice(t, w.adapter.UpdateCard(t.Context(), out, handle, card)).Permanent, code)
		}
		pass(15 * 24 * time.Hour)
		assert.True(t, advice(t, w.adapter.UpdateCard(t.Context(), out, handle, card)).Permanent)

		calls := w.Calls()
		card.Text = strings.Repeat("x", 40_000)
		assert.True(t, advice(t, w.adapter.UpdateCard(t.Context(), out, handle, card)).Permanent)
		assert.Equal(t, calls, w.Calls())
	})
}

func TestAClickThatCannotBeStoredDoesNotHoldUpAFailingRun(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		out, card := question()
		w.edit(func(r *record) { r.before = func(context.Context, string) error { return errors.New("disk full") } })
		must(w.Click(feishutest.Click{Card: must(w.adapter.PostCard(t.Context(), out, card)), Button: "Deny"}))
		pass(time.Second)
		w.Fail(fault{API: feishutest.APIEndpoint, Status: 200, Code: 1000040346})
		w.DropSockets()
		pass(time.Minute)
		logged := w.seen().log
		pass(time.Minute)
		assert.Equal(t, logged, w.seen().log, "it has stopped trying")
		assert.Error(t, w.stop())
	})
}
