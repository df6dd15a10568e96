package dingtalktest

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	maxUpload = 20 << 20
	// DingTalk says only that these are short.
	codeLife, linkLife = 24 * time.Hour, 5 * time.Minute
)

// File is a picture or a file, from a member or from the robot.
type File struct {
	// Name is not passed on for a member's picture.
	Name    string
	Image   bool
	Content []byte
}

type download struct {
	content []byte
	expires time.Time
}

// attach puts a message's files into its callback.
func (p *Platform) attach(m Message, fields object) error {
	if m.QuotedFile != nil {
		kind, content := p.offer(m.QuotedFile)
		text := m.text()
		text["isReplyMsg"], text["repliedMsg"] = true, object{"msgType": kind, "msgId": "quoted-by-" + m.ID, "content": content}
		fields["text"] = text
	}
	if m.File == nil {
		return nil
	}
	kind, content := p.offer(m.File)
	if m.Group != "" || m.Text != "" {
		if !m.File.Image {
			return errors.New("dingtalktest: a file goes alone in a direct chat; otherwise use Message.QuotedFile")
		}
		content["type"] = kind
		kind, content = "richText", object{"richText": []object{{"text": m.Text}, content}}
	}
	delete(fields, "text")
	fields["msgtype"], fields["content"] = kind, content
	return nil
}

func (p *Platform) offer(file *File) (kind string, content object) {
	code := p.newID("code")
	p.downloads[code] = download{file.Content, p.clock.Now().Add(codeLife)}
	if file.Image {
		return "picture", object{"downloadCode": code}
	}
	return "file", object{"downloadCode": code, "fileName": file.Name}
}

func (p *Platform) issueLink(c call) reply {
	offered, now := p.downloads[c.body.Get("downloadCode").Str], p.clock.Now()
	if !now.Before(offered.expires) {
		return apiError(http.StatusBadRequest, "invalidParameter.robotCode.downloadCode")
	}
	signature := p.newID("signature")
	p.downloads[signature] = download{offered.content, now.Add(linkLife)}
	return success(object{"downloadUrl": p.fileHost + PathFile + "?Signature=" + url.QueryEscape(signature)})
}

// serveFile is another company's storage, so a token that reaches it has leaked.
func (p *Platform) serveFile(w http.ResponseWriter, r *http.Request) {
	var linked download
	p.locked(func() { linked = p.downloads[r.URL.Query().Get("Signature")] })
	var refusal string
	switch {
	case r.Header.Get("x-acs-dingtalk-access-token") != "" || r.Header.Get("Authorization") != "" || r.URL.Query().Has("access_token"):
		refusal = "token.leaked"
	case !p.clock.Now().Before(linked.expires):
		refusal = "AccessDenied"
	default:
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(linked.content))
		return
	}
	p.journal.Add(Refusal{Path: PathFile, Code: refusal})
	http.Error(w, refusal, http.StatusForbidden)
}

func (p *Platform) upload(c call) reply {
	kind := c.URL.Query().Get("type")
	file, err := mediaIn(c)
	file.Image = kind == "image"
	switch {
	case !p.admit(c):
		return oapiError(90018)
	case !p.accepts(c.URL.Query().Get("access_token")):
		return oapiError(40014)
	case p.faults.callQuotaSpent:
		return oapiError(90020)
	case err != nil:
		return oapiError(40035)
	case kind != "image" && kind != "file":
		return oapiError(40004)
	case len(file.Content) == 0 || len(file.Content) > maxUpload:
		return oapiError(40006)
	case !listed(file):
		return oapiError(40005)
	}
	id := p.newID("@media")
	p.media[id] = file
	return success(object{"errcode": 0, "errmsg": "ok", "media_id": id, "type": kind, "created_at": p.clock.Now().UnixMilli()})
}

func mediaIn(c call) (File, error) {
	c.Body = io.NopCloser(bytes.NewReader(c.raw))
	form, err := c.MultipartReader()
	if err != nil {
		return File{}, err
	}
	for {
		part, err := form.NextPart()
		if err != nil {
			return File{}, err
		}
		if part.FormName() == "media" {
			content, err := io.ReadAll(part)
			return File{Name: part.FileName(), Content: content}, err
		}
	}
}

func extension(name string) string { return strings.ToLower(strings.TrimPrefix(path.Ext(name), ".")) }

// listed keeps to the types that DingTalk documents.
func listed(file File) bool {
	types := "doc docx xls xlsx ppt pptx zip pdf rar"
	if file.Image {
		types = "jpg jpeg png gif bmp"
	}
	return slices.Contains(strings.Fields(types), extension(file.Name))
}

// uploaded finds the file that a message names, or gives nil.
func (p *Platform) uploaded(template string, param gjson.Result) *File {
	if template == "sampleImageMsg" {
		if file := p.media[param.Get("photoURL").Str]; file.Image {
			return &file
		}
		return nil
	}
	file, found := p.media[param.Get("mediaId").Str]
	if file.Name = param.Get("fileName").Str; !found || file.Image || file.Name == "" || param.Get("fileType").Str != extension(file.Name) {
		return nil
	}
	return &file
}
