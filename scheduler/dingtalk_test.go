package scheduler_test

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/dingtalk"
	"qtag/dingtalk/dingtalktest"
	"qtag/scheduler"
)

func TestAJobReachesASilentGroupAfterItsTokenExpiresWithTheSocketOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		platform, err := dingtalktest.Start(dingtalktest.Config{InMemory: true})
		require.NoError(t, err)
		t.Cleanup(platform.Close)
		adapter, err := dingtalk.New(dingtalk.Config{
			ClientID: platform.ClientID, ClientSecret: platform.ClientSecret, APIHost: platform.APIHost, OAPIHost: platform.OAPIHost,
			HTTPClient: platform.HTTPClient, Logger: slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		w := newWorld(t, func(w *world) {
			w.clock.offset.Store(0) // the platform's clock says when a webhook ends
			w.configure = func(_ *scheduler.Config, channel *channelbase.Config) { channel.Adapter = adapter }
		})
		require.NoError(t, platform.WaitConnected(t.Context(), 1))
		_, err = platform.Say(dingtalktest.Message{Group: "cidOps", Text: `/schedule "0 */3 * * *" report`})
		require.NoError(t, err)

		w.pass(7 * time.Hour) // a token lasts two
		platform.RevokeToken()
		w.pass(3 * time.Hour)
		posts := dingtalktest.Seen[dingtalktest.Post](platform)
		require.Len(t, posts, 4)
		for _, post := range posts[1:] {
			assert.Equal(t, []any{"cidOps", "done", true}, []any{post.Chat, post.Text, post.Cold})
		}
		assert.Len(t, dingtalktest.Seen[dingtalktest.Connected](platform), 1)
		assert.Equal(t, scheduler.StatusOK, w.all()[0].LastStatus)
	})
}
