package feishutest

import (
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tables "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/text"

	"qtag/internal/fakekit"
)

const (
	maxTables   = 5
	maxElements = 200
)

var atTag = regexp.MustCompile(`(?i)<at\s+(?:user_)?ids?\s*=\s*["']?([^"'\s>]+)["']?[^>]*>(?:[^<]*</at>)?`)

func refusal(code int, reason string) *reply {
	refused := refuse(code, reason)
	return &refused
}

func badCard(code, reason string) *reply {
	return refusal(230099, "Failed to create card content, ext=ErrCode: "+code+"; ErrMsg: "+reason)
}

// show checks what the bot wants to post, and works out what members will see.
func (p *Platform) show(m *message, size int) *reply {
	content := fakekit.Parse([]byte(m.content))
	m.shown.Type, m.shown.Bytes, m.shown.At = m.kind, size, p.clock.Now()
	switch {
	case size > maxTextBytes || size > maxRichBytes && m.kind != "text":
		return refusal(230025, "The length of the message content reaches its limit")
	case m.kind == "interactive":
		return p.showCard(m, content)
	case m.kind == "post":
		return showPost(m, content)
	case m.kind == "text" && content.Get("text").Str != "":
		m.shown.addText(content.Get("text").Str)
		m.shown.AtAll = m.shown.AtAll || strings.Contains(m.shown.Text, "@_all")
		return nil
	case m.kind == "image" || m.kind == "file":
		key := content.Get(m.kind + "_key").Str
		file, uploaded := p.uploads[key]
		if !uploaded || file.Image != (m.kind == "image") {
			return refusal(230055, "The type of file upload does not match the type of message being sent")
		}
		m.shown.File, m.files = file, map[string]File{key: file}
		return nil
	}
	return refusal(230001, "invalid message content")
}

// addText takes the mentions out of a text, wherever they are.
func (post *Post) addText(words string) {
	for _, match := range atTag.FindAllStringSubmatch(words, -1) {
		if match[1] == "all" {
			post.AtAll = true
		} else {
			post.Mentions = append(post.Mentions, match[1])
		}
	}
	if bare := atTag.ReplaceAllString(words, ""); bare != words {
		words = strings.TrimLeft(bare, "\n")
	}
	post.Text = joinLines(post.Text, words)
}

func joinLines(before, line string) string {
	if before == "" {
		return line
	}
	return before + "\n" + line
}

func showPost(m *message, content gjson.Result) *reply {
	for _, line := range content.Get("[zh_cn,en_us].0.content").Array() {
		for _, node := range line.Array() {
			if tag := node.Get("tag").Str; tag != "md" && tag != "text" {
				return refusal(230001, "invalid message content: wrong tag")
			} else if tag == "md" && inspect(node.Get("text").Str).badLink {
				return refusal(230001, "invalid message content: invalid href")
			}
			m.shown.addText(node.Get("text").Str)
		}
	}
	if m.shown.Text == "" {
		return refusal(230001, "invalid message content")
	}
	return nil
}

func (p *Platform) showCard(m *message, card gjson.Result) *reply {
	elements := card.Get("body.elements").Array()
	if card.Get("schema").Str != "2.0" || len(elements) == 0 {
		return badCard("200621", "parse card json err")
	}
	if len(elements) > maxElements {
		return badCard("11310", "element exceeds the limit")
	}
	m.shared = card.Get("config.update_multi").Bool()
	for _, element := range elements {
		switch element.Get("tag").Str {
		case "markdown":
			m.shown.addText(element.Get("content").Str)
		case "div":
			m.shown.Status = joinLines(m.shown.Status, element.Get("text.content").Str)
		case "button":
			m.shown.Buttons = append(m.shown.Buttons, element.Get("text.content").Str)
			m.values = append(m.values, element.Get(`[behaviors.#(type=="callback").value,value].0`))
		case "hr":
		default:
			return badCard("200861", "unsupported tag")
		}
	}
	for _, member := range m.shown.Mentions {
		if _, known := p.names[member]; !known {
			return badCard("100290", "there is an invalid user resource (at/person) in your card")
		}
	}
	switch found := inspect(m.shown.Text); {
	case found.tables > maxTables:
		return badCard("11310", "card table number over limit")
	case found.image:
		return badCard("200570", "card contains invalid image keys")
	case found.badLink:
		return badCard("11310", "invalid href")
	}
	return nil
}

type findings struct {
	tables         int
	badLink, image bool
}

func inspect(markdown string) (found findings) {
	if !strings.ContainsAny(markdown, "|]") {
		return found
	}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader([]byte(markdown)))
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		switch node := node.(type) {
		case *tables.Table:
			if entering {
				found.tables++
			}
		case *ast.Image:
			found.image = true
		case *ast.Link:
			scheme, _, _ := strings.Cut(strings.ToLower(string(node.Destination)), "://")
			found.badLink = found.badLink || scheme != "http" && scheme != "https"
		}
		return ast.WalkContinue, nil
	})
	return found
}
