package feishutest

import (
	"io"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"qtag/internal/fakekit"
)

// The calls that the platform serves, as a [Fault], a [Refusal] and
// [Platform.Calls] name them.
const (
	APIEndpoint    = "POST /callback/ws/endpoint"
	APISocket      = "GET /ws/v2"
	APIToken       = "POST /open-apis/auth/v3/tenant_access_token/internal"
	APIBotInfo     = "GET /open-apis/bot/v3/info"
	APINames       = "POST /open-apis/contact/v3/users/basic_batch"
	APIChat        = "GET /open-apis/im/v1/chats/{id}"
	APIFetch       = "GET /open-apis/im/v1/messages/{id}"
	APIHistory     = "GET /open-apis/im/v1/messages"
	APISend        = "POST /open-apis/im/v1/messages"
	APIReply       = "POST /open-apis/im/v1/messages/{id}/reply"
	APIPatch       = "PATCH /open-apis/im/v1/messages/{id}"
	APIReact       = "POST /open-apis/im/v1/messages/{id}/reactions"
	APIUnreact     = "DELETE /open-apis/im/v1/messages/{id}/reactions/{reaction}"
	APIDownload    = "GET /open-apis/im/v1/messages/{id}/resources/{key}"
	APIUploadImage = "POST /open-apis/im/v1/images"
	APIUploadFile  = "POST /open-apis/im/v1/files"
)

const (
	tokenLife = 2 * time.Hour
	maxBody   = 32 << 20
)

// call is a request. Its body is empty unless it is JSON and says so.
type call struct {
	*http.Request
	raw  []byte
	body gjson.Result
}

type reply struct {
	status int
	header http.Header
	body   string
	// content is streamed in place of body.
	content io.Reader
	// reason is set for a refusal.
	reason string
	code   int
}

// endpoint runs under the platform's lock.
type endpoint func(call) reply

func (p *Platform) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc(APISocket, p.serveSocket)
	mux.Handle(APIEndpoint, p.handler(p.issueEndpoint))
	mux.Handle(APIToken, p.handler(p.issueToken))
	for api, serve := range map[string]endpoint{
		APIBotInfo: botInfo, APINames: p.lookUpNames, APIChat: p.lookUpChat, APIFetch: p.fetch, APIHistory: p.history,
		APISend: p.send, APIReply: p.reply, APIPatch: p.patch, APIReact: p.react, APIUnreact: p.unreact,
		APIDownload: p.download, APIUploadImage: p.upload, APIUploadFile: p.upload,
	} {
		mux.Handle(api, p.handler(p.guarded(serve)))
	}
	return mux
}

func (p *Platform) handler(serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		raw, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
		if err != nil {
			http.Error(w, "unreadable body", http.StatusRequestEntityTooLarge)
			return
		}
		c := call{Request: r, raw: raw}
		if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType == "application/json" {
			c.body = fakekit.Parse(raw)
		}
		var answer reply
		var hang bool
		p.locked(func() { answer, hang = p.withFaults(serve, c) })
		p.respond(w, r, answer, hang)
	}
}

func (p *Platform) respond(w http.ResponseWriter, r *http.Request, answer reply, hang bool) {
	if answer.reason != "" {
		p.journal.Add(Refusal{API: r.Pattern, Code: answer.code, Reason: answer.reason})
	}
	maps.Copy(w.Header(), answer.header)
	if answer.content != nil {
		_, _ = io.Copy(w, answer.content)
		return
	}
	fakekit.Reply(w, r, answer.status, answer.body, hang)
}

func success(data object) reply { return bare(object{"code": 0, "msg": "success", "data": data}) }

// bare is for the replies that have no data wrapper.
func bare(body object) reply { return reply{status: http.StatusOK, body: encode(body)} }

func refuse(code int, reason string) reply {
	return reply{status: http.StatusBadRequest, body: encode(object{"code": code, "msg": reason}), code: code, reason: reason}
}

func (r reply) withStatus(status int) reply {
	r.status = status
	return r
}

