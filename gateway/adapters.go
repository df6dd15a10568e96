package gateway

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"

	"qtag/channelbase"
	"qtag/dingtalk"
	"qtag/gateway/settings"
)

func (g *Gateway) newAdapter(file *settings.File, name string) (channelbase.Adapter, error) {
	c, client := file.Channels[name], cmp.Or(g.config.HTTPClient, platformClient(file))
	logger := g.config.Logger.With("channel", name)
	if c.Type != settings.DingTalk {
		return nil, fmt.Errorf("this build has no adapter for the type %q", c.Type)
	}
	return dingtalk.New(dingtalk.Config{
		ClientID: c.ClientID, ClientSecret: c.ClientSecret, APIHost: c.APIHost, OAPIHost: c.OAPIHost,
		AtSender: c.AtSender, RobotName: c.RobotName, HTTPClient: client, Logger: logger, Clock: g.config.Clock,
	})
}

// platformClient goes through the file's proxy, or else the one that its variables name.
// With neither it is nil, which leaves the adapter its own.
func platformClient(file *settings.File) *http.Client {
	proxies := httpproxy.Config{
		HTTPSProxy: cmp.Or(file.Proxy, file.Getenv("HTTPS_PROXY"), file.Getenv("https_proxy")),
		HTTPProxy:  cmp.Or(file.Proxy, file.Getenv("HTTP_PROXY"), file.Getenv("http_proxy")),
		NoProxy:    cmp.Or(file.Getenv("NO_PROXY"), file.Getenv("no_proxy")),
	}
	if proxies.HTTPSProxy+proxies.HTTPProxy == "" {
		return nil
	}
	proxyFor := proxies.ProxyFunc()
	return &http.Client{Transport: &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) },
		MaxIdleConnsPerHost: 16, IdleConnTimeout: 45 * time.Second,
	}}
}
