package dingtalktest_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"qtag/dingtalk/dingtalktest"
)

// robot speaks the protocol by hand, so that it can get it wrong.
type robot struct {
	*dingtalktest.Platform
	t *testing.T
}

func simulate(t *testing.T, config dingtalktest.Config, test func(*testing.T, robot)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		config.InMemory, config.ClientID, config.ClientSecret = true, "app", "secret"
		platform, err := dingtalktest.Start(config)
		require.NoError(t, err)
		defer platform.Close()
		test(t, robot{platform, t})
	})
}

func (r robot) post(address, token, body string) gjson.Result {
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodPost, address, strings.NewReader(body))
	require.NoError(r.t, err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("x-acs-dingtalk-access-token", token)
	reply, err := r.HTTPClient.Do(request)
	require.NoError(r.t, err)
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	require.NoError(r.t, err)
	return gjson.ParseBytes(data)
}

func (r robot) ticket() string {
	reply := r.post(r.APIHost+dingtalktest.PathOpen, "",
		`{"clientId":"app","clientSecret":"secret","subscriptions":[{"type":"CALLBACK","topic":"/v1.0/im/bot/messages/get"}]}`)
	return reply.Get("endpoint").Str + "?ticket=" + url.QueryEscape(reply.Get("ticket").Str)
}

// dial gives a socket and its frames, or nils if it was refused.
func (r robot) dial(ticket string) (*websocket.Conn, chan gjson.Result) {
	conn, _, err := websocket.Dial(r.t.Context(), ticket, &websocket.DialOptions{HTTPClient: r.HTTPClient}) //nolint:bodyclose // Dial owns the body.
	if err != nil {
		return nil, nil
	}
	frames := make(chan gjson.Result, 100)
	go func() {
		defer func() { _ = conn.CloseNow() }()
		for {
			_, data, err := conn.Read(r.t.Context())
			if err != nil {
				return
			}
			frames <- gjson.ParseBytes(data)
		}
	}()
	return conn, frames
}

func (r robot) say() dingtalktest.Said {
	said, err := r.Say(dingtalktest.Message{Group: "cidOps", Text: "hi"})
	require.NoError(r.t, err)
	synctest.Wait()
	return said
}

func TestATicketWorksOnceAndNotForLong(t *testing.T) {
	simulate(t, dingtalktest.Config{}, func(t *testing.T, r robot) {
		works := func(ticket string) bool { conn, _ := r.dial(ticket); return conn != nil }
		first, second := r.ticket(), r.ticket()
		assert.True(t, works(first))
		assert.False(t, works(first))
		time.Sleep(90 * time.Second)
		assert.False(t, works(second))
	})
}

func TestSocketsShareTheTrafficAndAnAckCountsOnlyOnItsOwn(t *testing.T) {
	simulate(t, dingtalktest.Config{Seed: 1}, func(t *testing.T, r robot) {
		_, err := r.Say(dingtalktest.Message{Text: "anyone?"})
		assert.ErrorIs(t, err, dingtalktest.ErrOffline)
		first, one := r.dial(r.ticket())
		second, other := r.dial(r.ticket())
		for range 40 {
			r.say()
		}
		assert.Equal(t, 40, len(one)+len(other))
		assert.InDelta(t, 20, len(one), 12)

		frame := (<-one).Get("headers.messageId").Str
		ack := `{"code":200,"headers":{"messageId":"` + frame + `","contentType":"application/json"},"data":`
		require.NoError(t, second.Write(t.Context(), websocket.MessageText, []byte(ack+`"{}"}`)))
		require.NoError(t, first.Write(t.Context(), websocket.MessageText, []byte(ack+`{}}`)))
		synctest.Wait()
		assert.Empty(t, dingtalktest.Seen[dingtalktest.Ack](r.Platform))
		assert.Len(t, dingtalktest.Seen[dingtalktest.Refusal](r.Platform), 2)
	})
}

