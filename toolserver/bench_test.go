package toolserver_test

import (
	"context"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"qtag/channelbase/channeltest"
)

// BenchmarkCall is one call of a harmless tool, the client's work included.
func BenchmarkCall(b *testing.B) {
	const call = `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "greet", "arguments": {"word": "hi"}}}`
	h := start(b, greet())
	h.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
		b.ResetTimer()
		for range b.N {
			response, err := http.DefaultClient.Do(endpointOf(turn).request(ctx, call))
			if err != nil {
				return err
			}
			body, _ := io.ReadAll(response.Body)
			assert.NoError(b, response.Body.Close())
			assert.Contains(b, string(body), "hi alice")
		}
		b.StopTimer()
		turn.Text("done")
		return nil
	})
	assert.Equal(b, "done", h.Ask(ops, "alice", "go"))
}
