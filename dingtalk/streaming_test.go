package dingtalk_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/dingtalk"
	"qtag/dingtalk/dingtalktest"
)

func TestNothingStreamsByDefault(t *testing.T) {
	setup{}.run(t, streams(time.Minute), func(t *testing.T, o office) {
		o.say(message{Group: ops, Text: "status?"})
		wait(2 * time.Minute)
		assert.Equal(t, []string{streamed}, o.shown(ops))
		assert.Empty(t, o.Cards(ops))
		assert.Equal(t, 3, o.Calls(), "the answer, and a reaction on and off")
	})
}

func TestAMinuteOfStreamingCostsAtMostTwelveCalls(t *testing.T) {
	setup{cards: true}.run(t, streams(time.Minute), func(t *testing.T, o office) {
		o.say(message{Group: ops, Text: "status?"})
		wait(30 * time.Second)
		assert.Regexp(t, `(?s)Read file \d+.*Step \d+`, o.card().Text)
		wait(time.Minute)
		assert.Equal(t, []string{streamed}, o.shown(ops))
		assert.False(t, o.card().Live)
		assert.LessOrEqual(t, o.Calls(), 12)
		status, err := o.h.Channel.Status(t.Context())
		require.NoError(t, err)
		assert.Equal(t, o.Calls(), status.Calls, "the count that people see")
		t.Log("calls:", o.Calls())
	})
}

func TestCardsGiveWayAsTheMonthsCallsGo(t *testing.T) {
	quota := func(c *channelbase.Config) { c.MonthlyCallQuota = new(10) }
	setup{cards: true, channel: quota}.run(t, streams(time.Minute), func(t *testing.T, o office) {
		for range 6 {
			o.say(message{Group: ops, Text: "status?"})
			wait(2 * time.Minute)
		}
		assert.Equal(t, streamed, o.card().Text)
		assert.Len(t, o.posts(), 5, "answers are tried past the quota")
		assert.Equal(t, 5+2+5, o.Calls())
	})
}

func TestThrottledFramesAreSkippedInSilence(t *testing.T) {
	setup{cards: true}.run(t, streams(time.Minute), func(t *testing.T, o office) {
		o.Fail(overQPS(dingtalktest.PathCardStream), overQPS(dingtalktest.PathCardStream), overQPS(dingtalktest.PathCardStream))
		o.say(message{Group: ops, Text: "status?"})
		wait(2 * time.Minute)
		assert.Len(t, o.refusals(), 3)
		assert.Equal(t, []string{streamed}, o.shown(ops))
	})
}

func TestARejectedCardNeverCostsTheAnswer(t *testing.T) {
	always := func(f fault) (faults []fault) {
		for range 20 {
			faults = append(faults, f)
		}
		return faults
	}
	unsafe := func(path string) fault {
		return fault{Path: path, Status: http.StatusBadRequest, Body: `{"code":"param.contentUnsafe"}`}
	}
	for name, c := range map[string]struct {
		setup
		faults []fault
	}{
		"unknown template": {setup: setup{adapter: func(c *dingtalk.Config) { c.AnswerTemplate = "gone.schema" }}},
		"small variables":  {setup: setup{fake: dingtalktest.Config{MaxCardValue: 10}}},
		"not delivered":    {faults: always(fault{Path: dingtalktest.PathCard, Status: 200, Body: `{"result":{"deliverResults":[{"success":false}]}}`})},
		"reply lost":       {faults: always(fault{Path: dingtalktest.PathCard, TakesEffect: true})},
		"frames refused":   {faults: always(unsafe(dingtalktest.PathCardStream))},
		"frames hang":      {faults: always(fault{Path: dingtalktest.PathCardStream, Hang: true})},
		"close refused":    {faults: always(unsafe(dingtalktest.PathCardUpdate))},
		"close throttled":  {faults: always(overQPS(dingtalktest.PathCardUpdate))},
		"close declined":   {faults: always(fault{Path: dingtalktest.PathCardUpdate, Status: 200, Body: `{"success":false}`})},
	} {
		t.Run(name, func(t *testing.T) {
			c.cards = true
			c.run(t, streams(10*time.Second), func(t *testing.T, o office) {
				o.Fail(c.faults...)
				o.say(message{Group: ops, Text: "status?"})
				wait(5 * time.Minute)
				assert.Contains(t, o.shown(ops), streamed)
				assert.LessOrEqual(t, len(o.posts()), 1, "and no error is posted")
			})
		})
	}
}

func TestACardThatFailsToCloseSaysWhereTheAnswerIs(t *testing.T) {
	setup{cards: true}.run(t, streams(10*time.Second), func(t *testing.T, o office) {
		o.Fail(slices.Repeat([]dingtalktest.Fault{overQPS(dingtalktest.PathCardUpdate)}, 4)...)
		o.say(message{Group: ops, Text: "status?"})
		wait(time.Minute)
		assert.Equal(t, streamed, o.lastPost().Text)
		assert.Contains(t, o.card().Status, "next message")
		assert.NotContains(t, o.card().Text, streamed)
		assert.False(t, o.card().Live)
	})
}

func TestAThrottledCloseIsTriedAgain(t *testing.T) {
	setup{cards: true}.run(t, streams(10*time.Second), func(t *testing.T, o office) {
		o.Fail(overQPS(dingtalktest.PathCardUpdate))
		o.say(message{Group: ops, Text: "status?"})
		wait(time.Minute)
		assert.Contains(t, o.card().Text, streamed)
		assert.Empty(t, o.posts())
	})
}

func TestTheStopButtonEndsTheTurn(t *testing.T) {
	setup{cards: true}.run(t, streams(time.Minute), func(t *testing.T, o office) {
		said := o.say(message{Group: ops, Text: "status?"})
		wait(5 * time.Second)
		_, err := o.Click(dingtalktest.Click{Card: o.card().ID, Sender: "mallory"})
		require.NoError(t, err)
		wait(5 * time.Second)
		require.True(t, o.card().Live, "it is not theirs to stop")

		_, err = o.Click(dingtalktest.Click{Card: o.card().ID})
		require.NoError(t, err)
		wait(5 * time.Second)
		assert.False(t, o.card().Live)
		assert.Empty(t, o.card().Buttons)
		assert.Equal(t, channelbase.StateCancelled, o.h.Record(channelbase.MessageID(said.ID)).State)
	})
}

func TestTwoHundredRoomsStreamWithinTheRateLimits(t *testing.T) {
	const rooms = 200
	roomy := func(c *channelbase.Config) { c.MaxConcurrentTurns = rooms }
	setup{cards: true, channel: roomy}.run(t, streams(time.Minute), func(t *testing.T, o office) {
		for room := range rooms {
			wait(7 * time.Millisecond)
			o.say(message{Group: fmt.Sprint("cid", room), Text: "status?"})
		}
		wait(30 * time.Second)
		require.Len(t, o.h.Channel.Running(), rooms)
		wait(time.Minute)
		assert.Empty(t, o.refusals())
		for room := range rooms {
			assert.Equal(t, []string{streamed}, o.shown(fmt.Sprint("cid", room)))
		}
		assert.Less(t, len(o.posts()), rooms, "some had cards")
		t.Log("calls:", o.Calls(), "rooms with no card:", len(o.posts()))
	})
}
