package dingtalk_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/dingtalk"
	"qtag/dingtalk/dingtalktest"
)

func liveAnswer(text, status string) channelbase.Card {
	return channelbase.Card{
		Kind: channelbase.CardAnswer, State: channelbase.CardLive, Text: text, Status: status, Buttons: []channelbase.CardButton{{Label: "Stop"}},
	}
}

func doneAnswer(text string) channelbase.Card {
	return channelbase.Card{Kind: channelbase.CardAnswer, State: channelbase.CardDone, Text: text}
}

func question() channelbase.Card {
	return channelbase.Card{
		Kind: channelbase.CardQuestion, State: channelbase.CardLive, Text: "Deploy?", Language: channelbase.Chinese,
		Buttons: []channelbase.CardButton{{Label: "允许"}, {Label: "拒绝", Danger: true}},
	}
}

func toOps() channelbase.Outgoing {
	return channelbase.Outgoing{Key: "key", Chat: channelbase.Chat{ID: ops, Kind: channelbase.ChatGroup}, Requester: channelbase.Member{ID: "alice"}}
}

// post puts a card in the ops group, and returns the way to change it.
func (w *world) post(card channelbase.Card) (update func(channelbase.Card) error) {
	w.t.Helper()
	w.AddGroup(ops)
	handle, err := w.adapter.PostCard(w.t.Context(), toOps(), card)
	require.NoError(w.t, err)
	return func(card channelbase.Card) error { return w.adapter.UpdateCard(w.t.Context(), toOps(), handle, card) }
}

func (w *world) card() dingtalktest.Card {
	w.t.Helper()
	cards := w.Cards(ops)
	require.Len(w.t, cards, 1)
	return cards[0]
}

func adviceIn(t *testing.T, err error) *channelbase.SendError {
	t.Helper()
	advice, ok := errors.AsType[*channelbase.SendError](err)
	require.True(t, ok, "%v", err)
	return advice
}

func TestAFrameIsOneCallAndClosingIsTwo(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		update := w.post(liveAnswer("", ""))
		assert.Equal(t, 1, w.Calls())
		assert.Equal(t, []string{"alice"}, w.card().Mentions)

		require.NoError(t, update(liveAnswer("```\nopen", "rm *.o [x](y)")))
		assert.Equal(t, 2, w.Calls())
		assert.Equal(t, "> rm \\*.o \\[x\\](y)\n\n```\nopen", w.card().Text)

		require.NoError(t, update(doneAnswer("Done")))
		assert.Equal(t, 4, w.Calls())
		assert.Equal(t, 4, w.counted())
		assert.Equal(t, "Done", w.card().Text)
		assert.False(t, w.card().Live)
	}, func(c *dingtalk.Config) { c.AtSender = true })
}

func TestAThrottledCardCallCanBeMadeAgain(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		update := w.post(liveAnswer("", ""))
		for _, step := range []struct {
			path string
			card channelbase.Card
		}{{dingtalktest.PathCardStream, liveAnswer("Half", "")}, {dingtalktest.PathCardUpdate, doneAnswer("Whole")}} {
			w.Fail(overQPS(step.path))
			advice := adviceIn(t, update(step.card))
			assert.False(t, advice.Permanent)
			assert.Equal(t, time.Second, advice.RetryAfter)
			require.NoError(t, update(step.card))
			assert.Equal(t, step.card.Text, w.card().Text)
		}
	})
}

func overQPS(path string) fault {
	return fault{Path: path, Status: http.StatusForbidden, Body: `{"code":"Forbidden.AccessDenied.QpsLimitForAppkeyAndApi"}`}
}

func TestACardThatCannotBeShownSaysWhy(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		refused := func(message channelbase.Outgoing, why string) {
			_, err := w.adapter.PostCard(t.Context(), message, liveAnswer("", ""))
			assert.ErrorContains(t, err, why)
			assert.True(t, adviceIn(t, err).Permanent)
		}
		refused(toOps(), "did not deliver")
		refused(toOps(), "param.cardAlreadyExist")
		refused(channelbase.Outgoing{Key: "k", Chat: channelbase.Chat{Kind: channelbase.ChatDirect, Peer: "$:LWCP_v1:$x"}}, "no staff id")
		w.Fail(fault{Status: http.StatusForbidden, Body: `{"code":"Forbidden.AccessDenied.AccessTokenPermissionDenied"}`})
		refused(toOps(), "Card.Instance.Write")
	})
}

func TestAQuestionPostedAgainIsShownOnce(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.post(question())
		w.post(question())
		assert.Equal(t, []string{"允许", "拒绝"}, w.card().Buttons)
		assert.Equal(t, "请确认", w.card().Title)
	})
}

func (in *inbox) HandleClick(ctx context.Context, click channelbase.Click) error {
	return in.HandleInbound(ctx, channelbase.Inbound{Text: fmt.Sprint(click.User, " ", click.Card, " ", click.Button)})
}

