package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/tidwall/gjson"

	"qtag/channelbase"
	"qtag/internal/lanes"
	"qtag/internal/secret"
	"qtag/internal/webclient"
	"qtag/router"
)

const (
	// callTimeout leaves time to start a workspace's process and restore a long session.
	callTimeout = 3 * time.Minute
	// maxMessage bounds a reply or an event. A page of transcript may be 16 MiB.
	maxMessage = 32 << 20
)

// The daemon's error codes that the bridge acts on.
const (
	codeNoSession      = "session_not_found"
	codeSessionLimit   = "session_limit_exceeded"
	codeWorkspaceKnown = "workspace_exists"
	codeWorkspaceLimit = "workspace_limit_reached"
)

type object = map[string]any

// api makes calls to the daemon.
type api struct {
	url       string
	header    http.Header
	web       *webclient.Client
	closeIdle func()
	masker    *secret.Masker
	clock     clockwork.Clock
}

func newAPI(cfg Config, secrets []string) *api {
	own := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: webclient.Timeout, KeepAlive: -1}).DialContext, // streams have heartbeats
		TLSHandshakeTimeout: webclient.Timeout,
		MaxIdleConnsPerHost: 32,
		ReadBufferSize:      readBuffer,
		DisableCompression:  true,
		// Node closes an idle connection after 5 s, and a prompt sent just then has an unknown outcome.
		IdleConnTimeout: 3 * time.Second,
	}
	return &api{
		url: cfg.URL, header: http.Header{"Authorization": {"Bearer " + cfg.Token}},
		web: webclient.New(cmp.Or(cfg.HTTPClient, &http.Client{Transport: own})), closeIdle: own.CloseIdleConnections,
		masker: secret.NewMasker(secrets...), clock: cfg.Clock,
	}
}

func sessionPath(id router.SessionID) string { return "/session/" + url.PathEscape(string(id)) }
func workspacePath(cwd string) string        { return "/workspaces/" + url.PathEscape(cwd) }

// refusal is a reply other than a success.
type refusal struct {
	status     int
	code, text string
	retryAfter time.Duration // zero unless the daemon asks for patience
}

func (r *refusal) Error() string { return fmt.Sprintf("the daemon answered %d: %s", r.status, r.text) }

// Is picks out what waiting will not mend.
func (r *refusal) Is(target error) bool {
	return target == channelbase.ErrAgentUnusable && (r.status == http.StatusUnauthorized || r.status == http.StatusForbidden)
}

// refused returns the refusal in err, or a blank one.
func refused(err error) refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return *r
	}
	return refusal{}
}

func (a *api) refusal(reply webclient.Response) *refusal {
	body := gjson.ParseBytes(reply.Body)
	r := &refusal{status: reply.Status, code: body.Get("code").Str}
	r.text = fmt.Sprintf("%.500s", a.masker.Mask(cmp.Or(body.Get("error").Str, http.StatusText(reply.Status))))
	if r.status == http.StatusUnauthorized {
		r.text += "; the token must be the daemon's QWEN_SERVER_TOKEN"
	}
	seconds, err := strconv.Atoi(reply.Header.Get("Retry-After"))
	if err == nil && (r.status == http.StatusServiceUnavailable || r.status == http.StatusTooManyRequests) {
		r.retryAfter = time.Duration(min(max(seconds, 1), 300)) * time.Second
	}
	return r
}

// once makes one request.
func (a *api) once(ctx context.Context, method, path string, body object) (gjson.Result, error) {
	request := webclient.Request{Method: method, URL: a.url + path, Header: a.header, Timeout: callTimeout, MaxReply: maxMessage}
	if body != nil {
		var err error
		if request.Body, err = json.Marshal(body); err != nil {
			return gjson.Result{}, err
		}
	}
	reply, err := a.web.Do(ctx, request)
	switch {
	case err != nil:
		return gjson.Result{}, fmt.Errorf("cannot reach the daemon: %w", err)
	case reply.Status/100 != 2:
		return gjson.Result{}, a.refusal(reply)
	}
	return gjson.ParseBytes(reply.Body), nil
}

// call makes a request, and again for as long as the daemon says when to. The
// session limit is left to the caller, who can make room.
func (a *api) call(ctx context.Context, method, path string, body object) (gjson.Result, error) {
	for {
		reply, err := a.once(ctx, method, path, body)
		r := refused(err)
		if r.retryAfter == 0 || r.code == codeSessionLimit || lanes.Sleep(ctx, a.clock, r.retryAfter) != nil {
			return reply, err
		}
	}
}

func (a *api) get(ctx context.Context, path string) (gjson.Result, error) {
	return a.call(ctx, http.MethodGet, path, nil)
}

func (a *api) post(ctx context.Context, path string, body object) (gjson.Result, error) {
	return a.call(ctx, http.MethodPost, path, body)
}

// remove deletes something, which may be gone already.
func (a *api) remove(ctx context.Context, path string) error {
	if _, err := a.call(ctx, http.MethodDelete, path, nil); refused(err).status != http.StatusNotFound {
		return err
	}
	return nil
}
