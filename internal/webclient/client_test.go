package webclient_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/internal/memnet"
	"qtag/internal/webclient"
)

const address = "https://platform.invalid/send?token=s3cret"

// serve gives a client whose every call reaches the handler, and counts them.
func serve(t *testing.T, handler http.HandlerFunc) (*webclient.Client, *atomic.Int32) {
	t.Helper()
	listener, calls := memnet.Listen(), new(atomic.Int32)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
		handler(w, r)
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return webclient.New(listener.Client()), calls
}

func mayHaveArrived(t *testing.T, err error) bool {
	t.Helper()
	failed, ok := errors.AsType[*webclient.Error](err)
	require.True(t, ok, "got %v", err)
	assert.NotContains(t, err.Error(), "s3cret")
	return failed.MayHaveArrived
}

func TestOnlyARepeatableCallIsRetriedAndNotAsLateAsTheServerAsks(t *testing.T) {
	for repeatable, want := range map[bool]int32{false: 1, true: 3} {
		synctest.Test(t, func(t *testing.T) {
			client, calls := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Retry-After", "3600")
				http.Error(w, "busy", http.StatusServiceUnavailable)
			})
			reply, err := client.Do(t.Context(), webclient.Request{URL: address, Body: []byte("{}"), Repeatable: repeatable})
			require.NoError(t, err)
			assert.Equal(t, "busy\n", string(reply.Body))
			assert.Equal(t, want, calls.Load())
		})
	}
}

func TestALostReplyMayHaveArrivedAndIsNotRetried(t *testing.T) {
	for _, handler := range []http.HandlerFunc{
		func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, webclient.MaxReply+1)) },
	} {
		synctest.Test(t, func(t *testing.T) {
			client, calls := serve(t, handler)
			began := time.Now()
			_, err := client.Do(t.Context(), webclient.Request{URL: address, Body: []byte("{}")})
			assert.True(t, mayHaveArrived(t, err))
			assert.EqualValues(t, 1, calls.Load())
			assert.LessOrEqual(t, time.Since(began), webclient.Timeout)
		})
	}
}

func TestACallThatNeverLeftSaysSo(t *testing.T) {
	listener := memnet.Listen()
	require.NoError(t, listener.Close())
	client := webclient.New(listener.Client())
	for _, url := range []string{address, "https://bad host/?token=s3cret"} {
		_, err := client.Do(t.Context(), webclient.Request{URL: url})
		assert.False(t, mayHaveArrived(t, err))
	}
	_, _, err := client.Dial(t.Context(), address)
	assert.NotContains(t, err.Error(), "s3cret")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = client.Do(ctx, webclient.Request{URL: address})
	assert.False(t, mayHaveArrived(t, err))
}

func TestARedirectIsFollowedOnlyOnTheSameHost(t *testing.T) {
	for target, status := range map[string]int{"/moved": 200, "https://other.invalid/moved": 307, "http://platform.invalid/moved": 307} {
		client, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/moved" {
				http.Redirect(w, r, target, http.StatusTemporaryRedirect)
			}
		})
		reply, err := client.Do(t.Context(), webclient.Request{Method: http.MethodGet, URL: address})
		require.NoError(t, err)
		assert.Equal(t, status, reply.Status, target)
	}
}

func TestABurstSharesAFewConnections(t *testing.T) {
	var mu sync.Mutex
	peers := map[string]bool{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		peers[r.RemoteAddr] = true
	}))
	defer server.Close()
	client := webclient.New(nil)
	var calls sync.WaitGroup
	for range 200 {
		calls.Go(func() {
			_, err := client.Do(t.Context(), webclient.Request{URL: server.URL})
			assert.NoError(t, err)
		})
	}
	calls.Wait()
	mu.Lock()
	defer mu.Unlock()
	assert.LessOrEqual(t, len(peers), 16)
}

func TestASocketOutlivesAnOversizedMessage(t *testing.T) {
	sizes := []int{webclient.MaxFrame, 3 * webclient.MaxFrame, 5}
	client, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		if assert.NoError(t, err) {
			defer func() { _ = conn.CloseNow() }()
			for _, size := range sizes {
				assert.NoError(t, conn.Write(t.Context(), websocket.MessageText, []byte(strings.Repeat("x", size))))
			}
		}
	})
	socket, _, err := client.Dial(t.Context(), address)
	require.NoError(t, err)
	defer func() { _ = socket.CloseNow() }()
	for _, want := range sizes {
		message, size, err := socket.Next(t.Context())
		require.NoError(t, err)
		assert.EqualValues(t, want, size)
		assert.Len(t, message, min(want, webclient.MaxFrame))
	}
}

func Example() {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	reply, err := webclient.New(nil).Do(context.Background(), webclient.Request{URL: server.URL, Body: []byte("{}")})
	fmt.Println(reply.Status, err)
	// Output: 404 <nil>
}
