package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
)

// follow opens a stream, and returns what waits for its end and gives its text.
func follow(t *testing.T, feed *Feed, token func() string, query string) (whole func() string) {
	server, err := New(Config{Token: token, API: http.NotFoundHandler(), Events: feed})
	require.NoError(t, err)
	request, response := httptest.NewRequest(http.MethodGet, "/events?"+query, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+goodToken)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		server.ServeHTTP(response, request)
	}()
	synctest.Wait()
	return func() string {
		<-ended
		return response.Body.String()
	}
}

func steadyToken() string { return goodToken }

func TestAStreamTellsOfOneRoomAndQuotesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		feed := &Feed{}
		h := channeltest.Start(t, func(_ *channeltest.Harness, config *channelbase.Config) {
			config.Features = []channelbase.Feature{feed}
		})
		all, one, none := follow(t, feed, steadyToken, ""), follow(t, feed, steadyToken, "room=a%2Bb"), follow(t, feed, steadyToken, "channel=other")
		h.Ask(channeltest.Group("a+b"), "alice", "private words")
		h.Ask(channeltest.Group("c"), "alice", "private words")
		synctest.Wait()
		feed.Close()

		assert.Equal(t, 2, strings.Count(all(), `"state":"answered"`))
		assert.NotRegexp(t, "private|alice", all())
		assert.Regexp(t, `data: \{"kind":"task.finished","at":"[^"]+","channel":"test","room":"a\+b","turn":1,"state":"answered"}\n\n`, one())
		assert.NotContains(t, one(), `"room":"c"`)
		assert.Equal(t, ": open\n\n", none())
	})
}

func TestAMisspeltFilterIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, query := range []string{"rooom=a", "room=", "room=a&room=b", "room=%zz"} {
			assert.Contains(t, follow(t, &Feed{}, steadyToken, query)(), "the parameters are", query)
		}
	})
}

func TestAStreamBeatsUntilItsTokenChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		changes := time.Now().Add(2*heartbeat + time.Second)
		whole := follow(t, &Feed{}, func() string {
			if time.Now().After(changes) {
				return "another-" + goodToken
			}
			return goodToken
		}, "")
		assert.Equal(t, ": open\n\n:\n\n:\n\n", whole())
	})
}

func TestAStalledReaderIsCutOffAndHoldsNothingUp(t *testing.T) {
	feed := &Feed{}
	events, stop := feed.listen(channelbase.Room{})
	defer stop()
	for range 10 * backlog {
		feed.observe(channelbase.Event{Kind: channelbase.EventStarted})
	}
	heard := 0
	for range events {
		heard++
	}
	assert.Equal(t, backlog, heard)
}
