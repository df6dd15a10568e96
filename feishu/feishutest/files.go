package feishutest

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
)

const (
	maxImageBytes    = 10 << 20
	maxFileBytes     = 30 << 20
	maxDownloadBytes = 100 << 20
)

// File is an image or a file in a message.
type File struct {
	// Name is lost for an image.
	Name  string
	Image bool
	Data  []byte
}

func (p *Platform) download(c call) reply {
	m := p.messages[c.PathValue("id")]
	if m == nil {
		return refuse(234001, "Invalid request param")
	}
	file, found := m.files[c.PathValue("key")]
	switch kind := c.URL.Query().Get("type"); {
	case m.inBundle || m.kind == "merge_forward" || m.kind == "interactive":
		return refuse(234043, "Unsupported message type")
	case !found || m.recalled || kind != file.kind():
		return refuse(234003, "File not in message")
	case len(file.Data) > maxDownloadBytes:
		return refuse(234037, "Downloaded file size exceeds limit")
	}
	return reply{status: http.StatusOK, content: bytes.NewReader(file.Data)}
}

func (f File) kind() string {
	if f.Image {
		return "image"
	}
	return "file"
}

func (p *Platform) upload(c call) reply {
	file := File{Image: c.Pattern == APIUploadImage}
	c.Body = io.NopCloser(bytes.NewReader(c.raw))
	part, _, err := c.FormFile(file.kind())
	if err != nil {
		return refuse(234001, "Invalid request param")
	}
	defer part.Close()
	file.Name = c.PostFormValue("file_name")
	file.Data, _ = io.ReadAll(part) // It is in memory.
	switch {
	case file.Image && c.PostFormValue("image_type") != "message",
		!file.Image && (file.Name == "" || !slices.Contains([]string{"stream", "opus", "mp4", "pdf", "doc", "xls", "ppt"}, c.PostFormValue("file_type"))):
		return refuse(234001, "Invalid request param")
	case len(file.Data) == 0:
		return refuse(234010, "File's size can't be 0")
	case len(file.Data) > maxFileBytes || file.Image && len(file.Data) > maxImageBytes:
		return refuse(234006, "The file size exceed the max value")
	case file.Image && !strings.HasPrefix(http.DetectContentType(file.Data), "image/"):
		return refuse(234011, "Can't recognize the image format")
	}
	key := p.newID(file.kind() + "_")
	p.uploads[key] = file
	return success(object{file.kind() + "_key": key})
}
