package feishu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
)

const (
	// maxBundleBytes leaves a bundle well inside what a channel takes as text.
	maxBundleBytes = channelbase.MaxTextBytes / 2
	maxBundleDepth = 5
)

// fetched is a message as the API gives it.
type fetched struct {
	item gjson.Result
	// children are the messages in a bundle, by the id of the bundle that holds them.
	children map[string][]gjson.Result
	senders  []string
	ours     bool
}

// fetch logs its own failure.
func (a *Adapter) fetch(ctx context.Context, id string) (f fetched, err error) {
	// Without this parameter a card reads as a notice to upgrade the client.
	reply, err := a.api.call(ctx, http.MethodGet, messagePath(channelbase.MessageID(id))+"?card_msg_content_type=user_card_content", nil)
	f.children = map[string][]gjson.Result{}
	for _, item := range reply.Get("data.items").ForEach {
		if upper := item.Get("upper_message_id").Str; upper != "" && item.Get("message_id").Str != id {
			f.children[upper] = append(f.children[upper], item)
			if sender := item.Get("sender"); sender.Get("sender_type").Str == "user" {
				f.senders = append(f.senders, sender.Get("id").Str)
			}
		} else if !f.item.Exists() {
			f.item = item
		}
	}
	if err == nil && !f.item.Exists() {
		err = errors.New("the reply has no message")
	}
	if err != nil {
		a.config.Logger.WarnContext(ctx, "cannot fetch a quoted or forwarded Feishu message", "message", adapterkit.Excerpt(id), "error", err)
		return fetched{}, err
	}
	sender := f.item.Get("sender.id").Str
	f.ours = sender != "" && (sender == a.config.ClientID || sender == a.self.id())
	a.ours.put(id, f.ours)
	return f, nil
}

// render is a fetched message's words and files.
func (a *Adapter) render(ctx context.Context, f fetched) (string, []channelbase.Attachment) {
	if f.item.Get("msg_type").Str != kindBundle {
		return readItem(f.item)
	}
	a.directory.learnPeople(ctx, f.senders...)
	var out strings.Builder
	out.WriteString("Forwarded messages:")
	a.renderBundle(&out, f, f.item, 0)
	if out.Len() > maxBundleBytes {
		return strings.ToValidUTF8(out.String()[:maxBundleBytes], "") + "… (cut)", nil
	}
	return out.String(), nil
}

// renderBundle names files without attaching them, as Feishu will not serve them.
func (a *Adapter) renderBundle(out *strings.Builder, f fetched, bundle gjson.Result, depth int) {
	id, margin := bundle.Get("message_id").Str, "\n"+strings.Repeat("  ", depth)
	children := f.children[id]
	delete(f.children, id) // So that a bundle that holds itself ends.
	for _, item := range children {
		if out.Len() > maxBundleBytes {
			return
		}
		sender := item.Get("sender.id").Str
		name, _ := a.directory.cached(sender)
		text, attachments := readItem(item)
		for _, attachment := range attachments {
			text += " (" + cmp.Or(attachment.Name, "image") + ", not available)"
		}
		// Further lines are indented, so that none can pass for another's message.
		fmt.Fprintf(out, "%s%s: %s", margin, cmp.Or(name, sender), strings.ReplaceAll(strings.TrimSpace(text), "\n", margin+"    "))
		if depth < maxBundleDepth {
			a.renderBundle(out, f, item, depth+1)
		}
	}
}

func readItem(item gjson.Result) (string, []channelbase.Attachment) {
	if item.Get("deleted").Bool() {
		return "", nil
	}
	kind := item.Get("msg_type").Str
	body := content{message: item.Get("message_id").Str, mentions: mentionsIn(item.Get("mentions"))}
	text, readable := body.read(kind, item.Get("body.content").Str)
	if !readable && kind != kindCard {
		text = "(a message of type " + adapterkit.Excerpt(kind) + ")"
	}
	return text, body.attachments
}
