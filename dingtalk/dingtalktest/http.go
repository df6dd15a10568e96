package dingtalktest

import (
	"cmp"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"qtag/internal/fakekit"
)

// The calls that the platform serves, as a [Fault] or a [Refusal] names them.
const (
	PathOpen       = "/v1.0/gateway/connections/open"
	PathToken      = "/v1.0/oauth2/accessToken"
	PathGroup      = "/v1.0/robot/groupMessages/send"
	PathDirect     = "/v1.0/robot/oToMessages/batchSend"
	PathReact      = "/v1.0/robot/emotion/reply"
	PathUnreact    = "/v1.0/robot/emotion/recall"
	PathCard       = "/v1.0/card/instances/createAndDeliver"
	PathCardUpdate = "/v1.0/card/instances"
	PathCardStream = "/v1.0/card/streaming"
	PathDownload   = "/v1.0/robot/messageFiles/download"
	PathFile       = "/signed.file" // Where a download link leads.
	PathUpload     = "/media/upload"
	PathWebhook    = "/robot/sendBySession"
)

const tokenLife = 2 * time.Hour

// call is a request. Its body is empty unless it is valid JSON, and is read
// with gjson because encoding/json would forgive a key in the wrong case.
type call struct {
	*http.Request
	body   gjson.Result
	raw    []byte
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

func (p *Platform) routes() (api, oapi, files *http.ServeMux) {
	api, oapi, files = http.NewServeMux(), http.NewServeMux(), http.NewServeMux()
	api.HandleFunc("GET "+pathSocket, p.serveSocket)
	for pattern, serve := range map[string]endpoint{
		"POST " + PathOpen:      p.openConnection,
		"POST " + PathToken:     p.issueToken,
		"POST " + PathGroup:     p.robotCall(p.sendToGroup),
		"POST " + PathDirect:    p.robotCall(p.sendToMembers),
		"POST " + PathReact:     p.robotCall(p.react),
		"POST " + PathUnreact:   p.robotCall(p.react),
		"POST " + PathDownload:  p.robotCall(p.issueLink),
		"POST " + PathCard:      p.appCall(p.createCard),
		"PUT " + PathCardUpdate: p.appCall(p.updateCard),
		"PUT " + PathCardStream: p.appCall(p.streamCard),
	} {
		api.Handle(pattern, p.handler(func(c call) reply {
			if !c.isJSON || !c.body.IsObject() {
				return apiError(http.StatusBadRequest, "InvalidParameter.body")
			}
			return serve(c)
		}))
	}
	oapi.Handle("POST "+PathWebhook, p.handler(p.sendBySession))
	oapi.Handle("POST "+PathUpload, p.handler(p.upload))
	files.HandleFunc("GET "+PathFile, p.serveFile)
	return api, oapi, files
}

func (p *Platform) handler(serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 2*maxUpload))
		if err != nil {
			http.Error(w, "unreadable body", http.StatusBadRequest)
			return
		}
		mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		var answer reply
		var hang bool
		p.locked(func() {
			answer, hang = p.withFaults(serve, call{r, fakekit.Parse(body), body, mediaType == "application/json"})
		})
		if answer.refusal != "" {
			p.journal.Add(Refusal{Path: r.URL.Path, Code: answer.refusal})
		}
		fakekit.Reply(w, r, answer.status, answer.body, hang)
	}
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

// admit counts a call, unless it is one too many for this second.
func (p *Platform) admit(c call) bool {
	now, recent := p.clock.Now().Unix(), p.windows[c.URL.Path]
	if recent.second != now {
		recent = window{second: now}
	}
	recent.calls++
	p.windows[c.URL.Path] = recent
	if limit := cmp.Or(p.config.CallsPerSecond, 20); limit > 0 && recent.calls > limit {
		return false
	}
	p.calls++
	return true
}

func (p *Platform) accepts(token string) bool {
	return token == p.token && p.clock.Now().Before(p.tokenEnd)
}

// appCall makes the checks that all calls with a token share.
func (p *Platform) appCall(serve endpoint) endpoint {
	return func(c call) reply {
		switch {
		case !p.admit(c):
			return apiError(http.StatusForbidden, "Forbidden.AccessDenied.QpsLimitForAppkeyAndApi")
		case !p.accepts(c.Header.Get("x-acs-dingtalk-access-token")):
			return apiError(http.StatusBadRequest, "InvalidAuthentication")
		case p.faults.callQuotaSpent:
			return apiError(http.StatusForbidden, "Forbidden.AccessDenied.ApiCountLimitForOrg")
		}
		return serve(c)
	}
}

// robotCall adds the check of the robot's code.
func (p *Platform) robotCall(serve endpoint) endpoint {
	return p.appCall(func(c call) reply {
		switch c.body.Get("robotCode").Str {
		case p.ClientID:
			return serve(c)
		case "":
			return apiError(http.StatusBadRequest, "invalidParameter.robotCode.empty")
		}
		return apiError(http.StatusBadRequest, "invalidParameter.robotCode.notExsit")
	})
}
