package dingtalk

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
)

// maxEmbedded is how deep forwarded records are read inside one another. Below
// that, a record's summary stands for it.
const maxEmbedded = 4

// content reads what a message says.
type content struct {
	robotName string
	// embedded counts the quotes and records around this content.
	embedded int
}

// read returns nothing for a kind that it does not know.
func (c content) read(kind string, body gjson.Result) (text string, files []channelbase.Attachment) {
	switch kind {
	case "text":
		// DingTalk has removed the mentions. An @ that is left was typed.
		text = cmp.Or(body.Str, adapterkit.FirstString(body, "content", "text"))
	case "richText":
		text, files = c.readRichText(body.Get("richText"))
	case "chatRecord":
		text, files = c.readRecord(body)
	case "interactiveCard":
		text = adapterkit.FirstString(body, "title", "text") + "\n" + body.Get("biz_custom_action_url").Str
	case "audio":
		if text = body.Get("recognition").Str; text == "" && c.embedded > 0 {
			files = append(files, attachment(kind, body))
		}
	case "picture", "video", "file":
		files = append(files, attachment(kind, body))
	default:
		if c.embedded == 0 {
			break
		}
		// This is how a quoted file looks when DingTalk gives no way to fetch it.
		if text = cmp.Or(body.Str, adapterkit.FirstString(body, "text", "content")); text == "" && kind == "unknownMsgType" {
			files = append(files, attachment(kind, body))
		}
	}
	return strings.ToValidUTF8(strings.TrimSpace(text), "\uFFFD"), files
}

// readEntry reads a whole message that is quoted or forwarded.
func (c content) readEntry(entry gjson.Result) (string, []channelbase.Attachment) {
	body := entry.Get("content")
	if !body.Exists() {
		body = entry.Get("text")
	}
	kind := cmp.Or(adapterkit.FirstString(entry, "msgType", "msgtype"), "text")
	if kind != "text" && !body.IsObject() {
		if inner := gjson.Parse(body.Str); inner.IsObject() {
			body = inner
		} else if entry.Get("downloadCode").Exists() || entry.Get("richText").Exists() {
			body = entry
		}
	}
	text, files := c.read(kind, body)
	return cmp.Or(text, strings.TrimSpace(body.Str)), files
}

func attachment(kind string, body gjson.Result) channelbase.Attachment {
	name := body.Get("fileName").Str
	if name == "" && kind == "video" {
		name = "video." + cmp.Or(body.Get("videoType").Str, "mp4")
	}
	return channelbase.Attachment{Name: name, Image: kind == "picture", Handle: adapterkit.FirstString(body, "downloadCode", "pictureDownloadCode")}
}

func (c content) readRichText(nodes gjson.Result) (string, []channelbase.Attachment) {
	var text strings.Builder
	var files []channelbase.Attachment
	afterPicture := false
	for _, node := range nodes.ForEach {
		words := adapterkit.FirstString(node, "text", "content")
		switch kind := adapterkit.FirstString(node, "type", "msgType"); kind {
		case "picture", "video", "file":
			files, afterPicture = append(files, attachment(kind, node)), true
			continue
		case "at":
			words = "@" + strings.TrimPrefix(cmp.Or(node.Get("atName").Str, words), "@")
		}
		// What stood on either side of a picture must not run together.
		if afterPicture && !strings.HasPrefix(words, "\n") && !strings.HasSuffix(text.String(), "\n") {
			text.WriteByte('\n')
		}
		afterPicture = false
		text.WriteString(c.withoutRobot(words))
	}
	return text.String(), files
}

// withoutRobot goes by name, never by position: no space follows a mention, so
// nothing else shows where it ends.
func (c content) withoutRobot(words string) string {
	rest, mentions := strings.CutPrefix(words, "@"+c.robotName)
	if c.robotName == "" || !mentions || (rest != "" && isWordByte(rune(rest[0]))) {
		return words
	}
	return rest
}

func (c content) readRecord(record gjson.Result) (string, []channelbase.Attachment) {
	var text strings.Builder
	var files []channelbase.Attachment
	entries := record.Get("chatRecord")
	if entries.Type == gjson.String {
		entries = gjson.Parse(entries.Str)
	}
	if entries.IsArray() && c.embedded < maxEmbedded {
		for _, entry := range entries.ForEach {
			words, more := content{embedded: c.embedded + 1}.readEntry(entry)
			if files = append(files, more...); words == "" {
				continue
			}
			if sender := adapterkit.FirstString(entry, "senderNick", "senderName"); sender != "" {
				words = sender + ": " + words
			}
			text.WriteString(words + "\n")
		}
	}
	return record.Get("title").Str + "\n" + cmp.Or(text.String(), record.Get("summary").Str), files
}
