package feishutest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The bot's open id and name, as mentions give them.
const (
	BotID   = "ou_bot"
	BotName = "Tag"
)

// Message is what a member says. In a group it starts by mentioning the bot,
// unless it is Unmentioned or is of a type that cannot.
type Message struct {
	// ID is made up if empty.
	ID string
	// Group is the chat id, which starts with "oc_". Empty means the sender's direct chat.
	Group string
	// Title is the group's name. Empty means the one it has, or its id.
	Title string
	// Sender is an open id. Empty means "ou_alice".
	Sender string
	// Nick is the sender's name. Empty means the one they have, or their id.
	Nick string
	// FromBot says that the sender is another bot.
	FromBot     bool
	Unmentioned bool
	// Text may hold "@_user_N" for the Nth of Mentions, and "@_all".
	Text string
	// Mentions are the open ids of other members that it names.
	Mentions []string
	// ReplyTo is the id of a message, the bot's or a member's, that it answers.
	ReplyTo string
	// Thread is a thread's id. The first message to give one starts it.
	Thread string
	// Files make it an image or a file message, or with Text or several of them, rich text.
	Files []File
	// Forwarded makes it a bundle of these messages.
	Forwarded []Message
	// Type and Content, which is JSON, replace its own, for other types and odd ones.
	Type, Content string
	// SentAt is now if zero.
	SentAt time.Time
}

// DirectChat is the chat id of a member's chat with the bot.
func DirectChat(member string) string { return "oc_direct_" + member }

// AddGroup puts the bot in a group that has not spoken yet.
func (p *Platform) AddGroup(id string) { p.locked(func() { p.chats[id] = id }) }

// AddMember adds someone who has not spoken yet to the organisation.
func (p *Platform) AddMember(openID, name string) { p.locked(func() { p.names[openID] = name }) }

// Recall withdraws a message, so that it can be neither read nor replied to.
func (p *Platform) Recall(id string) {
	p.locked(func() {
		if m := p.messages[id]; m != nil {
			m.recalled = true
		}
	})
}

// Say delivers a message, and again until it is acknowledged in time. That holds
// too if it returns [ErrOffline]. To a webhook, it waits for the first answer.
func (p *Platform) Say(m Message) (Said, error) {
	said, payload := p.Callback(m)
	p.journal.Add(said)
	return said, p.deliver(&delivery{event: said.Event, message: said.ID, payload: payload})
}

// Callback returns the event that Say would deliver, for a host that has its own
// connection. The message is in its chat, so it can be quoted and replied to.
func (p *Platform) Callback(m Message) (said Said, payload []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	said = p.withDefaults(m)
	stored := p.store(said)
	mentions := []object{}
	for _, named := range stored.mentions {
		kind := "user"
		if named.id == BotID {
			kind = "bot"
		}
		mentions = append(mentions, object{"key": named.key, "id": object{"open_id": named.id}, "name": named.name, "mentioned_type": kind})
	}
	fields := stored.withPlace(object{"chat_type": "group", "message_type": stored.kind, "content": stored.content})
	if m.Group == "" {
		fields["chat_type"] = "p2p"
	}
	if len(mentions) > 0 {
		fields["mentions"] = mentions
	}
	sender := object{"sender_id": object{"open_id": said.Sender}, "sender_type": "user"}
	if m.FromBot {
		sender["sender_type"] = "bot"
	}
	said.Event, payload = p.envelope("im.message.receive_v1", millis(p.clock.Now()), object{"sender": sender, "message": fields})
	return said, payload
}

func (p *Platform) withDefaults(m Message) Said {
	m.ID, m.Sender = cmp.Or(m.ID, p.newID("om_")), cmp.Or(m.Sender, "ou_alice")
	m.Nick = cmp.Or(m.Nick, p.names[m.Sender], m.Sender)
	if m.SentAt.IsZero() {
		m.SentAt = p.clock.Now()
	}
	m.Title = cmp.Or(m.Title, p.chats[m.Group], m.Group)
	return Said{Message: m, Chat: cmp.Or(m.Group, DirectChat(m.Sender))}
}