func (p *Platform) issueToken(c call) reply {
	if c.body.Get("app_id").Str != p.ClientID {
		return refuse(10003, "invalid param").withStatus(http.StatusOK)
	}
	if c.body.Get("app_secret").Str != p.ClientSecret {
		return refuse(10015, "wrong app secret").withStatus(http.StatusOK)
	}
	now := p.clock.Now()
	if p.tokens[p.token].Sub(now) < 30*time.Minute {
		p.token = p.newID("t-fake-token-")
		p.tokens[p.token] = now.Add(tokenLife)
	}
	return bare(object{"code": 0, "msg": "ok", "tenant_access_token": p.token, "expire": int(p.tokens[p.token].Sub(now).Seconds())})
}

// guarded makes the checks that all calls with a token share.
func (p *Platform) guarded(serve endpoint) endpoint {
	return func(c call) reply {
		p.calls[""]++
		p.calls[c.Pattern]++
		token, given := strings.CutPrefix(c.Header.Get("Authorization"), "Bearer ")
		if !given {
			return refuse(99991661, "Missing access token for authorization")
		}
		if !p.clock.Now().Before(p.tokens[token]) {
			return refuse(99991663, "Invalid access token for authorization")
		}
		perSecond := 50
		if c.Pattern == APINames {
			perSecond = 5
		}
		wait := p.overLimit(c.Pattern, perSecond, time.Second)
		if wait == 0 {
			wait = p.overLimit("minute "+c.Pattern, 1000, time.Minute)
		}
		if wait > 0 {
			answer := refuse(99991400, "request trigger frequency limit").withStatus(http.StatusTooManyRequests)
			answer.header = http.Header{"X-Ogw-Ratelimit-Reset": {strconv.Itoa(int((wait + time.Second - 1) / time.Second))}}
			return answer
		}
		return serve(c)
	}
}

// overLimit counts a call in a sliding window, or says how long it must wait.
func (p *Platform) overLimit(key string, most int, period time.Duration) time.Duration {
	if p.config.NoRateLimits {
		return 0
	}
	now, window := p.clock.Now(), p.windows[key]
	if len(window) == most {
		if wait := period - now.Sub(window[0]); wait > 0 {
			return wait
		}
		window = window[1:]
	}
	p.windows[key] = append(window, now)
	return 0
}

func botInfo(call) reply {
	return bare(object{"code": 0, "msg": "ok", "bot": object{"open_id": BotID, "app_name": BotName, "activate_status": 2}})
}

func (p *Platform) lookUpNames(c call) reply {
	ids := c.body.Get("user_ids").Array()
	if len(ids) == 0 || len(ids) > 10 || c.URL.Query().Get("user_id_type") != "open_id" {
		return refuse(99992402, "field validation failed")
	}
	users := []object{}
	for _, id := range ids {
		if name, known := p.names[id.Str]; known {
			users = append(users, object{"user_id": id.Str, "name": name})
		}
	}
	return success(object{"users": users})
}

func (p *Platform) lookUpChat(c call) reply {
	title, known := p.chats[c.PathValue("id")]
	if !known {
		return refuse(232011, "Operator can NOT be out of the chat")
	}
	return success(object{"name": title})
}

func (p *Platform) react(c call) reply {
	target, emoji := p.messages[c.PathValue("id")], c.body.Get("reaction_type.emoji_type").Str
	if target == nil || target.recalled {
		return refuse(231003, "The message is not found")
	}
	if !slices.Contains([]string{"OnIt", "Typing", "THINKING", "DONE", "OK", "THUMBSUP", "CrossMark"}, emoji) {
		return refuse(231001, "reaction type is invalid")
	}
	id := p.newID("reaction+/=")
	p.reactions[id] = Reaction{Chat: target.chat, Message: target.id, Emoji: emoji}
	p.journal.Add(p.reactions[id])
	return success(object{"reaction_id": id})
}

func (p *Platform) unreact(c call) reply {
	reaction := p.reactions[c.PathValue("reaction")]
	if reaction.Message != c.PathValue("id") {
		return refuse(231011, "invalid reaction_id")
	}
	delete(p.reactions, c.PathValue("reaction"))
	reaction.Removed = true
	p.journal.Add(reaction)
	return success(object{})
}
