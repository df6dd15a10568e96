package dingtalktest

import (
	"net/http"
	"strings"
	"time"

	"qtag/internal/fakekit"
)

// The platform's limits.
const (
	maxWebhookBody = 20000
	maxMsgParam    = 15000
	maxMentions    = 50
	maxRecipients  = 20
)

// session is what a webhook's key stands for.
type session struct {
	chat    string
	expires time.Time
}

// sendBySession ignores msgUuid, which DingTalk promises only for custom robots.
func (p *Platform) sendBySession(c call) reply {
	p.calls++
	to := p.sessions[c.URL.Query().Get("session")]
	post := Post{Chat: to.chat, AtAll: c.body.Get("at.isAtAll").Bool(), Bytes: len(c.raw), At: p.clock.Now()}
	mentioned := c.body.Get("at.atUserIds").Array()
	switch {
	case !post.At.Before(to.expires):
		return oapiError(300001)
	case !c.isJSON:
		return oapiError(43004)
	case len(c.raw) > maxWebhookBody:
		return oapiError(460101)
	case !c.body.IsObject() || len(mentioned) > maxMentions:
		return oapiError(40035)
	}
	kind := c.body.Get("msgtype").Str
	switch kind {
	case "text":
		post.Text = c.body.Get("text.content").Str
	case "markdown":
		post.Title, post.Text = c.body.Get("markdown.title").Str, c.body.Get("markdown.text").Str
	default:
		return oapiError(400105)
	}
	if post.Text == "" || (kind == "markdown" && post.Title == "") {
		return oapiError(40035)
	}
	if p.faults.throttle() {
		return oapiError(410100)
	}
	for _, member := range mentioned {
		if p.members[member.Str] && (kind == "text" || strings.Contains(post.Text, "@"+member.Str)) {
			post.Mentions = append(post.Mentions, member.Str)
		}
	}
	p.journal.Add(post)
	return success(object{"errcode": 0, "errmsg": "ok"})
}

// coldPost reads a robot API message, or gives the code that refuses it.
func (p *Platform) coldPost(c call) (post Post, refusal string) {
	encoded := c.body.Get("msgParam").Str
	param := fakekit.Parse([]byte(encoded))
	post = Post{Cold: true, Bytes: len(encoded), At: p.clock.Now()}
	switch key := c.body.Get("msgKey").Str; {
	case len(encoded) > maxMsgParam:
		return post, "invalidParameter.msgParam.tooLong"
	case !param.IsObject():
		return post, "invalidParameter.msgParam.invalid"
	case key == "sampleText":
		if post.Text = param.Get("content").Str; post.Text == "" {
			return post, "invalidParameter.msgParam.invalid"
		}
	case key == "sampleMarkdown":
		if post.Title = param.Get("title").Str; post.Title == "" {
			return post, "miss.param.markdownTotitle"
		}
		if post.Text = param.Get("text").Str; post.Text == "" {
			return post, "miss.param.markdownTotext"
		}
	case key == "sampleImageMsg" || key == "sampleFile":
		if post.File = p.uploaded(key, param); post.File == nil {
			return post, "invalidParameter.msgParam.invalid"
		}
	default:
		return post, "invalidParameter.msgKey.invalid"
	}
	return post, ""
}

func (p *Platform) sendToGroup(c call) reply {
	post, refusal := p.coldPost(c)
	switch post.Chat = c.body.Get("openConversationId").Str; {
	case refusal != "":
	case post.Chat == "":
		refusal = "miss.openConversationId"
	case !p.groups[post.Chat]:
		refusal = "invalid.openConversationId"
	case p.faults.throttle():
		refusal = "send.too.fast"
	default:
		p.journal.Add(post)
		return success(object{"processQueryKey": p.newID("post")})
	}
	return apiError(http.StatusBadRequest, refusal)
}

func (p *Platform) sendToMembers(c call) reply {
	post, refusal := p.coldPost(c)
	recipients := c.body.Get("userIds")
	switch {
	case refusal != "":
		return apiError(http.StatusBadRequest, refusal)
	case !recipients.IsArray() || len(recipients.Array()) == 0:
		return apiError(http.StatusBadRequest, "invalidParameter.userIds.empty")
	case len(recipients.Array()) > maxRecipients:
		return apiError(http.StatusBadRequest, "invalidParameter.userIds.overMax")
	}
	invalid, throttled := []string{}, []string{}
	for _, member := range recipients.Array() {
		switch {
		case !p.members[member.Str]:
			invalid, refusal = append(invalid, member.Str), "invalidStaffIdList"
		case p.faults.throttle():
			throttled, refusal = append(throttled, member.Str), "flowControlledStaffIdList"
		default:
			post.Chat = DirectChat(member.Str)
			p.journal.Add(post)
		}
	}
	answer := success(object{"processQueryKey": p.newID("post"), "invalidStaffIdList": invalid, "flowControlledStaffIdList": throttled})
	answer.refusal = refusal
	return answer
}

func (p *Platform) react(c call) reply {
	mark := Reaction{Chat: c.body.Get("openConversationId").Str, Message: c.body.Get("openMsgId").Str, Label: c.body.Get("emotionName").Str}
	removing := c.URL.Path == PathUnreact
	switch {
	case !p.messages[[2]string{mark.Chat, mark.Message}] || (removing && !p.marks[mark]):
		return apiError(http.StatusBadRequest, "resource.not.found")
	case mark.Label == "" || c.body.Get("emotionType").Num != 2 ||
		c.body.Get("textEmotion.text").Str == "" || c.body.Get("textEmotion.emotionId").Str == "":
		return apiError(http.StatusBadRequest, "invalidParameter.emotion")
	}
	p.marks[mark] = !removing
	mark.Removed = removing
	p.journal.Add(mark)
	return success(object{"success": true})
}
