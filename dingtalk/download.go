package dingtalk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
)

// Download streams an attachment from the signed link that DingTalk trades for
// its code. The link's host is sent no token. The error is always a
// [*channelbase.SendError].
func (a *Adapter) Download(ctx context.Context, _ channelbase.Chat, attachment channelbase.Attachment) (io.ReadCloser, error) {
	content, err := a.download(ctx, attachment.Handle)
	if err != nil {
		return nil, sendError(fmt.Errorf("downloading an attachment: %w", err))
	}
	return content, nil
}

func (a *Adapter) download(ctx context.Context, code string) (io.ReadCloser, error) {
	if code == "" {
		return nil, errors.New("DingTalk gave no code for it")
	}
	reply, err := a.api.call(ctx, http.MethodPost, "/v1.0/robot/messageFiles/download", adapterkit.Encode(struct {
		Code      string `json:"downloadCode"`
		RobotCode string `json:"robotCode"`
	}{code, a.config.ClientID}))
	if err != nil {
		return nil, err
	}
	link, err := a.config.vetLink(reply.Get("downloadUrl").Str)
	if err != nil {
		return nil, err
	}
	content, response, err := a.api.web.Open(ctx, link, nil)
	if err == nil && response.Status != http.StatusOK {
		return nil, fmt.Errorf("at its link: %w", &refusal{status: response.Status}) // Not the body, which quotes the signature.
	}
	return content, err
}

// vetLink keeps a link from naming a server on the host's own network, whose
// reply would be handed to the agent. It goes by name, since behind a proxy the
// address is never seen. A redirect to another host is not followed.
func (c Config) vetLink(address string) (string, error) {
	link, err := url.Parse(address)
	if err != nil || link.Hostname() == "" || link.User != nil || (link.Scheme != "https" && link.Scheme != "http") {
		return "", errors.New("the reply has no usable link")
	}
	host := strings.ToLower(link.Hostname())
	within := func(domain string) bool { return host == domain || strings.HasSuffix(host, "."+domain) }
	switch {
	case link.Port() == "" && slices.ContainsFunc([]string{"dingtalk.com", "aliyuncs.com", "alicdn.com"}, within):
		link.Scheme = "https" // They all serve it, and the signature does not cover the scheme.
	case within(hostOf(c.APIHost)) || within(hostOf(c.OAPIHost)) || slices.ContainsFunc(c.DownloadHosts, within):
	default:
		return "", fmt.Errorf("the link names %q, which is not DingTalk's; add it to Config.DownloadHosts if you trust it", adapterkit.Excerpt(link.Host))
	}
	return link.String(), nil
}

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.ToLower(parsed.Hostname())
}
