package feishu

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
	"qtag/internal/tokencache"
	"qtag/internal/webclient"
)

// api makes the adapter's HTTP calls.
type api struct {
	config Config
	web    *webclient.Client
	tokens *tokencache.Cache
	meter  adapterkit.Meter
}

func newAPI(config Config) *api {
	c := &api{config: config, web: webclient.New(config.HTTPClient)}
	c.tokens = tokencache.New(config.Clock, c.fetchToken)
	return c
}

func (c *api) url(path string) string { return c.config.APIHost + "/open-apis" + path }

func messagePath(id channelbase.MessageID) string {
	return "/im/v1/messages/" + url.PathEscape(string(id))
}

// call makes one attempt at a path of the API. The body may be nil.
func (c *api) call(ctx context.Context, method, path string, body []byte) (reply gjson.Result, err error) {
	err = c.authorized(ctx, func(header http.Header) error {
		reply, err = c.read(c.web.Do(ctx, webclient.Request{Method: method, URL: c.url(path), Header: header, Body: body}))
		return err
	})
	return reply, err
}

// authorized gives a call the access token, counts it, and makes it again with
// a new token if that one is refused.
func (c *api) authorized(ctx context.Context, call func(http.Header) error) error {
	return c.tokens.Use(ctx, func(token string) (bool, error) {
		err := call(http.Header{"Authorization": {"Bearer " + token}})
		if refused, ok := errors.AsType[*refusal](err); ok {
			refused.message = strings.ReplaceAll(refused.message, token, "...")
		}
		verdict := verdictOf(err)
		if verdict != unsent {
			c.meter.Count()
		}
		return verdict == staleToken, err
	})
}

// read turns a reply that does not say success into a [*refusal].
func (c *api) read(response webclient.Response, err error) (gjson.Result, error) {
	if err != nil {
		return gjson.Result{}, err
	}
	reply := gjson.ParseBytes(response.Body)
	refused := refusalIn(response, reply)
	if refused == nil {
		return reply, nil
	}
	refused.message = strings.ReplaceAll(refused.message, c.config.ClientSecret, "...")
	return reply, refused
}

func (c *api) fetchToken(ctx context.Context) (string, time.Duration, error) {
	reply, err := c.read(c.web.Do(ctx, webclient.Request{
		URL: c.url("/auth/v3/tenant_access_token/internal"),
		Body: adapterkit.Encode(struct {
			ID     string `json:"app_id"`
			Secret string `json:"app_secret"`
		}{c.config.ClientID, c.config.ClientSecret}),
		Repeatable: true,
	}))
	token, seconds := reply.Get("tenant_access_token").Str, reply.Get("expire").Int()
	switch code := codeOf(err); {
	case code == 10003 || code == 10014 || code == 10015:
		err = fmt.Errorf("%w (%w)", ErrCredentials, err)
	case err == nil && (token == "" || seconds <= 0):
		err = errors.New("the reply has no token, or no lifetime for it")
	}
	if err != nil {
		return "", 0, fmt.Errorf("%w: %w", errNoToken, err)
	}
	return token, time.Duration(min(seconds, 24*60*60)) * time.Second, nil
}
