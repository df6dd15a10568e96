package channelbase_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
)

var errDown = errors.New("503 unavailable")

func outage(channelbase.Outgoing) error { return errDown }

func TestSendsAreRetriedFromASecondDoublingUnderOneKey(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		began, keys := time.Now(), map[string]bool{}
		var times []time.Duration
		h.Platform.FailSends(func(message channelbase.Outgoing) error {
			keys[message.Key] = true
			switch times = append(times, time.Since(began)); len(times) {
			case 4:
				return &channelbase.SendError{Err: errDown, RetryAfter: 20 * time.Second}
			case 5:
				return nil
			}
			return errDown
		})
		assert.Equal(t, "hi", h.Ask(ops, "alice", "say hi"))
		assert.Equal(t, []time.Duration{0, time.Second, 3 * time.Second, 7 * time.Second, 27 * time.Second}, times)
		assert.Len(t, keys, 1)
	})
}

func TestUnsentAnswersSurviveACrashAndRepliesGoFirst(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		h.Platform.FailSends(outage)
		h.Say(ops, "alice", "say a")
		h.Say(ops, "alice", "say b")
		synctest.Wait()
		h.Say(ops, "alice", "/retry")
		time.Sleep(time.Hour)
		h.Crash()
		h.Platform.FailSends(nil)
		h.Start()
		assert.Equal(t, []string{"There is nothing to retry.", "a", "b"}, posted(h, ops))
		assert.Len(t, prompts(h), 2)
	})
}

func TestAfterADayAMessageIsUndeliveredUntilResent(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		h.Platform.FailSends(outage)
		outcome, err := h.Channel.DispatchProactive(t.Context(), channelbase.ProactiveTurn{Chat: ops, Prompt: "say report"})
		require.NoError(t, err)
		delivery := func() channelbase.Delivery {
			synctest.Wait()
			now, err := h.Channel.Outcome(t.Context(), outcome.Turn)
			require.NoError(t, err)
			return now.Delivery
		}
		time.Sleep(24*time.Hour - time.Minute)
		assert.Equal(t, channelbase.DeliveryPending, delivery())
		time.Sleep(5 * time.Minute)
		assert.Equal(t, channelbase.DeliveryFailed, delivery())

		lost, err := h.Channel.Records().Undelivered(t.Context(), "", "")
		require.NoError(t, err)
		require.Len(t, lost, 1)
		assert.Equal(t, "503 unavailable", lost[0].Error)
		h.Platform.FailSends(nil)
		require.NoError(t, h.Channel.Resend(t.Context(), lost[0].ID))
		assert.Equal(t, "report", h.Next(ops))
		assert.Equal(t, channelbase.DeliveryDone, delivery())
		assert.ErrorIs(t, h.Channel.Resend(t.Context(), lost[0].ID), channelbase.ErrNotUndelivered)
	})
}

func TestAPermanentRefusalIsToldAndBlocksNothing(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		attempts := 0
		h.Platform.FailSends(func(message channelbase.Outgoing) error {
			if message.Text != "rude" {
				return nil
			}
			attempts++
			return &channelbase.SendError{Err: errors.New("unsafe text"), Permanent: true}
		})
		assert.Contains(t, h.Ask(ops, "alice", "say rude"), "refused to deliver")
		assert.Equal(t, "polite", h.Ask(ops, "alice", "say polite"))
		assert.Contains(t, h.Ask(ops, "alice", "/status"), "1 undelivered")
		assert.Equal(t, 1, attempts)
	})
}

func TestALongMessageIsSplitAndAnEndlessOneCut(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		line := strings.Repeat("字", 330) + "\n"
		require.NoError(t, h.Channel.PushProactive(t.Context(), ops, strings.Repeat(line, 80)))
		assert.Len(t, posted(h, ops), 20)
		assert.Equal(t, 80*330, strings.Count(strings.Join(posted(h, ops), ""), "字"))

		require.NoError(t, h.Channel.PushProactive(t.Context(), dev, strings.Repeat(line, 81)))
		require.Len(t, posted(h, dev), 20)
		assert.Contains(t, posted(h, dev)[19], "The rest was cut")
	})
}

