package dingtalk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
	"time"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
	"qtag/internal/webclient"
)

const (
	// maxFile is DingTalk's 20 MB, read strictly, less room for a zip's headers.
	maxFile       = 20_000_000 - 4096
	uploadTimeout = 5 * time.Minute
)

// SendFile uploads a file and posts it by the robot API. A picture is shown as
// one. A file whose type DingTalk refuses goes inside a zip. The error is always
// a [*channelbase.SendError].
func (a *Adapter) SendFile(ctx context.Context, message channelbase.Outgoing, file channelbase.File) (channelbase.MessageID, error) {
	if err := checkAddress(message.Chat); err != nil {
		return "", sendError(err)
	}
	template, param, err := a.stage(ctx, file)
	if err != nil {
		failure := sendError(fmt.Errorf("uploading a file: %w", err))
		failure.OutcomeUnknown = false // Nobody sees an upload.
		return "", failure
	}
	id, err := a.sendByRobot(ctx, message.Chat, template, param)
	if err != nil {
		return "", sendError(err)
	}
	return id, nil
}

// stage uploads a file, and gives the message that shows it.
func (a *Adapter) stage(ctx context.Context, file channelbase.File) (template string, param []byte, err error) {
	if size := file.Content.Size(); size > maxFile {
		return "", nil, fmt.Errorf("it has %d bytes, and the limit is %d", size, maxFile)
	}
	file.Name = cmp.Or(file.Name, "file")
	var id string
	switch file.MediaType {
	case "image/jpeg", "image/png", "image/gif", "image/bmp":
		picture := file
		picture.Name = "picture." + strings.Replace(path.Base(file.MediaType), "jpeg", "jpg", 1)
		if id, err = a.api.upload(ctx, "image", picture); err == nil {
			return "sampleImageMsg", adapterkit.Encode(map[string]string{"photoURL": id}), nil
		}
	default:
		// Types that DingTalk does not list are tried too: as it is, a file opens on a phone.
		id, err = a.api.upload(ctx, "file", file)
	}
	if refusedWith(err, "40004") || refusedWith(err, "40005") || (refusedWith(err, "40006") && file.Content.Size() == 0) {
		if file, err = zipped(file, a.config.Clock.Now()); err == nil {
			id, err = a.api.upload(ctx, "file", file)
		}
	}
	return "sampleFile", adapterkit.Encode(map[string]string{
		"mediaId": id, "fileName": file.Name, "fileType": strings.ToLower(strings.TrimPrefix(cmp.Or(path.Ext(file.Name), "file"), ".")),
	}), err
}

func (c *api) upload(ctx context.Context, kind string, file channelbase.File) (mediaID string, err error) {
	ctx, cancel := context.WithTimeout(ctx, uploadTimeout)
	defer cancel()
	err = c.tokens.Use(ctx, func(token string) (bool, error) {
		address := c.config.OAPIHost + "/media/upload?access_token=" + url.QueryEscape(token) + "&type=" + kind
		response, err := c.web.Upload(ctx, address, nil, webclient.Form{
			Fields: map[string]string{"type": kind}, FileField: "media", FileName: file.Name, Content: file.Content,
		})
		if err == nil {
			reply, refused := c.read(response, address, token)
			mediaID, err = reply.Get("media_id").Str, refused
		}
		c.charge(err)
		return verdictOf(err) == staleToken, err
	})
	if err == nil && mediaID == "" {
		return "", errors.New("the reply has no media id")
	}
	return mediaID, err
}
