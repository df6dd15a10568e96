package toolserver_test

import (
	"encoding/json"
	"errors"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/router"
	"qtag/toolserver"
)

func TestTheSharedEndpointNeedsItsTokenAndAClaim(t *testing.T) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	var claims atomic.Int32
	server, err := toolserver.New(toolserver.Config{Address: free.Addr().String(), Shared: &toolserver.Shared{
		Token: "tools-token", Claim: func(string, json.RawMessage) (router.Key, error) {
			claims.Add(1)
			return "", errors.New("nobody asked for this")
		},
	}})
	require.NoError(t, err)
	run(t, server)
	attach(t, server, greet()).Ask(ops, "alice", "hello")
	call := func(authorization string) string {
		e := endpoint{URL: toolserver.URL(free.Addr().String()), Headers: map[string]string{"Authorization": authorization}}
		return e.call(t.Context(), "greet", `{"word": "hi"}`)
	}
	for _, wrong := range []string{"", "Bearer ", "Bearer tools-toke", "Bearer tools-token2", "tools-token"} {
		assert.Contains(t, call(wrong), "Unauthorized", wrong)
	}
	assert.Zero(t, claims.Load(), "a stranger cannot use up a grant")
	assert.Contains(t, call("Bearer tools-token"), "nobody asked for this")
}
