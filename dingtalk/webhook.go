package dingtalk

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
	"qtag/internal/webclient"
)

// webhook is the address, itself a secret, at which a chat that has lately
// spoken can be answered.
type webhook struct {
	url string
	// expires is in epoch milliseconds, or zero if DingTalk did not say.
	expires int64
}

func (w webhook) handle() string { return strconv.FormatInt(w.expires, 10) + " " + w.url }

func webhookOf(handle string) webhook {
	expiry, address, _ := strings.Cut(handle, " ")
	expires, _ := strconv.ParseInt(expiry, 10, 64)
	return webhook{url: address, expires: expires}
}

func (w webhook) expired(now time.Time) bool { return w.expires > 0 && now.UnixMilli() >= w.expires }

// host is the part that is safe to log.
func (w webhook) host() string {
	parsed, err := url.Parse(w.url)
	if err != nil {
		return ""
	}
	return adapterkit.Excerpt(parsed.Host)
}

// allows keeps a forged message from aiming answers at some other server.
func (a *Adapter) allows(hook webhook) bool {
	for _, host := range [...]string{a.config.OAPIHost, a.config.APIHost} {
		if len(hook.url) > len(host) && hook.url[len(host)] == '/' && strings.EqualFold(hook.url[:len(host)], host) {
			return true
		}
	}
	return false
}

func (a *Adapter) sendByWebhook(ctx context.Context, hook webhook, message channelbase.Outgoing, body markdown) error {
	// Text alone mentions nobody: DingTalk goes by these fields.
	type mentions struct {
		UserIDs  []channelbase.UserID `json:"atUserIds,omitempty"`
		Everyone bool                 `json:"isAtAll"`
	}
	var at mentions
	if asker := message.Requester.ID; a.mentionsAsker(message) {
		at.UserIDs = []channelbase.UserID{asker}
		body.Text = "@" + string(asker) + "\n\n" + body.Text // Apart, or it would undo a heading or a fence.
	}
	_, session, _ := strings.Cut(hook.url, "=")
	reply, err := a.api.metered(ctx, webclient.Request{URL: hook.url, Body: adapterkit.Encode(struct {
		Type     string   `json:"msgtype"`
		Markdown markdown `json:"markdown"`
		At       mentions `json:"at"`
		Key      string   `json:"msgUuid,omitempty"`
	}{"markdown", body, at, message.Key})}, session)
	if err == nil && !reply.Get("errcode").Exists() {
		return &refusal{status: http.StatusOK, code: codeGarbled}
	}
	return err
}
