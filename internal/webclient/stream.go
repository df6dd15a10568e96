package webclient

import (
	"bytes"
	"context"
	"io"
	"maps"
	"mime/multipart"
	"net/http"
	"slices"
)

// Open is [Client.Do] for a GET whose reply is too large to hold. Only ctx
// bounds its time. If the status is 200 the caller must close content;
// otherwise content is nil, and the reply is in the response.
func (c *Client) Open(ctx context.Context, address string, header http.Header) (content io.ReadCloser, response Response, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, Response{}, newError(err, address, false)
	}
	maps.Copy(request.Header, header)
	reply, err := c.transfers.Do(request)
	if err != nil {
		return nil, Response{}, newError(err, address, true)
	}
	if reply.StatusCode == http.StatusOK {
		return reply.Body, Response{Status: reply.StatusCode, Header: reply.Header}, nil
	}
	defer reply.Body.Close()
	response, err = readReply(reply, address, MaxReply)
	return nil, response, err
}

// Form is a multipart body with one file, which is streamed.
type Form struct {
	Fields              map[string]string
	FileField, FileName string
	Content             *io.SectionReader
}

// Upload posts a form, once, reading its file from the start. Only ctx bounds
// its time. Its error is always an [*Error].
func (c *Client) Upload(ctx context.Context, address string, header http.Header, form Form) (Response, error) {
	var frame bytes.Buffer // Writes to it cannot fail.
	writer := multipart.NewWriter(&frame)
	for _, name := range slices.Sorted(maps.Keys(form.Fields)) {
		_ = writer.WriteField(name, form.Fields[name])
	}
	_, _ = writer.CreateFormFile(form.FileField, form.FileName)
	head := frame.Len()
	_ = writer.Close()

	size := form.Content.Size()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, io.MultiReader(
		bytes.NewReader(frame.Bytes()[:head]), io.NewSectionReader(form.Content, 0, size), bytes.NewReader(frame.Bytes()[head:])))
	if err != nil {
		return Response{}, newError(err, address, false)
	}
	maps.Copy(request.Header, header)
	request.Header.Set("Content-Type", writer.FormDataContentType())
	request.ContentLength = int64(frame.Len()) + size
	reply, err := c.transfers.Do(request)
	if err != nil {
		return Response{}, newError(err, address, true)
	}
	defer reply.Body.Close()
	return readReply(reply, address, MaxReply)
}
