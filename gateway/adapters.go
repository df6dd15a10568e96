package gateway

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"golang.org/x/net/http/httpproxy"

	"qtag/dingtalk"
	"qtag/feishu"
	"qtag/gateway/settings"
)

func (g *Gateway) newAdapter(file *settings.File, name string) (platform, error) {
	c, client := file.Channels[name], cmp.Or(g.config.HTTPClient, platformClient(file))
	logger := g.config.Logger.With("channel", name)
	if c.Type == settings.DingTalk {
		return dingtalk.New(dingtalk.Config{
			ClientID: c.ClientID, ClientSecret: c.ClientSecret, APIHost: c.APIHost, OAPIHost: c.OAPIHost,
			AtSender: c.AtSender, RobotName: c.RobotName, FlattenTables: c.FlattenTables,
			AnswerTemplate: c.AnswerTemplate, QuestionTemplate: c.QuestionTemplate, DownloadHosts: c.DownloadHosts,
			HTTPClient: client, Logger: logger, Clock: g.config.Clock,
		})
	}
	config := feishu.Config{
		ClientID: c.ClientID, ClientSecret: c.ClientSecret, APIHost: c.APIHost, AtSender: c.AtSender,
		VerificationToken: c.VerificationToken, EncryptKey: c.EncryptKey,
		HTTPClient: client, Logger: logger, Clock: g.config.Clock,
	}
	if c.Domain == "lark" {
		config.APIHost = cmp.Or(c.APIHost, feishu.Lark)
	}
	if c.WebhookPort > 0 {
		config.WebhookAddr = net.JoinHostPort(cmp.Or(c.WebhookHost, "127.0.0.1"), strconv.Itoa(c.WebhookPort))
	}
	return feishu.New(config)
}

// proxiesOf gives the file's proxy, or else the one that its variables name.
func proxiesOf(file *settings.File) httpproxy.Config {
	return httpproxy.Config{
		HTTPSProxy: cmp.Or(file.Proxy, file.Getenv("HTTPS_PROXY"), file.Getenv("https_proxy")),
		HTTPProxy:  cmp.Or(file.Proxy, file.Getenv("HTTP_PROXY"), file.Getenv("http_proxy")),
		NoProxy:    cmp.Or(file.Getenv("NO_PROXY"), file.Getenv("no_proxy")),
	}
}

// platformClient is nil with no proxy, which leaves the adapter its own.
func platformClient(file *settings.File) *http.Client {
	proxies := proxiesOf(file)
	if proxies.HTTPSProxy+proxies.HTTPProxy == "" {
		return nil
	}
	proxyFor := proxies.ProxyFunc()
	return &http.Client{Transport: &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) },
		MaxIdleConnsPerHost: 16, IdleConnTimeout: 45 * time.Second,
	}}
}
