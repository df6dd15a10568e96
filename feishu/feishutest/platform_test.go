package feishutest_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"qtag/feishu/feishutest"
)

// client speaks to the fake with no adapter between.
type client struct {
	*feishutest.Platform
	t     *testing.T
	token string
}

func simulate(t *testing.T, test func(*testing.T, *client)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		platform, err := feishutest.Start(feishutest.Config{InMemory: true})
		require.NoError(t, err)
		defer platform.Close()
		platform.AddGroup("oc_ops")
		c := &client{Platform: platform, t: t}
		c.logIn()
		test(t, c)
	})
}

func (c *client) call(api string, body map[string]string) gjson.Result {
	method, path, _ := strings.Cut(api, " ")
	encoded, _ := json.Marshal(body)
	request, err := http.NewRequest(method, c.APIHost+path, strings.NewReader(string(encoded)))
	require.NoError(c.t, err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + c.token}}
	response, err := c.HTTPClient.Do(request)
	require.NoError(c.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	require.NoError(c.t, err)
	return gjson.ParseBytes(reply)
}

func (c *client) logIn() {
	c.token = c.call(feishutest.APIToken, map[string]string{"app_id": c.ClientID, "app_secret": c.ClientSecret}).Get("tenant_access_token").Str
}

func (c *client) send(kind, content, uuid string) gjson.Result {
	return c.call(feishutest.APISend+"?receive_id_type=chat_id", map[string]string{"receive_id": "oc_ops", "msg_type": kind, "content": content, "uuid": uuid})
}

func code(reply gjson.Result) int { return int(reply.Get("code").Int()) }

func card(element string) string { return `{"schema":"2.0","body":{"elements":[` + element + `]}}` }

func markdown(text string) string { return card(fmt.Sprintf(`{"tag":"markdown","content":%q}`, text)) }

const hello = `{"text":"hello"}`

func TestAUUIDHoldsForAnHourAndATokenForTwo(t *testing.T) {
	simulate(t, func(t *testing.T, c *client) {
		first := c.send("text", hello, "u").Get("data.message_id").Str
		time.Sleep(59 * time.Minute)
		assert.Equal(t, first, c.send("text", hello, "u").Get("data.message_id").Str)
		time.Sleep(time.Minute)
		c.send("text", hello, "u")
		assert.Len(t, c.Posts("oc_ops"), 2)

		old := c.token
		c.logIn()
		assert.Equal(t, old, c.token)
		time.Sleep(time.Hour)
		assert.Equal(t, 99991663, code(c.send("text", hello, "")))
	})
}

func TestRatesAreLimited(t *testing.T) {
	simulate(t, func(t *testing.T, c *client) {
		for range 5 {
			require.Zero(t, code(c.send("text", hello, "")))
		}
		assert.Equal(t, 230020, code(c.send("text", hello, "")))
		for range 20 {
			for range 50 {
				require.Zero(t, code(c.call(feishutest.APIBotInfo, nil)))
			}
			require.Equal(t, 99991400, code(c.call(feishutest.APIBotInfo, nil)))
			time.Sleep(time.Second)
		}
		assert.Equal(t, 99991400, code(c.call(feishutest.APIBotInfo, nil)), "the minute's thousand are spent")
	})
}

func TestContentIsChecked(t *testing.T) {
	simulate(t, func(t *testing.T, c *client) {
		for _, refused := range []struct{ kind, content, want string }{
			{"text", `{"text":"` + strings.Repeat("x", 150_000) + `"}`, "230025"},
			{"interactive", markdown(strings.Repeat("x", 30_000)), "230025"},
			{"post", `{"content":[[{"tag":"md","text":"no language"}]]}`, "230001"},
			{"post", `{"zh_cn":{"content":[[{"tag":"md","text":"[a](b.go)"}]]}}`, "invalid href"},
			{"interactive", markdown(strings.Repeat("a|b\n-|-\n\n", 6)), "table number over limit"},
			{"interactive", markdown("![a](https://e.test/a.png)"), "200570"},
			{"interactive", markdown("<at id=ou_nobody></at>"), "100290"},
			{"interactive", card(`{"tag":"note"}`), "200861"},
			{"interactive", `{`, "200621"},
			{"image", `{"image_key":"made-up"}`, "230055"},
		} {
			assert.Contains(t, c.send(refused.kind, refused.content, "").Raw, refused.want)
		}
		assert.Empty(t, c.Posts("oc_ops"))

		id := c.send("interactive", markdown("<at id=all></at>"), "").Get("data.message_id").Str
		assert.True(t, c.Posts("oc_ops")[0].AtAll)
		assert.Contains(t, c.call("PATCH /open-apis/im/v1/messages/"+id, map[string]string{"content": markdown("x")}).Raw, "update_multi")
		assert.Contains(t, c.call("GET /open-apis/im/v1/messages/"+id, nil).Raw, "请升级")
	})
}

func TestAnEventWithNoGoodAckComesAgainOnSchedule(t *testing.T) {
	simulate(t, func(t *testing.T, c *client) {
		address := c.call(feishutest.APIEndpoint, map[string]string{"AppID": c.ClientID, "AppSecret": c.ClientSecret}).Get("data.URL").Str
		conn, _, err := websocket.Dial(t.Context(), address, &websocket.DialOptions{HTTPClient: c.HTTPClient}) //nolint:bodyclose // Dial owns the body.
		require.NoError(t, err)
		_, err = c.Say(feishutest.Message{Text: "hello"})
		require.NoError(t, err)

		ctx, cancel := context.WithTimeout(t.Context(), 48*time.Hour)
		defer cancel()
		var gaps []time.Duration
		for last := time.Now(); ; last = time.Now() {
			_, frame, err := conn.Read(ctx)
			if err != nil {
				break
			}
			gaps = append(gaps, time.Since(last))
			require.NoError(t, conn.Write(ctx, websocket.MessageBinary, frame)) // An echo is no ack.
		}
		assert.Equal(t, []time.Duration{0, 15 * time.Second, 5 * time.Minute, time.Hour, 6 * time.Hour}, gaps)
		assert.Len(t, feishutest.Seen[feishutest.Refusal](c.Platform), 5)
	})
}

func ExamplePlatform_Callback() {
	platform, err := feishutest.Start(feishutest.Config{InMemory: true})
	if err != nil {
		panic(err)
	}
	defer platform.Close()
	_, event := platform.Callback(feishutest.Message{Group: "oc_ops", Text: "deploy status?"})
	fmt.Println(gjson.GetBytes(event, "event.message.content"))
	// Output: {"text":"@_user_1 deploy status?"}
}
