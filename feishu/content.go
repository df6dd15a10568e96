package feishu

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
	"qtag/internal/markdown"
)

// The kinds of message that have a part in more than one file.
const (
	kindText   = "text"
	kindPost   = "post"
	kindCard   = "interactive"
	kindImage  = "image"
	kindFile   = "file"
	kindBundle = "merge_forward"
)

const (
	mentionAll    = "@_all"
	mentionPrefix = "@_user_"
	maxCardDepth  = 24
)

// content reads the body of one message.
type content struct {
	message  string
	mentions []mention
	// self, if set, is the bot's id, whose mention is dropped.
	self string

	attachments []channelbase.Attachment
	mentionText map[string]string // By key, and made when first needed.
}

// read returns the words of a message, and collects its attachments.
func (c *content) read(kind, encoded string) (text string, readable bool) {
	body := gjson.Parse(encoded)
	switch kind {
	case kindText:
		return trimEnds(c.withNames(body.Get("text").Str)), body.IsObject()
	case kindPost:
		return trimEnds(c.post(body)), body.IsObject()
	case kindCard:
		text = trimEnds(c.card(body))
		return text, text != ""
	case kindImage:
		c.attach(kindImage, body.Get("image_key").Str, "")
	case kindFile, "media":
		c.attach(kindFile, body.Get("file_key").Str, cmp.Or(body.Get("file_name").Str, kind))
	case "location":
		return "Location: " + body.Get("name").Str + " (" + body.Get("latitude").String() + ", " + body.Get("longitude").String() + ")", true
	case kindBundle:
		return "(forwarded messages)", true
	}
	return "", len(c.attachments) > 0
}

// trimEnds keeps the indentation of a first line that is on a line of its own.
func trimEnds(text string) string {
	text = strings.TrimRight(text, " \t\r\n")
	lead := text[:len(text)-len(strings.TrimLeft(text, " \t\r\n"))]
	if line := strings.LastIndexByte(lead, '\n'); line >= 0 {
		return text[line+1:]
	}
	if strings.Contains(text, "\n") {
		return text
	}
	return text[len(lead):]
}

func (c *content) attach(kind, key, name string) {
	if key != "" {
		c.attachments = append(c.attachments, channelbase.Attachment{Name: name, Image: kind == kindImage, Handle: resourceHandle(c.message, kind, key)})
	}
}

// nameOf is what stands for a mention's placeholder.
func (c *content) nameOf(key string) (name string, known bool) {
	if c.mentionText == nil {
		c.mentionText = map[string]string{}
		for _, named := range c.mentions {
			if c.mentionText[named.key] = ""; c.self == "" || named.id != c.self {
				c.mentionText[named.key] = "@" + cmp.Or(named.name, named.id)
			}
		}
		c.mentionText[mentionAll] = "@all"
	}
	name, known = c.mentionText[key]
	return name, known
}

// withNames replaces whole placeholders, in one pass, so that neither a longer
// number nor a name that looks like a placeholder is mistaken for one.
func (c *content) withNames(text string) string {
	var out strings.Builder
	for {
		at := strings.Index(text, "@_")
		if at < 0 {
			return out.String() + text
		}
		size := len("@_")
		if number, ok := strings.CutPrefix(text[at:], mentionPrefix); ok {
			size = len(text) - at - len(strings.TrimLeft(number, "0123456789"))
		} else if strings.HasPrefix(text[at:], mentionAll) {
			size = len(mentionAll)
		}
		name, known := c.nameOf(text[at : at+size])
		if !known {
			name = text[at : at+size]
		}
		out.WriteString(text[:at])
		out.WriteString(name)
		if text = text[at+size:]; name == "" {
			text = strings.TrimPrefix(text, " ")
		}
	}
}

func (c *content) post(body gjson.Result) string {
	if !body.Get("content").Exists() { // It is still wrapped in its language.
		for _, body = range body.ForEach {
			break
		}
	}
	return c.lines(body.Get("title").Str, body.Get("content"))
}

// lines reads rich text, which is a list of lines that are lists of nodes.
func (c *content) lines(title string, lines gjson.Result) string {
	var out strings.Builder
	out.WriteString(title)
	for _, line := range lines.ForEach {
		out.WriteByte('\n')
		afterSelf := false
		for _, node := range line.ForEach {
			text := c.node(node)
			if afterSelf {
				text = strings.TrimPrefix(text, " ")
			}
			afterSelf = text == "" && node.Get("tag").Str == "at"
			out.WriteString(text)
		}
	}
	return out.String()
}

func (c *content) node(node gjson.Result) string {
	switch text := node.Get("text").Str; node.Get("tag").Str {
	case "a":
		if href := node.Get("href").Str; text != "" && text != href {
			return "[" + text + "](" + href + ")"
		}
		return node.Get("href").Str
	case "at":
		if name, known := c.nameOf(node.Get("user_id").Str); known {
			return name
		}
		return "@" + node.Get("user_name").Str
	case "img":
		c.attach(kindImage, node.Get("image_key").Str, "")
	case "media":
		c.attach(kindFile, node.Get("file_key").Str, "video")
	case "emotion":
		return ":" + node.Get("emoji_type").Str + ":"
	case "code_block":
		fence := markdown.Fence(text)
		return fence + strings.ToLower(node.Get("language").Str) + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence
	case "hr":
		return "---"
	case "button":
	default:
		return text
	}
	return ""
}

// card reads a card as it was sent, or as Feishu flattens it.
func (c *content) card(body gjson.Result) string {
	if !body.Get("elements.0").IsArray() {
		return strings.Join(cardWords(nil, body, 0), "\n")
	}
	text := c.lines(body.Get("title").Str, body.Get("elements"))
	c.attachments = nil // Feishu does not serve a card's images.
	const longestStub = 200
	if len(text) < longestStub && slices.ContainsFunc([]string{"请升级至最新版本客户端", "upgrade your client", "upgrade to the latest"},
		func(stub string) bool { return strings.Contains(strings.ToLower(text), stub) }) {
		return ""
	}
	return text
}

func cardWords(words []string, element gjson.Result, depth int) []string {
	if depth > maxCardDepth || element.Get("tag").Str == "button" {
		return words
	}
	for key, value := range element.ForEach {
		switch {
		case key.Str == "config":
		case value.Type == gjson.JSON:
			words = cardWords(words, value, depth+1)
		case value.Str != "" && (key.Str == "content" || key.Str == "title" || key.Str == "text"):
			words = append(words, value.Str)
		}
	}
	return words
}
