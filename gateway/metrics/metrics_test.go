package metrics_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/gateway/admin"
	"qtag/gateway/metrics"
)

func scrape(m *metrics.Metrics) string {
	response := httptest.NewRecorder()
	m.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

func Example() {
	m := metrics.New(func(context.Context) (admin.Status, error) {
		return admin.Status{Channels: []channelbase.Status{{Channel: "eng", Backlog: channelbase.Backlog{Waiting: 3}}}}, nil
	})
	for line := range strings.Lines(scrape(m)) {
		if strings.HasPrefix(line, "qtag_queue_depth") {
			fmt.Print(line)
		}
	}
	// Output: qtag_queue_depth{channel="eng"} 3
}

func TestTurnsAreTimedAndCountedEvenWithTheStoreDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := metrics.New(func(context.Context) (admin.Status, error) { return admin.Status{}, errors.New("the disk is full") })
		h := channeltest.Start(t, func(_ *channeltest.Harness, config *channelbase.Config) {
			config.Features = []channelbase.Feature{m, channelbase.Hooks{
				Context: func(context.Context, *channelbase.RunningTurn) ([]channelbase.Note, error) {
					time.Sleep(4 * time.Second)
					return nil, nil
				},
			}}
		})
		room := channeltest.Group("a-room")
		h.Say(room, "alice", "one")
		h.Say(room, "alice", "two")
		h.Say(room, "alice", "")
		time.Sleep(time.Minute)
		synctest.Wait()

		text := scrape(m)
		for _, line := range []string{
			`qtag_turns_total{channel="test",origin="member",state="answered"} 2`, `qtag_refusals_total{channel="test",reason="empty"} 1`,
			`qtag_turn_duration_seconds_sum{channel="test"} 8`, `qtag_queue_wait_seconds_sum{channel="test"} 4`,
			`qtag_answers_total{channel="test",result="delivered"} 2`, `qtag_answers_total{channel="test",result="undelivered"} 0`, `qtag_store_up 0`,
		} {
			assert.Contains(t, text, line+"\n")
		}
		assert.NotRegexp(t, "a-room|alice|disk is full", text)
	})
}