func TestAClickIsAnsweredInTimeAndKeptWhileTheStoreHangs(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		update := w.post(question())
		release, start := w.hold("bob key 1"), time.Now()
		clicked, err := w.Click(dingtalktest.Click{Card: w.card().ID, Button: 1, Sender: "bob"})
		require.NoError(t, err)
		synctest.Wait()

		require.NoError(t, update(question()))
		updated := time.Now()
		ack, err := w.WaitAck(t.Context(), clicked.Frame)
		require.NoError(t, err)
		assert.Less(t, time.Since(start), 2*time.Second)
		assert.Equal(t, time.Now(), updated, "the card is not updated ahead of the ack")
		assert.Equal(t, http.StatusInternalServerError, ack.Code)

		release()
		synctest.Wait()
		assert.Equal(t, []string{"bob key 1"}, w.texts())
	})
}

func clickData(card, action string) string {
	return `{"outTrackId":"` + card + `","userId":"bob","content":` + strconv.Quote(`{"cardPrivateData":`+action+`}`) + `}`
}

func TestAHostPassesOnClicks(t *testing.T) {
	form := func(form string) string { return clickData("qtag-key", `{"params":{"form":`+form+`}}`) }
	for data, want := range map[string]struct {
		code  int
		heard []string
	}{
		clickData("qtag-key", `{"actionIds":["btn_stop"]}`): {200, []string{"bob key 0"}},
		form(`{"choice":"2"}`):                              {200, []string{"bob key 2"}},
		form(`{"choice":["1"]}`):                            {200, []string{"bob key 1"}},
		form(`{"choice":{"index":1,"value":"1"}}`):          {200, []string{"bob key 1"}},
		form(`"{\"choice\":1}"`):                            {200, []string{"bob key 1"}},
		// The first button is often Allow, so nothing unclear may count as it.
		form(`{"choice":["0","1"]}`): {200, nil},
		form(`{"choice":""}`):        {200, nil},
		form(`{"choice":"-1"}`):      {200, nil},
		form(`{}`):                   {200, nil},
		clickData("qtag-key", `{"params":{"user_cancel":"true","form":{"choice":"0"}}}`): {200, nil},
		clickData("the-hosts-own", `{"actionIds":["btn_stop"]}`):                         {404, nil},
		`{"outTrackId":"qtag-key"}`:                                                      {500, nil},
		`{"outTrackId":`:                                                                 {500, nil},
	} {
		simulate(t, func(t *testing.T, w *world) {
			ack, err := w.adapter.HandleCallback(t.Context(), dingtalk.TopicClicks, data)
			assert.Equal(t, want.code, ack.Code, data)
			assert.Equal(t, want.code == 500, err != nil, data)
			assert.Equal(t, want.heard, w.texts(), data)
		}, hostOwnsSocket)
	}
}

func TestAHostsClickIsAnsweredInTimeBeforeRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, start := newWorld(t, dingtalktest.Config{InMemory: true}, hostOwnsSocket), time.Now()
		ack, err := w.adapter.HandleCallback(t.Context(), dingtalk.TopicClicks, clickData("qtag-key", `{"actionIds":["btn_stop"]}`))
		assert.Error(t, err)
		assert.False(t, ack.Taken())
		assert.Less(t, time.Since(start), 2*time.Second)
	})
}

func TestCardsBreakLinesInTheirOwnWay(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		update := w.post(liveAnswer("", ""))
		for text, want := range map[string]string{
			"a\nb\\\nc\\\\\nd\n\ne":           "a<br>\nb<br>\nc\\\\<br>\nd\n\ne",
			"> a\r\n> b":                      "> a<br>\r\n> b",
			"x\ny\n| a | b |\n|-|:-:|\n|1|2|": "x<br>\ny\n\n| a | b |\n|-|:-:|\n|1|2|",
			"```\na\nb\n```":                  "```\na\nb\n```",
		} {
			require.NoError(t, update(liveAnswer(text, "")))
			assert.Equal(t, want, w.card().Text)
		}
	})
}

func TestTablesAreFlattenedAndCodeIsNot(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		asked := w.hear(message{Group: ops, Text: "hi"})
		for text, want := range map[string]string{
			"Now:\n| Name | State |\n|:--|--:|\n| api | up |\n| `a\\|b` | |\n\nEnd": "Now:\n- Name: api; State: up\n- Name: `a|b`\n\nEnd",
			"a | b\r\n--- | ---\r\n1 | 2 | 3\r\n":                                   "- a: 1; b: 2; 3\r\n",
			"> | | 值 |\n> |-|-|\n> |x|1|\n> |y|2|":                                  "> - x; 值: 1\n> - y; 值: 2",
			"| a | b |\n|-|-|\n\nEnd":                                               "| a | b |  \n\n\nEnd",
			"a | b\nc | d":                                                          "a | b  \nc | d",
			"```\n| a |\n|---|\n| 1 |\n```":                                         "```\n| a |\n|---|\n| 1 |\n```",
			"- x\n  ~~~\n  | a |\n  |---|\n  | 1 |":                                 "- x\n  ~~~\n  | a |\n  |---|\n  | 1 |",
		} {
			require.NoError(t, w.answer(asked, text))
			assert.Equal(t, want, w.lastPost().Text)
		}
	}, flatTables)
}
