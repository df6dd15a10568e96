package channelbase_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/router"
	"qtag/store"
)

func TestMembersShareASessionAndTakeTurns(t *testing.T) {
	scenario(t, nil, func(t *testing.T, h *harness) {
		h.Say(ops, "alice", "work 10s say a")
		h.Say(ops, "bob", "say b")
		h.Say(ops, "alice", "say c")
		assert.Equal(t, "other", h.Ask(dev, "bob", "say other"))
		time.Sleep(10 * time.Second)
		assert.Equal(t, []string{"a", "b", "c"}, posted(h, ops))
		assert.Equal(t, 2, h.Agent.OpenSessions())
	})
}

func TestCollectMergesWhatWaitsWithTheRightsThatAllShare(t *testing.T) {
	var roles []channelbase.Role
	watch := channelbase.Hooks{Context: func(ctx context.Context, turn *channelbase.RunningTurn) ([]channelbase.Note, error) {
		role, err := turn.Role(ctx)
		roles = append(roles, role)
		return nil, err
	}}
	scenario(t, all(withHooks(watch), withSettings(settings{DispatchMode: "collect", Admins: users{"ada"}})), func(t *testing.T, h *harness) {
		h.Say(ops, "ada", "work 5s say a")
		synctest.Wait()
		h.Say(ops, "ada", "work 5s say b")
		merged := h.Say(ops, "bob", "say c")
		_, err := h.Channel.QueueProactive(t.Context(), channelbase.ProactiveTurn{Chat: ops, Prompt: "say job"})
		require.NoError(t, err)
		h.Say(ops, "bob", "say d")
		assert.Equal(t, "a", h.Next(ops))
		time.Sleep(time.Second)
		h.Crash()
		h.Start()
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"a", "b c", "job", "d"}, posted(h, ops))
		assert.Equal(t, "[Ada] (id: ada) work 5s say b\n\n[Bob] (id: bob) say c", prompts(h)[2])
		assert.Equal(t, "merged", fate(h, merged))
		assert.Equal(t, []channelbase.Role{channelbase.RoleAdmin, channelbase.RoleMember}, roles[:2])
	})
}

func TestSteerCancelsOnlyTheSendersOwnTurn(t *testing.T) {
	scenario(t, withSettings(settings{DispatchMode: "steer"}), func(t *testing.T, h *harness) {
		first := h.Say(ops, "alice", "work 10s say a")
		synctest.Wait()
		h.Say(ops, "bob", "work 10s say b")
		assert.Equal(t, "running", fate(h, first))
		h.Say(ops, "alice", "say c")
		assert.Equal(t, "cancelled steered", fate(h, first))
		time.Sleep(time.Minute)

		_, err := h.Channel.QueueProactive(t.Context(), channelbase.ProactiveTurn{
			Chat: ops, Prompt: "work 10s say job", Origin: channelbase.OriginJob, Creator: channelbase.Member{ID: "alice"},
		})
		require.NoError(t, err)
		synctest.Wait()
		h.Say(ops, "alice", "say d")
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"b", "c", "job", "d"}, posted(h, ops))
	})
}

func TestAPrivateSessionSteersButNeverDropsAnUnheardMessage(t *testing.T) {
	scenario(t, func(config *channelbase.Config) { config.Scope = router.ScopeUser }, func(t *testing.T, h *harness) {
		h.Agent.FailOpens(func(channelbase.SessionSpec) error { time.Sleep(time.Second); return nil })
		h.Say(ops, "alice", "say a")
		synctest.Wait()
		h.Say(ops, "alice", "work 1m say b")
		time.Sleep(5 * time.Second)
		h.Say(ops, "alice", "say c")
		time.Sleep(2 * time.Minute)
		assert.Equal(t, []string{"a", "c"}, posted(h, ops))
	})
}

func limit(turns int) configure {
	return func(config *channelbase.Config) { config.MaxConcurrentTurns = turns }
}

