package dingtalk

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
	"qtag/internal/webclient"
)

// maxMentions keeps a message that names a whole department from filling the prompt.
const maxMentions = 20

// payload holds the fields of a robot message, found in one pass.
type payload struct {
	id, msgType, chatID, chatType, chatTitle string
	staffID, senderID, senderNick, robotID   string
	webhook, quotedID, problem               string
	createdAt, webhookExpires                int64
	text, content, oldQuote                  gjson.Result
	atUsers, inAtList                        gjson.Result
}

func (p *payload) set(key string, value gjson.Result) {
	switch key {
	case "msgId":
		p.id = value.String()
	case "msgtype":
		p.msgType = value.Str
	case "conversationId":
		p.chatID = value.Str
	case "conversationType":
		p.chatType = value.String()
	case "conversationTitle":
		p.chatTitle = value.Str
	case "senderStaffId":
		p.staffID = value.String()
	case "senderId":
		p.senderID = value.Str
	case "senderNick":
		p.senderNick = value.Str
	case "chatbotUserId":
		p.robotID = value.Str
	case "sessionWebhook":
		p.webhook = value.Str
	case "sessionWebhookExpiredTime":
		p.webhookExpires = value.Int()
	case "createAt":
		p.createdAt = value.Int()
	case "originalMsgId":
		p.quotedID = value.Str
	case "errorMessage":
		p.problem = value.Str
	case "text":
		p.text = value
	case "content":
		p.content = value
	case "quoteMessage":
		p.oldQuote = value
	case "atUsers":
		p.atUsers = value
	case "isInAtList":
		p.inAtList = value
	}
}

// Parse reads the data of a callback on [TopicMessages]. It stores nothing and
// calls nobody, so a host can use it to pick out its own commands.
func (a *Adapter) Parse(data string) (channelbase.Inbound, error) {
	if len(data) > webclient.MaxFrame {
		if message, found := a.parseOversized(data); found {
			return message, nil
		}
		return channelbase.Inbound{}, errors.New("dingtalk: bad message: it is over the limit of 4 MiB")
	}
	if err := adapterkit.CheckObject(data); err != nil {
		return channelbase.Inbound{}, fmt.Errorf("dingtalk: bad message: %w", err)
	}
	var p payload
	for key, value := range gjson.Parse(data).ForEach {
		p.set(key.Str, value)
	}
	if p.id == "" {
		if p.chatID == "" {
			return channelbase.Inbound{}, errors.New("dingtalk: bad message: it has neither msgId nor conversationId")
		}
		p.id = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(data))) // The same again if it is redelivered.
	}
	message := a.envelope(&p)
	a.readContent(&p, &message)
	return message, nil
}

// parseOversized makes a refusal from the start of a message.
func (a *Adapter) parseOversized(start string) (message channelbase.Inbound, found bool) {
	var p payload
	for key, value := range gjson.Parse(start).ForEach {
		if cutShort := value.Index+len(value.Raw) >= len(start); !cutShort {
			p.set(key.Str, value)
		}
	}
	message = a.envelope(&p)
	message.Unreadable = channelbase.Text{
		EN: "That message is over 4 MiB, which is more than I can read. Please send a shorter one.",
		ZH: "这条消息超过 4 MiB，我无法读取，请缩短后再发。",
	}
	return message, p.id != "" && p.chatID != "" && p.chatType != ""
}