func (p *Platform) store(said Said) *message {
	m := &message{id: said.ID, chat: said.Chat, sender: said.Sender, fromApp: said.FromBot, at: said.SentAt, files: map[string]File{}}
	p.names[said.Sender], p.chats[said.Chat], p.messages[m.id] = said.Nick, said.Title, m
	if parent := p.messages[said.ReplyTo]; parent != nil {
		m.follow(parent)
	} else {
		m.parent, m.root = said.ReplyTo, said.ReplyTo
	}
	m.thread = cmp.Or(said.Thread, m.thread)
	p.enterThread(m)
	for _, inner := range said.Forwarded {
		inner.Unmentioned = true
		child := p.store(p.withDefaults(inner))
		child.inBundle = true
		m.forwarded = append(m.forwarded, child)
	}
	for _, id := range said.Mentions {
		m.mention(id, cmp.Or(p.names[id], id))
	}
	m.kind, m.content = m.compose(said.Message)
	m.kind, m.content = cmp.Or(said.Type, m.kind), cmp.Or(said.Content, m.content)
	return m
}

func (m *message) mention(id, name string) (key string) {
	key = "@_user_" + strconv.Itoa(len(m.mentions)+1)
	m.mentions = append(m.mentions, mention{key, id, name})
	return key
}

func (m *message) compose(said Message) (kind, content string) {
	var keys []string
	for i, file := range said.Files {
		keys = append(keys, file.kind()+"_"+m.id+"_"+strconv.Itoa(i))
		m.files[keys[i]] = file
	}
	if len(said.Forwarded) > 0 {
		return "merge_forward", "Merged and Forwarded Message"
	}
	if len(keys) == 1 && said.Text == "" {
		kind = said.Files[0].kind()
		return kind, encode(object{kind + "_key": keys[0], "file_name": said.Files[0].Name})
	}
	line := []object{{"tag": "text", "text": said.Text}}
	if said.Group != "" && !said.Unmentioned {
		key := m.mention(BotID, BotName)
		line = []object{{"tag": "at", "user_id": key, "user_name": BotName}, {"tag": "text", "text": " " + said.Text}}
		said.Text = key + " " + said.Text
	}
	if len(keys) == 0 {
		return "text", encode(object{"text": said.Text})
	}
	lines := [][]object{line}
	for i, file := range said.Files {
		node := object{"tag": "media", "file_key": keys[i]}
		if file.Image {
			node = object{"tag": "img", "image_key": keys[i]}
		}
		lines = append(lines, []object{node})
	}
	return "post", encode(object{"title": "", "content": lines})
}

// envelope needs the lock.
func (p *Platform) envelope(kind, created string, event object) (id string, payload []byte) {
	header := object{"event_id": p.newID("event"), "event_type": kind, "create_time": created, "app_id": p.ClientID, "tenant_key": "tenant"}
	if p.webhook != nil {
		header["token"] = p.webhook.VerificationToken
	}
	return header["event_id"].(string), []byte(encode(object{"schema": "2.0", "header": header, "event": event}))
}

// Push delivers an event of any type, and returns its id.
func (p *Platform) Push(kind string, event map[string]any) (id string, err error) {
	d := &delivery{}
	p.locked(func() { d.event, d.payload = p.envelope(kind, millis(p.clock.Now()), event) })
	return d.event, p.deliver(d)
}

// RemoveBot takes the bot out of a group, and returns the id of the event that says so.
func (p *Platform) RemoveBot(group string) (event string, err error) {
	p.locked(func() { delete(p.chats, group) })
	return p.Push("im.chat.member.bot.deleted_v1", object{"chat_id": group})
}

// Click is a member pressing a button.
type Click struct {
	// Card is the [Post.ID] of the card, and Button the label of its button.
	Card, Button string
	// User is an open id. Empty means "ou_alice".
	User string
}

// Click delivers a click, once only, and returns the id of its event. The card
// cannot be updated until the click is answered or its time is up.
func (p *Platform) Click(click Click) (event string, err error) {
	d := &delivery{}
	p.locked(func() { err = p.prepareClick(click, d) })
	if err != nil {
		return "", fmt.Errorf("feishutest: %w", err)
	}
	return d.event, p.deliver(d)
}

func (p *Platform) prepareClick(click Click, d *delivery) error {
	if d.card = p.messages[click.Card]; d.card == nil {
		return errors.New("there is no such card")
	}
	button := slices.Index(d.card.shown.Buttons, click.Button)
	if button < 0 {
		return fmt.Errorf("the card has no button %q, only: %s", click.Button, strings.Join(d.card.shown.Buttons, ", "))
	}
	now := p.clock.Now()
	d.card.clickedUntil = now.Add(ackTime)
	d.event, d.payload = p.envelope("card.action.trigger", strconv.FormatInt(now.UnixMicro(), 10), object{
		"operator": object{"open_id": cmp.Or(click.User, "ou_alice")}, "token": p.newID("c-"),
		"action":  object{"tag": "button", "value": d.card.values[button].Value()},
		"context": object{"open_message_id": d.card.id, "open_chat_id": d.card.chat},
	})
	return nil
}
