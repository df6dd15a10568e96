package sandbox_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/sandbox"
)

func TestABotsFailureEndsTheSandboxAndItsFilesGo(t *testing.T) {
	broken, workspace := errors.New("broken"), ""
	err := sandbox.Run(t.Context(), sandbox.Config{}, func(_ context.Context, box sandbox.Setup) error {
		workspace = box.Workspace
		assert.DirExists(t, workspace)
		return broken
	})
	assert.ErrorIs(t, err, broken)
	assert.NoDirExists(t, workspace)
}

func TestABotThatDropsTheFeatureIsTold(t *testing.T) {
	err := sandbox.Run(t.Context(), sandbox.Config{Practice: true}, func(ctx context.Context, box sandbox.Setup) error {
		box.Channel.Features = nil
		return smallestBot(ctx, box)
	})
	assert.ErrorContains(t, err, "Setup.Channel.Features")
}

func openPage(t *testing.T) *url.URL {
	notices, writer := io.Pipe()
	stopped := make(chan error, 1)
	go func() {
		defer writer.Close()
		stopped <- sandbox.Run(t.Context(), sandbox.Config{Notices: writer, Practice: true}, smallestBot)
	}()
	t.Cleanup(func() { assert.NoError(t, <-stopped) })
	defer notices.Close()
	for lines := bufio.NewScanner(notices); lines.Scan(); {
		if _, address, ok := strings.Cut(lines.Text(), "Page:"); ok {
			page, err := url.Parse(strings.TrimSpace(address))
			require.NoError(t, err)
			return page
		}
	}
	require.Fail(t, "the sandbox gave no address")
	return nil
}

func TestThePageAnswersOnlyItself(t *testing.T) {
	page := openPage(t)
	assert.Equal(t, "127.0.0.1", page.Hostname())
	const hello = `{"name": "Bob", "text": "hello"}`
	for name, c := range map[string]struct {
		path, host, origin, body string
		status                   int
	}{
		"the page":             {status: 200},
		"a script":             {path: "chat.js", status: 200},
		"localhost":            {host: "localhost:" + page.Port(), status: 200},
		"a message":            {path: "say", body: hello, origin: "http://" + page.Host, status: 204},
		"no token":             {path: "/", status: 403},
		"a wrong token":        {path: "/wrong/say", body: hello, status: 403},
		"events with none":     {path: "/wrong/events", status: 403},
		"another host":         {host: "rebound.invalid:" + page.Port(), status: 403},
		"another origin":       {path: "say", body: hello, origin: "http://other.invalid", status: 403},
		"an opaque origin":     {path: "say", body: hello, origin: "null", status: 403},
		"junk":                 {path: "say", body: "{", status: 400},
		"no name":              {path: "say", body: `{"name": " ", "text": "hi"}`, status: 400},
		"too long":             {path: "say", body: `{"name": "Bob", "text": "` + strings.Repeat("x", 300<<10) + `"}`, status: 400},
		"a button that is not": {path: "click", body: `{"name": "Bob", "card": "none"}`, status: 400},
		"a file that is not":   {path: "files/999", status: 404},
	} {
		t.Run(name, func(t *testing.T) {
			method := http.MethodGet
			if c.body != "" {
				method = http.MethodPost
			}
			request, err := http.NewRequestWithContext(t.Context(), method, page.ResolveReference(&url.URL{Path: c.path}).String(), strings.NewReader(c.body))
			require.NoError(t, err)
			request.Host = c.host
			request.Header.Set("Origin", c.origin)
			response, err := http.DefaultClient.Do(request)
			require.NoError(t, err)
			defer response.Body.Close()
			assert.Equal(t, c.status, response.StatusCode)
			assert.Contains(t, response.Header.Get("Content-Security-Policy"), "default-src 'none'")
		})
	}
}
