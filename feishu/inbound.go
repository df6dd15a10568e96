package feishu

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
)

// maxMentions keeps a message that names a whole department from filling the prompt.
const maxMentions = 20

// received is a message as its event gives it.
type received struct {
	id, chat, thread, parent, sender string
	kind, content, createdAt         string
	direct, fromPerson               bool
	mentions                         []mention
}

type mention struct {
	key, id, name string
	person        bool // If false, it may or may not be.
}

func parseMessage(body gjson.Result) (*received, error) {
	sender := body.Get("sender")
	m := &received{sender: sender.Get("sender_id.open_id").Str, fromPerson: sender.Get("sender_type").Str == "user"}
	for key, value := range body.Get("message").ForEach {
		switch key.Str {
		case "message_id":
			m.id = value.Str
		case "chat_id":
			m.chat = value.Str
		case "chat_type":
			m.direct = value.Str == "p2p"
		case "thread_id":
			m.thread = value.Str
		case "parent_id":
			m.parent = value.Str
		case "message_type":
			m.kind = value.Str
		case "content":
			m.content = value.Str
		case "create_time":
			m.createdAt = value.String()
		case "mentions":
			m.mentions = mentionsIn(value)
		}
	}
	if m.id == "" {
		return nil, errors.New("the message has no message_id")
	}
	return m, nil
}

// mentionsIn reads an event's list, or a fetched message's, whose ids are bare.
func mentionsIn(list gjson.Result) (mentions []mention) {
	for _, entry := range list.ForEach {
		id := entry.Get("id")
		if id.IsObject() {
			id = id.Get("open_id")
		}
		mentions = append(mentions, mention{entry.Get("key").Str, id.Str, entry.Get("name").Str, entry.Get("mentioned_type").Str == "user"})
	}
	return mentions
}

// inbound is all that can be said of a message without a call.
func (m *received) inbound(self string) channelbase.Inbound {
	message := channelbase.Inbound{
		ID:        channelbase.MessageID(m.id),
		Chat:      channelbase.Chat{ID: channelbase.ChatID(m.chat), Kind: channelbase.ChatGroup},
		Thread:    channelbase.ThreadID(m.thread),
		Sender:    channelbase.Member{ID: channelbase.UserID(m.sender)},
		SentAt:    timeOf(m.createdAt),
		Addressed: m.direct,
	}
	if m.direct {
		message.Chat.Kind, message.Chat.Peer = channelbase.ChatDirect, message.Sender.ID
	}
	if m.thread != "" {
		message.ReplyHandle = m.thread + " " + m.id
	}
	for _, named := range m.mentions {
		switch member := (channelbase.Member{ID: channelbase.UserID(named.id), Name: named.name}); {
		case named.id == "" || named.key == mentionAll:
		case named.id == self:
			message.Addressed = true
		case len(message.Mentions) < maxMentions && !slices.Contains(message.Mentions, member):
			message.Mentions = append(message.Mentions, member)
		}
	}
	body := content{message: m.id, mentions: m.mentions, self: self}
	var readable bool
	if message.Text, readable = body.read(m.kind, m.content); !readable {
		message.Unreadable = unreadable(m.kind)
	}
	message.Attachments = body.attachments
	if m.parent != "" {
		message.Quote = &channelbase.Quote{ID: channelbase.MessageID(m.parent)}
	}
	return message
}

// complete adds what takes calls, as far as the message needs them and ctx
// allows. It fails only if it cannot tell whether the bot is addressed, for
// Feishu will then deliver the message again, and a guess could not be undone.
func (in *intake) complete(ctx context.Context, m *received) (channelbase.Inbound, error) {
	self := in.self.id()
	if self == "" && slices.ContainsFunc(m.mentions, func(named mention) bool { return named.id != "" && !named.person }) {
		if self = in.self.await(ctx); self == "" && !m.direct {
			return channelbase.Inbound{}, errors.New("the bot's own id is not known yet")
		}
	}
	message := m.inbound(self)
	for _, named := range message.Mentions {
		in.directory.note(string(named.ID), named.Name, nameLife)
	}
	var answers, keeps bool
	if !message.Addressed {
		answers, keeps = in.inbox.Overhears(message.Chat)
	}
	parent := sync.OnceValues(func() (fetched, error) { return in.fetch(ctx, m.parent) })
	if m.parent != "" && !message.Addressed {
		var err error
		if message.Addressed, err = in.answersBot(m, parent); err != nil && !answers {
			return channelbase.Inbound{}, err
		}
	}
	answers = answers || message.Addressed

	var names sync.WaitGroup
	var fresh bool
	if message.Sender.Name, fresh = in.directory.cached(m.sender); !fresh && (answers || keeps) {
		names.Go(func() {
			in.directory.learnPeople(ctx, m.sender)
			message.Sender.Name, _ = in.directory.cached(m.sender)
		})
	}
	if message.Chat.Title, fresh = in.directory.cached(m.chat); !fresh && answers && !m.direct {
		names.Go(func() {
			in.directory.learnGroup(ctx, m.chat)
			message.Chat.Title, _ = in.directory.cached(m.chat)
		})
	}
	if answers {
		in.addFetched(ctx, &message, m, parent)
	}
	names.Wait()
	return message, nil
}

// answersBot fails for a reply whose parent may be had later, but only once.
func (in *intake) answersBot(m *received, parent func() (fetched, error)) (bool, error) {
	if ours, known := in.ours.get(m.parent); known {
		return ours, nil
	}
	quoted, err := parent()
	if _, again := in.putOff.get(m.id); !again && err != nil && !verdictOf(err).final() {
		in.putOff.put(m.id, struct{}{})
		return false, fmt.Errorf("cannot tell whether it is a reply to the bot: %w", err)
	}
	return quoted.ours, nil
}

func (in *intake) addFetched(ctx context.Context, message *channelbase.Inbound, m *received, parent func() (fetched, error)) {
	if m.kind == kindBundle {
		if bundle, err := in.fetch(ctx, m.id); err == nil {
			message.Text, _ = in.render(ctx, bundle)
		} else {
			message.Unreadable = channelbase.Text{
				EN: "I could not fetch those forwarded messages. Please try again, or paste their text.",
				ZH: "我无法获取这些转发的消息，请重试，或直接粘贴文字。",
			}
		}
	}
	if m.parent == "" {
		return
	}
	if quoted, err := parent(); err == nil {
		text, attachments := in.render(ctx, quoted)
		message.Quote.Text, message.Attachments = text, append(message.Attachments, attachments...)
	}
}

func unreadable(kind string) channelbase.Text {
	if kind == "audio" {
		return channelbase.Text{
			EN: "I am given no transcript of voice messages. Please type it instead.",
			ZH: "我无法获得语音的文字内容，请改用文字发送。",
		}
	}
	return adapterkit.UnreadableKind(kind)
}
