package channelbase

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sync/semaphore"

	"qtag/internal/guard"
	"qtag/internal/lanes"
	"qtag/store"
)

const (
	// MaxAttachmentBytes is the largest file that a member can hand the agent.
	MaxAttachmentBytes = 100 << 20
	// Larger images go by path only, since a prompt is held in memory.
	maxImageBytes, maxImagesBytes = 5 << 20, 15 << 20
	maxAttachments                = 20
	maxDownloads                  = 8
	downloadAttempts              = 3
	downloadTimeout               = 10 * time.Minute
)

var (
	errFileTooLarge = errors.New("the file is too large")
	errNoDownload   = errors.New("the platform gave no way to fetch it")
)

// attachments saves members' files by room, outside the workspace. It starts on
// arrival, because platforms' download links go stale while a turn waits.
type attachments struct {
	*env
	lanes     *lanes.Set[TurnID]
	downloads *semaphore.Weighted
}

func newAttachments(e *env) *attachments {
	a := &attachments{env: e, downloads: semaphore.NewWeighted(maxDownloads)}
	a.lanes = lanes.New(e.clock, a.prefetch, func(TurnID, error) {})
	return a
}

func (a *attachments) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	a.lanes.Start(ctx)
	return func() { cancel(); a.lanes.Stop() }
}

// prefetch leaves its failures for the turn to meet, and to report.
func (a *attachments) prefetch(ctx context.Context, id TurnID, _ <-chan struct{}) (more bool, _ error) {
	if e, found, _ := store.One(a.db.Read(ctx), scanEntry, selectEntry+`WHERE id = $1`, id); found {
		request := e.Requests[0]
		for i := range request.Attachments {
			_ = guard.Call(func() error { return a.save(ctx, e.Room, request, i) })
		}
	}
	return false, nil
}

// savedFile is an attachment on disk, or why it is not.
type savedFile struct {
	name  string
	Image // MediaType is set if it can go to the agent as an image
	size  int64
	err   error
}

// fetch returns a request's attachments.
func (a *attachments) fetch(t *RunningTurn, request Request) []savedFile {
	if len(request.Attachments) == 0 {
		return nil
	}
	if prefetched := a.lanes.Busy(t.ID); prefetched != nil {
		select {
		case <-prefetched:
		case <-t.ctx.Done():
		}
	}
	files := make([]savedFile, len(request.Attachments))
	for i, attachment := range request.Attachments {
		file := &files[i]
		file.name, file.Path = safeName(attachment), a.path(t.Room, request, i)
		for attempt := 1; ; attempt++ {
			file.err = a.save(t.ctx, t.Room, request, i)
			if file.err == nil || attempt == downloadAttempts || hopeless(file.err) || lanes.Sleep(t.ctx, a.clock, time.Second<<attempt) != nil {
				break
			}
		}
		if file.err == nil {
			file.err = file.inspect()
		}
	}
	return files
}

func hopeless(err error) bool {
	failure, ok := errors.AsType[*SendError](err)
	return ok && failure.Permanent || errors.Is(err, errFileTooLarge) || errors.Is(err, errNoDownload)
}

// path is the same for every run of a turn, so a file is fetched once.
func (a *attachments) path(room Room, request Request, i int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d\x00%s", request.Message, i, request.Attachments[i].Handle))
	return filepath.Join(a.terms().folders.files(room), fmt.Sprintf("%x-%s", sum[:6], safeName(request.Attachments[i])))
}

func (a *attachments) save(ctx context.Context, room Room, request Request, i int) error {
	attachment, path := request.Attachments[i], a.path(room, request, i)
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if a.adapter.downloader == nil || attachment.Handle == "" || i >= maxAttachments {
		return errNoDownload
	}
	if err := a.downloads.Acquire(ctx, 1); err != nil {
		return err
	}
	defer a.downloads.Release(1)
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	content, err := a.adapter.downloader.Download(ctx, room.Chat, attachment)
	if err != nil {
		return err
	}
	defer content.Close()
	return saveFile(path, content, MaxAttachmentBytes)
}

func (f *savedFile) inspect() error {
	file, err := openSniffed(f.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	if f.size = file.size; f.size <= maxImageBytes && slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, file.mediaType) {
		f.MediaType = file.mediaType
	}
	return nil
}

type sniffedFile struct {
	*os.File
	size      int64
	mediaType string
}

// openSniffed trusts content, since names and platforms' labels are anyone's guess.
func openSniffed(path string) (sniffedFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return sniffedFile{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return sniffedFile{}, errors.Join(err, file.Close())
	}
	start, err := io.ReadAll(io.NewSectionReader(file, 0, 512))
	if err != nil {
		return sniffedFile{}, errors.Join(err, file.Close())
	}
	return sniffedFile{file, info.Size(), http.DetectContentType(start)}, nil
}

// safeName keeps letters, digits and the extension, and nothing that a path, a
// shell or a prompt would read as more than a name.
func safeName(attachment Attachment) string {
	const maxNameBytes = 120
	name := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, attachment.Name[strings.LastIndexAny(attachment.Name, `/\`)+1:])
	name = strings.Trim(strings.ToValidUTF8(name[max(0, len(name)-maxNameBytes):], ""), "._-")
	switch {
	case name != "":
		return name
	case attachment.Image:
		return "image"
	}
	return "file"
}