func TestSendsKeepToThePace(t *testing.T) {
	pace := func(config *channelbase.Config) {
		config.SendRate = &channelbase.SendRate{PerSecond: 10, PerChatPerMinute: 3}
	}
	scenario(t, pace, func(t *testing.T, h *harness) {
		var (
			mu    sync.Mutex
			times []time.Time
		)
		h.Platform.FailSends(func(channelbase.Outgoing) error {
			mu.Lock()
			defer mu.Unlock()
			times = append(times, time.Now())
			return nil
		})
		for i := range 50 {
			require.NoError(t, h.Channel.PushProactive(t.Context(), channeltest.Group(channelbase.ChatID(fmt.Sprint(i))), "x"))
		}
		began := time.Now()
		h.Ask(dev, "alice", "/who")
		assert.LessOrEqual(t, time.Since(began), 200*time.Millisecond, "a reply does not wait for the backlog")
		for range 7 {
			require.NoError(t, h.Channel.PushProactive(t.Context(), ops, "x"))
		}
		time.Sleep(3 * time.Minute)
		mu.Lock()
		defer mu.Unlock()
		require.Len(t, times, 58)
		for i := 1; i < len(times); i++ {
			assert.GreaterOrEqual(t, times[i].Sub(times[i-1]), 99*time.Millisecond)
		}
		posts := h.Platform.Posts(ops.ID)
		for i := 3; i < len(posts); i++ {
			assert.GreaterOrEqual(t, posts[i].At.Sub(posts[i-3].At), time.Minute)
		}
	})
}

func TestTheReactionShowsFromTwoSecondsUntilTheAnswer(t *testing.T) {
	quota := func(config *channelbase.Config) { config.MonthlyCallQuota = new(8) }
	scenario(t, all(quota, withSettings(settings{Progress: channelbase.ProgressReaction})), func(t *testing.T, h *harness) {
		reacted := func(after time.Duration, message channelbase.MessageID) bool {
			time.Sleep(after)
			synctest.Wait()
			return h.Platform.Reacted(message)
		}
		working, waiting := h.Say(ops, "alice", "work 5s say a"), h.Say(ops, "bob", "say b")
		assert.False(t, reacted(1999*time.Millisecond, working))
		assert.True(t, reacted(time.Millisecond, working))
		assert.True(t, reacted(0, waiting))
		assert.False(t, reacted(3*time.Second, working))
		assert.False(t, reacted(0, waiting))

		interrupted := h.Say(ops, "alice", "work 5s say c")
		assert.True(t, reacted(3*time.Second, interrupted))
		crash(h)
		assert.False(t, reacted(time.Minute, interrupted))

		h.Say(ops, "alice", "say d")
		assert.False(t, reacted(3*time.Second, h.Say(ops, "alice", "work 5s say e")), "half of the quota is spent")
		time.Sleep(31 * 24 * time.Hour)
		assert.True(t, reacted(3*time.Second, h.Say(ops, "alice", "work 5s say f")), "a new month")
	})
}

func TestMessagesThatComeTogetherEachGetTheirReaction(t *testing.T) {
	paced := func(config *channelbase.Config) { config.SendRate = &channelbase.SendRate{PerSecond: 15} }
	scenario(t, all(paced, withSettings(settings{Progress: channelbase.ProgressReaction})), func(t *testing.T, h *harness) {
		messages := []channelbase.MessageID{h.Say(ops, "alice", "work 1m say a"), h.Say(ops, "bob", "say b"), h.Say(dev, "bob", "work 1m say c")}
		time.Sleep(3 * time.Second)
		for _, message := range messages {
			assert.True(t, h.Platform.Reacted(message))
		}
	})
}

func TestOneSendersRefusalsDoNotBuryARoomsAnswers(t *testing.T) {
	paced := func(config *channelbase.Config) { config.SendRate = &channelbase.SendRate{PerChatPerMinute: 20} }
	scenario(t, paced, func(t *testing.T, h *harness) {
		for range 100 {
			h.Say(ops, "mallory", " ")
			synctest.Wait()
		}
		h.Say(ops, "bob", " ")
		h.Say(ops, "alice", "say a")
		time.Sleep(time.Minute)
		said := posted(h, ops)
		require.Len(t, said, 23)
		assert.Equal(t, "a", said[22])
	})
}

// shifted is a wall clock that can be set, while its timers run on.
type shifted struct {
	clockwork.Clock
	by atomic.Int64
}

func (s *shifted) Now() time.Time { return s.Clock.Now().Add(time.Duration(s.by.Load())) }

func TestAClockThatIsSetBackDelaysNoRetry(t *testing.T) {
	clock := &shifted{Clock: clockwork.NewRealClock()}
	scenario(t, func(config *channelbase.Config) { config.Clock = clock }, func(t *testing.T, h *harness) {
		h.Platform.FailSends(func(channelbase.Outgoing) error { return errors.New("away") })
		h.Say(ops, "alice", "say a")
		synctest.Wait()
		clock.by.Store(int64(-30 * time.Minute))
		h.Platform.FailSends(nil)
		assert.Equal(t, "a", h.Ask(ops, "alice", "say b"))
	})
}
