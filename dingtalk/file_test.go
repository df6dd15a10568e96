package dingtalk_test

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/dingtalk/dingtalktest"
)

func (w *world) sendFile(name, content string) error {
	w.AddGroup(ops)
	_, err := w.adapter.SendFile(w.t.Context(), toOps(), channelbase.File{
		Name: name, MediaType: http.DetectContentType([]byte(content)), Content: io.NewSectionReader(strings.NewReader(content), 0, int64(len(content))),
	})
	return err
}

func unzip(t *testing.T, file *dingtalktest.File, name string) string {
	t.Helper()
	require.NotNil(t, file)
	assert.Equal(t, name+".zip", file.Name)
	archive, err := zip.NewReader(bytes.NewReader(file.Content), int64(len(file.Content)))
	require.NoError(t, err)
	content, err := fs.ReadFile(archive, name)
	require.NoError(t, err)
	return string(content)
}

func TestEveryTypeOfFileGetsThrough(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		require.NoError(t, w.sendFile("季度.PDF", "%PDF-1"))
		assert.Equal(t, &dingtalktest.File{Name: "季度.PDF", Content: []byte("%PDF-1")}, w.lastPost().File)
		require.NoError(t, w.sendFile("misnamed.txt", "\xff\xd8\xffphoto"))
		assert.True(t, w.lastPost().File.Image)
		assert.Equal(t, 4, w.counted())

		largest := strings.Repeat("x", int(w.adapter.Capabilities().MaxFileBytes))
		for name, content := range map[string]string{"说明.md": "# Notes", "Makefile": "all:", "empty.pdf": "", "largest.log": largest} {
			require.NoError(t, w.sendFile(name, content))
			assert.Zero(t, strings.Compare(content, unzip(t, w.lastPost().File, name)), name)
		}
		assert.Equal(t, w.Calls(), w.counted())

		calls := w.Calls()
		assert.True(t, adviceIn(t, w.sendFile("over.pdf", largest+"x")).Permanent)
		assert.Equal(t, calls, w.Calls())
	})
}

func TestAnUploadOutlivesItsTokenAndHidesIt(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		require.NoError(t, w.sendFile("a.pdf", "first"))
		w.RevokeToken()
		require.NoError(t, w.sendFile("b.pdf", "second"))
		assert.Equal(t, "second", string(w.lastPost().File.Content))

		w.Fail(fault{Path: dingtalktest.PathUpload, TakesEffect: true})
		advice := adviceIn(t, w.sendFile("c.pdf", "third"))
		assert.False(t, advice.Permanent || advice.OutcomeUnknown)
		assert.NotContains(t, advice.Error(), "token")
	})
}

func TestABadDownloadLinkIsRefusedWithoutItsSignature(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		asked := w.hear(message{File: &dingtalktest.File{Name: "a.txt", Content: []byte("a")}})
		for host, permanent := range map[string]bool{"elsewhere.invalid": true, "files.api.dingtalk.invalid": false} {
			w.Fail(fault{Path: dingtalktest.PathDownload, Status: 200, Body: `{"downloadUrl":"http://` + host + `/signed.file?Signature=stale"}`})
			_, err := w.adapter.Download(t.Context(), asked.Chat, asked.Attachments[0])
			assert.Equal(t, permanent, adviceIn(t, err).Permanent, host)
			assert.NotContains(t, err.Error(), "stale")
		}
	})
}
