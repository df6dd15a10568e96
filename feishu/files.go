package feishu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
	"qtag/internal/markdown"
	"qtag/internal/webclient"
)

const (
	maxImage = 10 << 20
	maxFile  = 30 << 20
)

func resourceHandle(message, kind, key string) string {
	return url.Values{"message": {message}, "type": {kind}, "key": {key}}.Encode()
}

// Download streams an image or a file from the message that holds it.
func (a *Adapter) Download(ctx context.Context, _ channelbase.Chat, attachment channelbase.Attachment) (content io.ReadCloser, err error) {
	handle, _ := url.ParseQuery(attachment.Handle)
	if handle.Get("message") == "" || handle.Get("key") == "" {
		return nil, errors.New("feishu: the attachment cannot be downloaded")
	}
	address := a.api.url(messagePath(channelbase.MessageID(handle.Get("message"))) +
		"/resources/" + url.PathEscape(handle.Get("key")) + "?type=" + url.QueryEscape(handle.Get("type")))
	err = a.api.authorized(ctx, func(header http.Header) (err error) {
		var response webclient.Response
		if content, response, err = a.api.web.Open(ctx, address, header); content == nil {
			_, err = a.api.read(response, err)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("feishu: downloading an attachment: %w", err)
	}
	return content, nil
}

// SendFile posts a picture as one, if Feishu takes it so, and anything else as
// a file. The error is always a [*channelbase.SendError].
func (a *Adapter) SendFile(ctx context.Context, message channelbase.Outgoing, file channelbase.File) (channelbase.MessageID, error) {
	shape, err := a.upload(ctx, file)
	if err != nil {
		return "", sendError(fmt.Errorf("uploading a file: %w", err))
	}
	id, err := a.post(ctx, message, shape)
	return id, sendError(err)
}

func (a *Adapter) upload(ctx context.Context, file channelbase.File) (form, error) {
	if size := file.Content.Size(); size == 0 || size > maxFile {
		return form{}, fmt.Errorf("it has %d bytes, and Feishu takes neither an empty file nor one over %d MiB", size, maxFile>>20)
	}
	const longestName = 250
	name := cmp.Or(markdown.Excerpt(file.Name, longestName), kindFile)
	if file.Content.Size() <= maxImage && slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp", "image/bmp"}, file.MediaType) {
		if shape, err := a.uploadAs(ctx, kindImage, name, file.Content, map[string]string{"image_type": "message"}); verdictOf(err) != badContent {
			return shape, err
		}
	}
	return a.uploadAs(ctx, kindFile, name, file.Content, map[string]string{"file_type": "stream", "file_name": name})
}

// uploadAs leans on Feishu naming the path, the field and the key after the kind.
func (a *Adapter) uploadAs(ctx context.Context, kind, name string, content *io.SectionReader, fields map[string]string) (form, error) {
	var reply gjson.Result
	err := a.api.authorized(ctx, func(header http.Header) (err error) {
		reply, err = a.api.read(a.api.web.Upload(ctx, a.api.url("/im/v1/"+kind+"s"), header,
			webclient.Form{Fields: fields, FileField: kind, FileName: name, Content: content}))
		return err
	})
	return form{kind, adapterkit.Encode(map[string]string{kind + "_key": reply.Get("data." + kind + "_key").Str})}, err
}
