package feishu_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/feishu"
	"qtag/feishu/feishutest"
)

// channel runs the real channel on the fake, with a new adapter at each start.
func (w *world) channel(settings channelbase.RoomSettings, script channeltest.Script) *channeltest.Harness {
	h := channeltest.Start(w.t, func(_ *channeltest.Harness, config *channelbase.Config) {
		config.Adapter, config.Logger = must(feishu.New(w.config)), slog.New(slog.DiscardHandler)
		config.Policy = channelbase.Rules{GroupPolicy: channelbase.AdmitOpen, SenderPolicy: channelbase.AdmitOpen, Defaults: settings}
	})
	h.Agent.Play(script)
	synctest.Wait()
	return h
}

// drafts writes for a while, and then gives the answer.
func drafts(seconds int, answer string) channeltest.Script {
	return func(ctx context.Context, turn *channeltest.Turn) error {
		for range seconds {
			if turn.Text("word "); !turn.Work(ctx, time.Second) {
				return ctx.Err()
			}
		}
		turn.Text(answer)
		return nil
	}
}

func (w *world) shown(chat string) (text string) {
	for _, post := range w.Posts(chat) {
		text += post.Text + "\n"
	}
	return text
}

func TestAnOldQuestionIsNotAnsweredAgainAfterARestart(t *testing.T) {
	prepare(t, func(t *testing.T, w *world) {
		h := w.channel(channelbase.RoomSettings{}, drafts(0, "green"))
		said := w.say(message{Group: ops, Text: "status?"})
		pass(time.Minute)
		h.Stop()
		pass(7 * time.Hour)
		h.Start()
		synctest.Wait()
		assert.Equal(t, []int{200}, w.acks(w.say(said.Message).Event))
		pass(time.Minute)
		assert.Equal(t, "green\n", w.shown(ops))
	})
}

func TestAPartResentAfterACrashOrATimeOutIsShownOnce(t *testing.T) {
	var answer strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&answer, "line %d of a long answer, \"quoted\"\n", i)
	}
	for _, crash := range []bool{true, false} {
		prepare(t, func(t *testing.T, w *world) {
			h := w.channel(channelbase.RoomSettings{}, drafts(0, answer.String()))
			w.Fail(fault{API: feishutest.APIReply, Hang: true, TakesEffect: true})
			w.say(message{Group: ops, Text: "report"})
			pass(time.Second)
			require.Len(t, w.Posts(ops), 1)
			if crash {
				h.Crash()
				h.Start()
			}
			pass(time.Minute)
			assert.Greater(t, len(w.Posts(ops)), 2)
			assert.Equal(t, answer.String(), w.shown(ops))
		})
	}
}

func TestALongTurnStreamsIntoOneCard(t *testing.T) {
	prepare(t, func(t *testing.T, w *world) {
		w.channel(channelbase.RoomSettings{}, drafts(15*60, "done"))
		w.say(message{Group: ops, Text: "work"})
		pass(12 * time.Minute)
		assert.Equal(t, []string{"Stop"}, w.Posts(ops)[0].Buttons)
		pass(5 * time.Minute)
		assert.Equal(t, strings.Repeat("word ", 15*60)+"done\n", w.shown(ops))
		assert.Empty(t, w.Posts(ops)[0].Buttons)
		assert.Empty(t, w.refusals())
	})
}

func TestACardThatClosesOrIsRejectedStopsItsFramesAndKeepsTheAnswer(t *testing.T) {
	for _, failure := range []fault{{API: feishutest.APIPatch, Code: 200850, Lasting: true}, {API: feishutest.APIReply, Code: 230099}} {
		prepare(t, func(t *testing.T, w *world) {
			w.channel(channelbase.RoomSettings{}, drafts(120, "done"))
			w.Fail(failure)
			w.say(message{Group: ops, Text: "work"})
			pass(5 * time.Minute)
			assert.Equal(t, 1, strings.Count(w.shown(ops), "word done"))
			assert.LessOrEqual(t, len(w.refusals()), 3, "a frame, the answer and the tidying")
		})
	}
}

func TestTheStopButtonEndsTheTurn(t *testing.T) {
	prepare(t, func(t *testing.T, w *world) {
		w.channel(channelbase.RoomSettings{}, drafts(600, "done"))
		w.say(message{Group: ops, Text: "work"})
		pass(5 * time.Second)
		click := feishutest.Click{Card: w.Posts(ops)[0].ID, Button: "Stop"}
		must(w.Click(click))
		pass(time.Hour)
		assert.NotContains(t, w.shown(ops), "done")
		assert.Empty(t, w.Posts(ops)[0].Buttons)
	})
}

func TestTwoHundredStreamingRoomsStayWithinTheRateLimits(t *testing.T) {
	prepare(t, func(t *testing.T, w *world) {
		w.channel(channelbase.RoomSettings{}, drafts(10, "done"))
		for i := range 200 {
			w.say(message{Group: fmt.Sprint("oc_", i), Text: "work"})
		}
		pass(10 * time.Minute)
		for i := range 200 {
			assert.Equal(t, 1, strings.Count(w.shown(fmt.Sprint("oc_", i)), "word done"), i)
		}
		assert.Empty(t, w.refusals())
	})
}

func TestHistoryQuotesAndFilesReachTheAgent(t *testing.T) {
	prepare(t, func(t *testing.T, w *world) {
		h := w.channel(channelbase.RoomSettings{GroupHistoryLimit: new(5)}, drafts(0, "ok"))
		w.say(message{Group: ops, Unmentioned: true, Sender: "ou_bob", Nick: "Bob", Text: "the canary is red"})
		file := w.say(message{Group: ops, Files: []feishutest.File{{Name: "../../build.log", Data: []byte("boom")}}})
		w.say(message{Group: ops, Nick: "Alice", ReplyTo: file.ID, Text: "why?"})
		pass(time.Minute)
		require.Len(t, h.Agent.Turns(), 1)
		prompt := h.Agent.Turns()[0].Prompt.Text
		for _, want := range []string{"Bob", "the canary is red", "why?", "build.log"} {
			assert.Contains(t, prompt, want)
		}
		assert.Equal(t, 1, w.Calls(feishutest.APIDownload))
	})
}