func TestPlacesAreSharedFairlyAcrossRooms(t *testing.T) {
	scenario(t, all(limit(2), func(config *channelbase.Config) { config.Scope = router.ScopeUser }), func(t *testing.T, h *harness) {
		for i := range 6 {
			h.Say(ops, channelbase.UserID(fmt.Sprint("user", i)), fmt.Sprintf("work %ds say x", 10+i))
			synctest.Wait()
		}
		began := time.Now()
		assert.Len(t, prompts(h), 2)
		assert.Equal(t, "quiet", h.Ask(dev, "bob", "say quiet"))
		assert.Equal(t, 10*time.Second, time.Since(began))
	})
}

func TestAQuarterOfThePlacesIsKeptForMembers(t *testing.T) {
	scenario(t, limit(8), func(t *testing.T, h *harness) {
		for i := range 20 {
			_, err := h.Channel.QueueProactive(t.Context(), channelbase.ProactiveTurn{Chat: channeltest.Group(channelbase.ChatID(fmt.Sprint(i))), Prompt: "work 5s say x"})
			require.NoError(t, err)
		}
		assert.Len(t, prompts(h), 6)
		began := time.Now()
		h.Ask(ops, "alice", "say hi")
		assert.Zero(t, time.Since(began))
		time.Sleep(time.Minute)
		assert.Len(t, prompts(h), 21)
	})
}

func TestAWaitForAPersonCostsNeitherAPlaceNorTime(t *testing.T) {
	slowVote := channelbase.Hooks{Permit: func(_ context.Context, turn *channelbase.RunningTurn, _ channelbase.PermissionRequest) (channelbase.Decision, error) {
		defer turn.Suspend()()
		time.Sleep(time.Hour)
		return channelbase.Decision{Verdict: channelbase.Allow}, nil
	}}
	scenario(t, all(limit(1), withHooks(slowVote)), func(t *testing.T, h *harness) {
		h.Patience = 3 * time.Hour
		h.Say(ops, "alice", "work 20m run ls work 9m say done")
		time.Sleep(21 * time.Minute)
		began := time.Now()
		h.Ask(dev, "bob", "say hi")
		assert.Zero(t, time.Since(began))
		assert.Equal(t, "done", h.Next(ops))

		late := h.Say(ops, "alice", "work 20m run ls work 11m say done")
		h.Say(ops, "bob", "say next")
		assert.Contains(t, h.Next(ops), "ran out of time after 30m")
		assert.Equal(t, "failed timed_out", fate(h, late))
		assert.Equal(t, "next", h.Next(ops))
	})
}

func TestRoomsTakeTurnsAtASinglePlace(t *testing.T) {
	scenario(t, all(limit(1), eachAlone), func(t *testing.T, h *harness) {
		for i := range 10 {
			for _, chat := range []channelbase.Chat{ops, dev} {
				h.Say(chat, channelbase.UserID(fmt.Sprint("user", i)), "work 10s say x")
				synctest.Wait()
			}
		}
		began := time.Now()
		h.Ask(channeltest.Group("quiet"), "bob", "say quiet")
		assert.Equal(t, 30*time.Second, time.Since(began))
	})
}

// A message that is judged while its route is idle may be claimed in the very
// commit that ends another turn there.
func TestATurnThatEndsDoesNotTakeItsSuccessorWithIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		judging, committing := make(chan struct{}), make(chan struct{})
		h := channeltest.Start(t, func(_ *harness, config *channelbase.Config) {
			withHooks(channelbase.Hooks{Admit: func(_ context.Context, turn *channelbase.Turn) error {
				if turn.Attended() {
					<-judging
				}
				return nil
			}})(config)
			config.ApprovalMode = channelbase.ModeYolo
		})
		h.Agent.Play(obey)
		message := h.Message(ops, "alice", "say member")
		go func() { assert.NoError(t, h.Channel.HandleInbound(t.Context(), message)) }()
		synctest.Wait()
		_, err := h.Channel.QueueProactive(t.Context(), channelbase.ProactiveTurn{Chat: ops, Prompt: "work 1s say job"})
		require.NoError(t, err)
		synctest.Wait()
		go func() {
			assert.NoError(t, h.Config.Store.Write(t.Context(), func(*store.Tx) error { <-committing; return nil }))
		}()
		time.Sleep(2 * time.Second)
		close(judging)
		synctest.Wait()
		close(committing)
		assert.Equal(t, []string{"job", "member"}, posted(h, ops))
	})
}
