package admin

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func serving(t *testing.T, routes ...route) *Client {
	mux := http.NewServeMux()
	for _, r := range routes {
		r.mount(mux, nil)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return &Client{HTTP: server.Client(), URL: server.URL}
}

func TestAnInputArrivesAsItWasGiven(t *testing.T) {
	type input struct {
		AuditQuery
		ID string `json:"id"`
	}
	echo := func(_ *service, _ context.Context, in input) (input, error) { return in, nil }
	get, post := Operation[input, input]{http.MethodGet, "/a/{id}/b", echo}, Operation[input, input]{http.MethodPost, "/a/{id}/b", echo}
	client := serving(t, get, post)
	rapid.Check(t, func(rt *rapid.T) {
		var want input
		want.ID = rapid.OneOf(rapid.SampledFrom([]string{"..", "a/b", "{room}", "%2F?#"}), rapid.StringN(2, 20, -1)).Draw(rt, "id")
		want.Room, want.Before = rapid.String().Draw(rt, "room"), rapid.Int64().Draw(rt, "before")
		want.Since = time.UnixMilli(rapid.Int64Range(0, 1<<42).Draw(rt, "since")).UTC()
		for _, op := range []Operation[input, input]{get, post} {
			got, err := op.Call(t.Context(), client, want)
			require.NoError(rt, err)
			assert.Equal(rt, want, got)
		}
	})
}

func TestACutDownloadIsAnError(t *testing.T) {
	download := Download[None]{"/cut", "text/plain", func(_ *service, _ context.Context, w io.Writer, _ None) error {
		_, err := io.WriteString(w, strings.Repeat("row\n", 10_000))
		return errors.Join(err, errors.New("the disk failed"))
	}}
	body, err := download.Open(t.Context(), serving(t, download), None{})
	require.NoError(t, err)
	defer body.Close()
	_, err = io.ReadAll(body)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}
