package qwentest

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

// FreeAddress returns a loopback port that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}
