package memnet_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/internal/memnet"
)

func pair(t *testing.T) (client, server net.Conn) {
	t.Helper()
	listener, accepted := memnet.Listen(), make(chan net.Conn)
	go func() {
		conn, _ := listener.Accept()
		accepted <- conn
	}()
	client, err := listener.DialContext(t.Context(), "tcp", "anywhere")
	require.NoError(t, err)
	return client, <-accepted
}

func TestAWriteNeedsNoReaderAndOutlivesAClose(t *testing.T) {
	client, server := pair(t)
	_, err := io.WriteString(client, "last words")
	require.NoError(t, err)
	require.NoError(t, client.Close())

	got, err := io.ReadAll(server)
	require.NoError(t, err)
	assert.Equal(t, "last words", string(got))
	_, err = server.Write(got)
	assert.ErrorIs(t, err, net.ErrClosed)
}

func TestADeadlineEndsAReadThatIsAlreadyWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := pair(t)
		began := time.Now()
		time.AfterFunc(time.Minute, func() { _ = client.SetDeadline(began.Add(time.Hour)) })
		_, err := client.Read(make([]byte, 1))
		assert.ErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.Equal(t, time.Hour, time.Since(began))
	})
}

func Example() {
	listener := memnet.Listen()
	server := &http.Server{Handler: http.NotFoundHandler()}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	if reply, err := listener.Client().Get("https://platform.invalid/"); err == nil {
		defer reply.Body.Close()
		fmt.Println(reply.Status)
	}
	// Output: 404 Not Found
}
