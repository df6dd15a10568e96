package feishu

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"strings"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
	"qtag/internal/markdown"
)

const maxUUID = 50

// form is a message in one of the shapes that Feishu takes.
type form struct {
	kind    string
	content []byte
}

// Send posts one message, which Feishu shows once however often its key is sent
// within an hour. The error is always a [*channelbase.SendError].
func (a *Adapter) Send(ctx context.Context, message channelbase.Outgoing) (channelbase.MessageID, error) {
	if strings.TrimSpace(message.Text) == "" {
		return "", sendError(errors.New("the message has no text"))
	}
	var id channelbase.MessageID
	var err error
	for shape := range a.forms(message) {
		// The forms share the key, so at most one of them is ever shown.
		if id, err = a.post(ctx, message, shape); verdictOf(err) != badContent {
			break
		}
		a.config.Logger.InfoContext(ctx, "Feishu does not take a message in this form", "form", shape.kind, "chat", message.Chat.ID, "error", err)
	}
	return id, sendError(err)
}

// forms yields a message from its richest form to its plainest.
func (a *Adapter) forms(message channelbase.Outgoing) iter.Seq[form] {
	return func(yield func(form) bool) {
		text := fit(message.Text)
		// Only a card draws tables.
		if _, tables := markdown.LimitTables(text, maxTables); tables > 0 && !yield(a.cardForm(message, channelbase.Card{Text: message.Text})) {
			return
		}
		if yield(postForm(a.salute(message, "user_id", text))) {
			yield(textForm(a.salute(message, "user_id", strings.ReplaceAll(text, mentionAll, "@"+inert+"_all"))))
		}
	}
}

func postForm(text string) form {
	return form{kindPost, append(append([]byte(`{"zh_cn":{"title":"","content":[[{"tag":"md","text":`), adapterkit.Encode(text)...), `}]]}}`...)}
}

func textForm(text string) form {
	return form{kindText, adapterkit.Encode(map[string]string{"text": text})}
}

// sendRequest is the body of a send, of a reply, or of a card's update.
type sendRequest struct {
	Receiver string `json:"receive_id,omitempty"`
	Kind     string `json:"msg_type,omitempty"`
	Content  string `json:"content"`
	UUID     string `json:"uuid,omitempty"`
	InThread bool   `json:"reply_in_thread,omitempty"`
}

// post replies if there is something to reply to, and otherwise sends to the chat.
func (a *Adapter) post(ctx context.Context, message channelbase.Outgoing, shape form) (channelbase.MessageID, error) {
	request := sendRequest{Kind: shape.kind, Content: string(shape.content), UUID: uuidOf(message.Key)}
	target, err := a.replyTarget(ctx, message)
	if err != nil {
		return "", err
	}
	if target != "" {
		request.InThread = message.Thread != ""
		id, err := a.write(ctx, http.MethodPost, messagePath(target)+"/reply", request)
		// Whatever is wrong with the target, unless it is the content or the chat, the chat may still take it.
		if verdict := verdictOf(err); verdict != noTarget && verdict != rejected && (verdict != badContent || shape.kind != kindText) {
			return id, a.noticeRemoval(ctx, message.Chat.ID, err)
		}
	}
	idType := "chat_id"
	request.Receiver, request.InThread = string(message.Chat.ID), false
	if !strings.HasPrefix(request.Receiver, "oc_") && message.Chat.Peer != "" {
		idType, request.Receiver = "open_id", string(message.Chat.Peer)
	} else if strings.HasPrefix(request.Receiver, "ou_") {
		idType = "open_id"
	}
	id, err := a.write(ctx, http.MethodPost, "/im/v1/messages?receive_id_type="+idType, request)
	return id, a.noticeRemoval(ctx, message.Chat.ID, err)
}

// write spends no call on a request that is too large.
func (a *Adapter) write(ctx context.Context, method, path string, request sendRequest) (channelbase.MessageID, error) {
	body := adapterkit.Encode(request)
	if len(body) > maxTextRequest || len(body) > maxRichRequest && request.Kind != kindText {
		return "", errTooLarge
	}
	reply, err := a.api.call(ctx, method, path, body)
	id := strings.Clone(reply.Get("data.message_id").Str)
	a.ours.put(id, true)
	return channelbase.MessageID(id), err
}

// noticeRemoval passes err on. The event that says the same may not be subscribed to.
func (a *Adapter) noticeRemoval(ctx context.Context, chat channelbase.ChatID, err error) error {
	if verdictOf(err) != noChat {
		return err
	}
	if in := a.runs.Latest(); in != nil && in.Running.Err() == nil {
		return errors.Join(err, in.inbox.HandleRemoval(ctx, chat))
	}
	return err
}

// replyTarget finds a message to reply to, which is the only way into a thread.
func (a *Adapter) replyTarget(ctx context.Context, message channelbase.Outgoing) (channelbase.MessageID, error) {
	if message.ReplyTo != "" || message.Thread == "" {
		return message.ReplyTo, nil
	}
	if latest, ok := strings.CutPrefix(message.ReplyHandle, string(message.Thread)+" "); ok {
		return channelbase.MessageID(latest), nil
	}
	reply, err := a.api.call(ctx, http.MethodGet,
		"/im/v1/messages?container_id_type=thread&page_size=1&container_id="+url.QueryEscape(string(message.Thread)), nil)
	if verdictOf(err).final() {
		a.config.Logger.WarnContext(ctx, "cannot find a Feishu thread; posting to its chat", "thread", message.Thread, "error", err)
		return "", nil
	}
	return channelbase.MessageID(reply.Get("data.items.0.message_id").Str), err
}

func uuidOf(key string) string {
	if len(key) <= maxUUID {
		return key
	}
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:maxUUID/2])
}