func TestAnUnackedMessageIsDroppedOrComesAgainInANewFrame(t *testing.T) {
	for after, deliveries := range map[time.Duration]int{0: 1, time.Minute: 4} {
		simulate(t, dingtalktest.Config{RedeliverAfter: after}, func(t *testing.T, r robot) {
			_, frames := r.dial(r.ticket())
			said, ids := r.say(), map[string]bool{}
			time.Sleep(time.Hour)
			for len(frames) > 0 {
				frame := <-frames
				ids[frame.Get("headers.messageId").Str] = true
				assert.Equal(t, said.ID, gjson.Get(frame.Get("data").Str, "msgId").Str)
			}
			assert.Len(t, ids, deliveries)
		})
	}
}

func TestARecalledSocketGetsNothingMoreAndClosesLater(t *testing.T) {
	simulate(t, dingtalktest.Config{}, func(t *testing.T, r robot) {
		_, frames := r.dial(r.ticket())
		began := time.Now()
		r.Disconnect()
		assert.Equal(t, "disconnect", (<-frames).Get("headers.topic").Str)
		_, err := r.Say(dingtalktest.Message{Text: "in the gap"})
		assert.ErrorIs(t, err, dingtalktest.ErrOffline)
		_, err = dingtalktest.Wait[dingtalktest.Disconnected](t.Context(), r.Platform, nil)
		require.NoError(t, err)
		assert.Equal(t, 10*time.Second, time.Since(began))
	})
}

func TestBadSendsAreRefusedWithThePlatformsCodes(t *testing.T) {
	simulate(t, dingtalktest.Config{}, func(t *testing.T, r robot) {
		_, data, err := r.Callback(dingtalktest.Message{Group: "cidOps"})
		require.NoError(t, err)
		for errcode, body := range map[string]string{
			"460101": `{"msgtype":"text","text":{"content":"` + strings.Repeat("长", 6660) + `"}}`,
			"40035":  `{"msgtype":"markdown","markdown":{"text":"no title"}}`,
			"400105": `{"MsgType":"text","text":{"content":"hi"}}`,
		} {
			assert.Equal(t, errcode, r.post(gjson.Get(data, "sessionWebhook").Str, "", body).Get("errcode").Raw)
		}

		token := r.post(r.APIHost+dingtalktest.PathToken, "", `{"appKey":"app","appSecret":"secret"}`).Get("accessToken").Str
		send := func(group, param string) string {
			return r.post(r.APIHost+dingtalktest.PathGroup, token,
				`{"robotCode":"app","msgKey":"sampleMarkdown","openConversationId":"`+group+`","msgParam":`+param+`}`).Get("code").Str
		}
		const good = `{"title":"t","text":"hi"}`
		assert.Equal(t, "invalid.openConversationId", send("cidops", strconv.Quote(good)))
		assert.Equal(t, "invalidParameter.msgParam.invalid", send("cidOps", good))
		assert.Equal(t, "miss.param.markdownTotitle", send("cidOps", strconv.Quote(`{"text":"hi"}`)))
		r.SetCallQuotaSpent(true)
		assert.Equal(t, "Forbidden.AccessDenied.ApiCountLimitForOrg", send("cidOps", strconv.Quote(good)))
		time.Sleep(2 * time.Hour)
		assert.Equal(t, "InvalidAuthentication", send("cidOps", strconv.Quote(good)))
		assert.Empty(t, dingtalktest.Seen[dingtalktest.Post](r.Platform))
	})
}

func TestClosingEndsEveryWait(t *testing.T) {
	simulate(t, dingtalktest.Config{}, func(t *testing.T, r robot) {
		time.AfterFunc(time.Minute, r.Close)
		_, err := r.WaitPost(t.Context(), "cidOps", 1)
		assert.ErrorContains(t, err, "closed")
	})
}

// A robot answers through the session webhook of a message.
func Example() {
	platform, err := dingtalktest.Start(dingtalktest.Config{InMemory: true})
	if err != nil {
		log.Fatal(err)
	}
	defer platform.Close()

	_, data, _ := platform.Callback(dingtalktest.Message{Group: "cidOps", Text: "ping"})
	reply, err := platform.HTTPClient.Post(gjson.Get(data, "sessionWebhook").Str, "application/json",
		strings.NewReader(`{"msgtype":"text","text":{"content":"pong"}}`))
	if err == nil {
		defer reply.Body.Close()
		post, _ := platform.WaitPost(context.Background(), "cidOps", 1)
		fmt.Println(post.Chat, post.Text)
	}
	// Output: cidOps pong
}
