package dingtalktest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"time"
)

// RobotID is the robot's encrypted id, as messages give it.
const RobotID = "$:LWCP_v1:$robot"

// Message is what a member says to the robot. In a group it mentions the robot,
// since DingTalk delivers no other kind.
type Message struct {
	// ID is made up if empty.
	ID string
	// Group is the conversation id. Empty means the sender's direct chat.
	Group string
	// Title is the group's name. Empty means its id.
	Title string
	// Sender is a staff id. Empty means "alice".
	Sender string
	// Nick is the display name. Empty means the staff id.
	Nick string
	// Outsider withholds the staff id, as for someone from another organisation.
	Outsider bool
	Text     string
	// Mentions are the staff ids of other members that it names.
	Mentions []string
	// Quote is the text of a message that it replies to.
	Quote string
	// File is a picture, or a file with no Text in a direct chat. In a group
	// DingTalk delivers a file only as the QuotedFile of a reply.
	File, QuotedFile *File
	// WebhookTTL is how long its session webhook lasts. Zero means 90 minutes.
	WebhookTTL time.Duration
	// Fields replace those of the callback, for other types of message and for
	// odd ones. A nil value removes its field.
	Fields map[string]any
}

// DirectChat is the conversation id of a member's chat with the robot. As on
// DingTalk, they all end alike.
func DirectChat(member string) string { return "cid" + member + "+DirectChat/Robot8=" }

func encryptedID(member string) string { return "$:LWCP_v1:$" + member }

// AddGroup puts the robot in a group that has not spoken yet.
func (p *Platform) AddGroup(id string) { p.locked(func() { p.groups[id] = true }) }

// AddMember adds someone who has not spoken yet to the organisation.
func (p *Platform) AddMember(staffID string) { p.locked(func() { p.members[staffID] = true }) }

// Say delivers a message on one of the open sockets, picked at random. With
// none it returns [ErrOffline], and the message is lost.
func (p *Platform) Say(message Message) (Said, error) {
	said, data, err := p.Callback(message)
	if err != nil {
		return said, err
	}
	p.locked(func() { said.Frame = p.newID("frame") })
	p.journal.Add(said)
	return said, p.deliver(delivery{topic: topicMessages, frame: said.Frame, message: said.ID, data: data})
}

// Callback returns the data that Say would deliver, for a host that has its own
// socket. The message's webhook works, and it can be reacted to.
func (p *Platform) Callback(m Message) (said Said, data string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	m.ID = cmp.Or(m.ID, p.newID("msg"))
	m.Sender = cmp.Or(m.Sender, "alice")
	m.Nick = cmp.Or(m.Nick, m.Sender)
	said = Said{Message: m, Chat: cmp.Or(m.Group, DirectChat(m.Sender))}

	now, key := p.clock.Now(), p.newID("session")
	expires := now.Add(cmp.Or(m.WebhookTTL, 90*time.Minute))
	p.sessions[key] = session{chat: said.Chat, expires: expires}
	p.messages[[2]string{said.Chat, m.ID}] = true

	fields := object{
		"msgId": m.ID, "msgtype": "text", "text": m.text(), "createAt": now.UnixMilli(),
		"conversationId": said.Chat, "conversationType": "1",
		"chatbotUserId": RobotID, "chatbotCorpId": "dingcorp", "robotCode": p.ClientID,
		"senderId": encryptedID(m.Sender), "senderNick": m.Nick,
		"sessionWebhook":            p.OAPIHost + PathWebhook + "?session=" + url.QueryEscape(key),
		"sessionWebhookExpiredTime": expires.UnixMilli(),
	}
	if !m.Outsider {
		p.members[m.Sender] = true
		fields["senderStaffId"], fields["senderCorpId"], fields["isAdmin"] = m.Sender, "dingcorp", false
	}
	if m.Group != "" {
		p.groups[m.Group] = true
		mentioned := []object{{"dingtalkId": RobotID}}
		for _, member := range m.Mentions {
			mentioned = append(mentioned, object{"dingtalkId": encryptedID(member), "staffId": member})
		}
		fields["conversationType"], fields["conversationTitle"] = "2", cmp.Or(m.Title, m.Group)
		fields["isInAtList"], fields["atUsers"] = true, mentioned
	}
	if err := p.attach(m, fields); err != nil {
		return said, "", err
	}
	for name, value := range m.Fields {
		if fields[name] = value; value == nil {
			delete(fields, name)
		}
	}
	if p.faults.streamQuotaSpent {
		delete(fields, "text")
		delete(fields, "content")
		fields["errorMessage"] = "20001: the Webhook & Stream quota is used up"
	}
	encoded, err := json.Marshal(fields)
	if err != nil {
		return said, "", fmt.Errorf("dingtalktest: Message.Fields: %w", err)
	}
	return said, string(encoded), nil
}

func (m Message) text() object {
	text := object{"content": m.Text}
	if m.Group != "" {
		text["content"] = " " + m.Text // Where the mention was.
	}
	if m.Quote != "" {
		text["isReplyMsg"] = true
		text["repliedMsg"] = object{"msgType": "text", "msgId": "quoted-by-" + m.ID, "content": object{"text": m.Quote}}
	}
	return text
}
