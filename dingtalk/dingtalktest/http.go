package dingtalktest

import (
	"cmp"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// The calls that the platform serves, as a [Fault] or a [Refusal] names them.
const (
	PathOpen    = "/v1.0/gateway/connections/open"
	PathToken   = "/v1.0/oauth2/accessToken"
	PathGroup   = "/v1.0/robot/groupMessages/send"
	PathDirect  = "/v1.0/robot/oToMessages/batchSend"
	PathReact   = "/v1.0/robot/emotion/reply"
	PathUnreact = "/v1.0/robot/emotion/recall"
	PathWebhook = "/robot/sendBySession"
)

const tokenLife = 2 * time.Hour

// call is a request. Its body is empty unless it is valid JSON, and is read
// with gjson because encoding/json would forgive a key in the wrong case.
type call struct {
	*http.Request
	body   gjson.Result
	size   int
	isJSON bool // By its content type.
}

type reply struct {
	status int
	body   string
	// refusal is the code, if this is one.
	refusal string
}

// endpoint runs under the platform's lock.
type endpoint func(call) reply

func (p *Platform) routes() (api, oapi *http.ServeMux) {
	api, oapi = http.NewServeMux(), http.NewServeMux()
	api.HandleFunc("GET "+pathSocket, p.serveSocket)
	for path, serve := range map[string]endpoint{
		PathOpen:    p.openConnection,
		PathToken:   p.issueToken,
		PathGroup:   p.robotCall(p.sendToGroup),
		PathDirect:  p.robotCall(p.sendToMembers),
		PathReact:   p.robotCall(p.react),
		PathUnreact: p.robotCall(p.react),
	} {
		api.Handle("POST "+path, p.handler(func(c call) reply {
			if !c.isJSON || !c.body.IsObject() {
				return apiError(http.StatusBadRequest, "InvalidParameter.body")
			}
			return serve(c)
		}))
	}
	oapi.Handle("POST "+PathWebhook, p.handler(p.sendBySession))
	return api, oapi
}

func (p *Platform) handler(serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 4<<20))
		if err != nil {
			http.Error(w, "unreadable body", http.StatusBadRequest)
			return
		}
		mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		var answer reply
		var hang bool
		p.locked(func() {
			answer, hang = p.withFaults(serve, call{r, parse(body), len(body), mediaType == "application/json"})
		})
		if answer.refusal != "" {
			p.journal.add(Refusal{Path: r.URL.Path, Code: answer.refusal})
		}
		if hang {
			<-r.Context().Done()
		}
		if hang || answer.status == 0 {
			panic(http.ErrAbortHandler) // How a handler cuts its connection.
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(answer.status)
		_, _ = io.WriteString(w, answer.body)
	}
}

func parse(data []byte) gjson.Result {
	if !json.Valid(data) || !utf8.Valid(data) {
		return gjson.Result{}
	}
	return gjson.ParseBytes(data)
}

func success(body object) reply {
	encoded, _ := json.Marshal(body)
	return reply{status: http.StatusOK, body: string(encoded)}
}

func apiError(status int, code string) reply {
	answer := success(object{"code": code, "message": "refused", "requestid": "request"})
	answer.status, answer.refusal = status, code
	return answer
}

// oapiError is a failure inside an HTTP 200.
func oapiError(code int) reply {
	answer := success(object{"errcode": code, "errmsg": "refused"})
	answer.refusal = strconv.Itoa(code)
	return answer
}

func (p *Platform) issueToken(c call) reply {
	if c.body.Get("appKey").Str != p.ClientID || c.body.Get("appSecret").Str != p.ClientSecret {
		return apiError(http.StatusBadRequest, "invalidClientIdOrSecret")
	}
	now := p.clock.Now()
	if !now.Before(p.tokenEnd) {
		p.token = p.newID("token")
	}
	p.tokenEnd = now.Add(tokenLife) // Asking again extends the same token.
	return success(object{"accessToken": p.token, "expireIn": int(tokenLife.Seconds())})
}

// window counts the calls to one API in one second.
type window struct {
	second int64
	calls  int
}

// robotCall makes the checks that all robot APIs share.
func (p *Platform) robotCall(serve endpoint) endpoint {
	return func(c call) reply {
		now, recent := p.clock.Now(), p.windows[c.URL.Path]
		if recent.second != now.Unix() {
			recent = window{second: now.Unix()}
		}
		recent.calls++
		p.windows[c.URL.Path] = recent
		if limit := cmp.Or(p.config.CallsPerSecond, 20); limit > 0 && recent.calls > limit {
			return apiError(http.StatusForbidden, "Forbidden.AccessDenied.QpsLimitForAppkeyAndApi")
		}
		p.calls++
		switch robot := c.body.Get("robotCode").Str; {
		case c.Header.Get("x-acs-dingtalk-access-token") != p.token || !now.Before(p.tokenEnd):
			return apiError(http.StatusBadRequest, "InvalidAuthentication")
		case p.faults.callQuotaSpent:
			return apiError(http.StatusForbidden, "Forbidden.AccessDenied.ApiCountLimitForOrg")
		case robot == "":
			return apiError(http.StatusBadRequest, "invalidParameter.robotCode.empty")
		case robot != p.ClientID:
			return apiError(http.StatusBadRequest, "invalidParameter.robotCode.notExsit")
		}
		return serve(c)
	}
}
