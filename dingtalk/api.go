package dingtalk

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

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

func newAPI(config Config, web *webclient.Client) *api {
	c := &api{config: config, web: web}
	c.tokens = tokencache.New(config.Clock, c.fetchToken)
	return c
}

// call goes to a path of the API host, with the access token.
func (c *api) call(ctx context.Context, method, path string, body []byte) (reply gjson.Result, err error) {
	err = c.tokens.Use(ctx, func(token string) (bool, error) {
		reply, err = c.metered(ctx, webclient.Request{
			Method: method, URL: c.config.APIHost + path, Header: http.Header{"X-Acs-Dingtalk-Access-Token": {token}}, Body: body,
		}, token)
		return verdictOf(err) == staleToken, err
	})
	return reply, err
}

// metered is exchange for a call that draws on the monthly quota.
func (c *api) metered(ctx context.Context, request webclient.Request, secret string) (gjson.Result, error) {
	reply, err := c.exchange(ctx, request, secret)
	c.charge(err)
	return reply, err
}

// exchange makes a call to either host, and turns both styles of failure into a
// [*refusal]. The secret is one that the platform's words must not repeat.
func (c *api) exchange(ctx context.Context, request webclient.Request, secret string) (gjson.Result, error) {
	response, err := c.web.Do(ctx, request)
	if err != nil {
		return gjson.Result{}, err
	}
	return c.read(response, request.URL, secret)
}

func (c *api) read(response webclient.Response, address, secret string) (gjson.Result, error) {
	reply := gjson.ParseBytes(response.Body)
	refused := refusalIn(response.Status, reply)
	if refused == nil {
		return reply, nil
	}
	refused.ofCard = strings.Contains(address, "/v1.0/card/")
	for _, hidden := range []string{secret, url.QueryEscape(secret), c.config.ClientSecret} {
		if hidden != "" {
			refused.message = strings.ReplaceAll(refused.message, hidden, "...")
		}
	}
	return reply, refused
}

func (c *api) fetchToken(ctx context.Context) (string, time.Duration, error) {
	reply, err := c.exchange(ctx, webclient.Request{
		URL: c.config.APIHost + "/v1.0/oauth2/accessToken",
		Body: adapterkit.Encode(struct {
			AppKey    string `json:"appKey"`
			AppSecret string `json:"appSecret"`
		}{c.config.ClientID, c.config.ClientSecret}),
		Repeatable: true,
	}, "")
	token := reply.Get("accessToken").Str
	if err == nil && token == "" {
		err = errors.New("the reply has no token")
	}
	if err != nil {
		return "", 0, fmt.Errorf("%w: %w", errNoToken, blameCredentials(err))
	}
	lifetime := 2 * time.Hour
	if seconds := reply.Get("expireIn").Int(); seconds > 0 {
		lifetime = time.Duration(min(seconds, 24*60*60)) * time.Second
	}
	return token, lifetime, nil
}

// charge counts a call that ended in err, unless DingTalk does not.
func (c *api) charge(err error) {
	if verdict := verdictOf(err); verdict != unsent && verdict != overQPS {
		c.meter.Count()
	}
}
