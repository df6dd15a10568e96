package channelbase

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/uuid"

	"qtag/internal/atomicfile"
	"qtag/internal/paths"
	"qtag/store"
)

// longAnswerName is the file that an answer of too many parts goes as.
const longAnswerName = "answer.md"

type sendFileInput struct {
	Path string `json:"path" jsonschema:"the file, inside the workspace"`
}

func sendFileTool() Tool {
	return NewTool("send_file", "Post a file or an image from the workspace to this chat. Someone there must approve it.", sendFile)
}

// sendFile posts a copy, so that what goes out is what was there when it was approved.
func sendFile(ctx context.Context, t *RunningTurn, input sendFileInput) (string, error) {
	source, err := openInWorkspace(t.workspace, input.Path)
	if err != nil {
		return "", err
	}
	defer source.Close()
	l := t.letter(purposeNotice, Text{})
	l.id = uuid.NewString()
	copied := t.env.terms().folders.outgoing(t.Room, l.id)
	if err := saveFile(copied, source, t.env.caps.MaxFileBytes); errors.Is(err, errFileTooLarge) {
		return "", fmt.Errorf("%w: this platform takes at most %d MiB", err, t.env.caps.MaxFileBytes>>20)
	} else if err != nil {
		return "", err
	}
	name := filepath.Base(input.Path)
	err = t.env.db.Insist(ctx, func(tx *store.Tx) error { return t.channel.outbox.insert(tx, l, []part{{File: name}}) })
	if err != nil {
		return "", errors.Join(err, os.Remove(copied))
	}
	return name + " will be posted to the chat.", nil
}

func openInWorkspace(workspace, path string) (*os.File, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(workspace, path)
	}
	root, resolved := paths.Resolve(workspace), paths.Resolve(path)
	relative, err := filepath.Rel(root, resolved)
	if err != nil || !paths.Within(root, resolved) {
		return nil, errors.New("only files inside the workspace can be sent, and that path leads out of it")
	}
	switch info, err := os.Stat(resolved); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() == 0:
		return nil, fmt.Errorf("%s is empty, or is not a file", relative)
	}
	return os.OpenInRoot(root, relative) // holds even if a link has been swapped in since
}

// saveFile streams content to disk, whole or not at all.
func saveFile(path string, content io.Reader, limit int64) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		copied, err := io.Copy(w, io.LimitReader(content, limit+1))
		if copied > limit {
			return errFileTooLarge
		}
		return err
	})
}

// sendFile posts an outbox row's own text as a file, or else its copied file.
func (o *outbox) sendFile(ctx context.Context, p *parcel, message Outgoing) error {
	if o.adapter.files == nil {
		return &SendError{Err: errors.New("the adapter cannot send files"), Permanent: true}
	}
	file := File{Name: p.File, MediaType: "text/plain; charset=utf-8", Content: io.NewSectionReader(strings.NewReader(p.Text), 0, int64(len(p.Text)))}
	if p.Text == "" {
		copied, err := openSniffed(o.terms().folders.outgoing(o.room(p.chat), p.post))
		if err != nil {
			return &SendError{Err: err, Permanent: errors.Is(err, os.ErrNotExist)}
		}
		defer copied.Close()
		file.MediaType, file.Content = copied.mediaType, io.NewSectionReader(copied, 0, copied.size)
	}
	message.Text = ""
	_, err := o.adapter.files.SendFile(ctx, message, file)
	return err
}