// envelope is everything about a message but what it says.
func (a *Adapter) envelope(p *payload) channelbase.Inbound {
	message := channelbase.Inbound{
		ID:   channelbase.MessageID(p.id),
		Chat: channelbase.Chat{ID: channelbase.ChatID(p.chatID), Kind: channelbase.ChatGroup, Title: p.chatTitle},
		// Outsiders have no staff id, and nobody has until the robot is published.
		Sender: channelbase.Member{ID: channelbase.UserID(cmp.Or(p.staffID, p.senderID)), Name: p.senderNick},
	}
	if p.createdAt > 0 {
		message.SentAt = time.UnixMilli(p.createdAt)
	}
	direct := p.chatType == "1"
	if direct {
		message.Chat.Kind, message.Chat.Peer = channelbase.ChatDirect, message.Sender.ID
	}
	var named bool
	message.Mentions, named = p.mentions()
	// A group passes on only what mentions the robot, so silence means yes.
	message.Addressed = direct || named || p.inAtList.Type == gjson.Null || p.inAtList.Bool()

	if hook := (webhook{url: p.webhook, expires: p.webhookExpires}); a.allows(hook) {
		message.ReplyHandle = hook.handle()
	} else if p.webhook != "" {
		a.config.Logger.Warn("a session webhook is not on a configured DingTalk host, so the robot API will be used",
			"chat", adapterkit.Excerpt(p.chatID), "host", hook.host())
	}
	return message
}

func (p *payload) mentions() (others []channelbase.Member, robot bool) {
	for _, user := range p.atUsers.ForEach {
		encrypted := user.Get("dingtalkId").Str
		if encrypted != "" && encrypted == p.robotID {
			robot = true
			continue
		}
		member := channelbase.Member{ID: channelbase.UserID(cmp.Or(user.Get("staffId").String(), encrypted))}
		if member.ID != "" && len(others) < maxMentions && !slices.Contains(others, member) {
			others = append(others, member)
		}
	}
	return others, robot
}

func (a *Adapter) readContent(p *payload, message *channelbase.Inbound) {
	if p.problem != "" && p.text.Type == gjson.Null && p.content.Type == gjson.Null {
		a.config.Logger.Error("DingTalk withheld a message's content; the organisation's monthly Webhook & Stream quota is probably spent",
			"chat", adapterkit.Excerpt(p.chatID), "message", adapterkit.Excerpt(p.id), "reason", adapterkit.Excerpt(p.problem))
		message.Unreadable = channelbase.Text{
			EN: "DingTalk withheld that message, which it does when this month's Webhook & Stream quota is spent. Please tell an administrator.",
			ZH: "钉钉没有下发这条消息的内容，通常是因为本月的 Webhook & Stream 额度已用完，请联系管理员。",
		}
		return
	}

	body := content{robotName: a.config.RobotName}
	kind, source := cmp.Or(p.msgType, "text"), p.content
	if kind == "text" && p.text.Exists() {
		source = p.text
	}
	message.Text, message.Attachments = body.read(kind, source)
	if kind != "text" && message.Text == "" && len(message.Attachments) == 0 {
		message.Unreadable = unreadable(kind)
		return
	}

	if quoted, found := p.quoted(); found {
		text, files := content{embedded: 1}.readEntry(quoted)
		message.Quote = &channelbase.Quote{ID: channelbase.MessageID(cmp.Or(quoted.Get("msgId").Str, p.quotedID)), Text: text}
		message.Attachments = append(message.Attachments, files...)
		message.Addressed = message.Addressed || (p.robotID != "" && quoted.Get("senderId").Str == p.robotID)
	}
}

// quoted finds the message that this one replies to, which may be withheld.
func (p *payload) quoted() (message gjson.Result, found bool) {
	for _, quoted := range [...]gjson.Result{p.text.Get("repliedMsg"), p.content.Get("repliedMsg"), p.oldQuote} {
		if quoted.IsObject() {
			return quoted, true
		}
	}
	return gjson.Result{}, p.quotedID != "" || p.text.Get("isReplyMsg").Bool()
}

func unreadable(kind string) channelbase.Text {
	if kind == "audio" {
		return channelbase.Text{
			EN: "DingTalk gave me no transcript of that voice message. Please type it instead.",
			ZH: "钉钉没有提供这条语音的文字内容，请改用文字发送。",
		}
	}
	return adapterkit.UnreadableKind(kind)
}

func isWordByte(r rune) bool {
	return r == '_' || ('0' <= r && r <= '9') || ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z')
}
