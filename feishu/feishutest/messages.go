package feishutest

import (
	"cmp"
	"time"

	"github.com/tidwall/gjson"
)

const (
	maxRichBytes = 30_000
	maxTextBytes = 150_000
	patchLife    = 14 * 24 * time.Hour
)

// message is one that a member or the bot posted.
type message struct {
	id, chat, thread, parent, root string
	sender                         string
	fromApp                        bool
	kind, content                  string
	mentions                       []mention
	at                             time.Time
	recalled                       bool
	files                          map[string]File // By key.
	forwarded                      []*message
	inBundle                       bool

	// These are for the bot's own.
	shown        Post
	values       []gjson.Result // Of a card's buttons.
	shared       bool
	clickedUntil time.Time
}

type mention struct{ key, id, name string }

// follow makes m a reply to parent.
func (m *message) follow(parent *message) {
	m.parent, m.root, m.thread = parent.id, cmp.Or(parent.root, parent.id), parent.thread
}

// enterThread makes m the first of a thread, or points it at the one that is.
func (p *Platform) enterThread(m *message) {
	if first := p.threads[m.thread]; first != nil && first.id != m.id {
		m.parent, m.root = first.id, first.id
	} else if m.thread != "" {
		p.threads[m.thread] = m
	}
}

func (p *Platform) send(c call) reply {
	chat := c.body.Get("receive_id").Str
	switch c.URL.Query().Get("receive_id_type") {
	case "chat_id":
	case "open_id":
		if _, known := p.names[chat]; !known {
			return refuse(230013, "Bot has NO availability to this user")
		}
		chat = DirectChat(chat)
		p.chats[chat] = ""
	default:
		return refuse(99992402, "field validation failed: receive_id_type")
	}
	if chat == "" {
		return refuse(230034, "The receive_id is invalid")
	}
	return p.post(c, &message{chat: chat}, nil)
}

func (p *Platform) reply(c call) reply {
	target := p.messages[c.PathValue("id")]
	if target == nil {
		return refuse(99992354, "The request you send is not a valid open_message_id or not exists")
	}
	if target.recalled {
		return refuse(230011, "The message was withdrawn")
	}
	return p.post(c, &message{chat: target.chat}, target)
}

func (p *Platform) post(c call, m *message, target *message) reply {
	uuid := c.body.Get("uuid").Str
	m.kind, m.content, m.at = c.body.Get("msg_type").Str, c.body.Get("content").Str, p.clock.Now()
	if _, member := p.chats[m.chat]; !member {
		return refuse(230002, "Bot/User can NOT be out of the chat")
	}
	if len(uuid) > 50 {
		return refuse(99992402, "field validation failed: uuid")
	}
	if first := p.uuids[uuid]; first != nil && m.at.Sub(first.at) < time.Hour {
		return success(first.item(true))
	}
	if refused := p.show(m, len(c.raw)); refused != nil {
		return *refused
	}
	if p.overLimit(m.chat, 5, time.Second) > 0 {
		return refuse(230020, "This operation triggers the frequency limit")
	}

	m.id, m.sender, m.fromApp = p.newID("om_"), p.ClientID, true
	if target != nil {
		if target.thread == "" && c.body.Get("reply_in_thread").Bool() {
			target.thread = p.newID("omt_")
			p.enterThread(target)
		}
		m.follow(target)
		p.enterThread(m)
		m.shown.ReplyTo = target.id
	}
	if p.messages[m.id] = m; uuid != "" {
		p.uuids[uuid] = m
	}
	m.shown.ID, m.shown.Chat, m.shown.Thread = m.id, m.chat, m.thread
	p.journal.Add(m.shown)
	return success(m.item(true))
}

func (p *Platform) patch(c call) reply {
	old, now := p.messages[c.PathValue("id")], p.clock.Now()
	switch {
	case old == nil || old.sender != p.ClientID || old.kind != "interactive":
		return refuse(230001, "The message is not a card of this bot")
	case old.recalled:
		return refuse(230011, "The message was withdrawn")
	case now.Sub(old.at) > patchLife:
		return refuse(230031, "Message can only be modified within 14 days")
	case now.Before(old.clickedUntil):
		return refuse(200810, "The card is in an ongoing interaction")
	case p.overLimit(old.id, 5, time.Second) > 0:
		return refuse(230020, "This operation triggers the frequency limit")
	}
	next := *old
	next.content, next.values = c.body.Get("content").Str, nil
	next.shown = Post{ID: old.id, Chat: old.chat, Thread: old.thread, ReplyTo: old.shown.ReplyTo}
	if refused := p.show(&next, len(c.raw)); refused != nil {
		return *refused
	}
	if !old.shared || !next.shared {
		return refuse(230001, "Only a card with update_multi can be updated")
	}
	*old = next
	p.journal.Add(Update{old.shown})
	return success(object{})
}

// item is a message as the API gives it.
func (m *message) item(cardAsSent bool) object {
	sender := object{"id": m.sender, "id_type": "open_id", "sender_type": "user"}
	if m.fromApp {
		sender["id_type"], sender["sender_type"] = "app_id", "app"
	}
	content := m.content
	if m.recalled {
		content = "This message was recalled"
	} else if m.kind == "interactive" && !cardAsSent {
		content = `{"title":null,"elements":[[{"tag":"img","image_key":"img_stub"},{"tag":"text","text":"请升级至最新版本客户端，以查看内容"}]]}`
	}
	mentions := []object{}
	for _, named := range m.mentions {
		mentions = append(mentions, object{"key": named.key, "id": named.id, "id_type": "open_id", "name": named.name})
	}
	return m.withPlace(object{"msg_type": m.kind, "deleted": m.recalled, "sender": sender, "body": object{"content": content}, "mentions": mentions})
}

func (m *message) withPlace(fields object) object {
	for name, value := range map[string]string{
		"message_id": m.id, "chat_id": m.chat, "create_time": millis(m.at), "thread_id": m.thread, "parent_id": m.parent, "root_id": m.root,
	} {
		if value != "" {
			fields[name] = value
		}
	}
	return fields
}

func (m *message) items(cardAsSent bool) []object {
	items := []object{m.item(cardAsSent)}
	for _, child := range m.forwarded {
		inner := child.items(cardAsSent)
		inner[0]["upper_message_id"] = m.id
		items = append(items, inner...)
	}
	return items
}

func (p *Platform) fetch(c call) reply {
	m := p.messages[c.PathValue("id")]
	if m == nil {
		return refuse(230001, "The message does not exist")
	}
	return success(object{"items": m.items(c.URL.Query().Get("card_msg_content_type") == "user_card_content")})
}

// history gives only the first message of a thread.
func (p *Platform) history(c call) reply {
	first := p.threads[c.URL.Query().Get("container_id")]
	if first == nil || c.URL.Query().Get("container_id_type") != "thread" {
		return refuse(230001, "invalid container_id")
	}
	return success(object{"items": []object{first.item(false)}, "has_more": false})
}
