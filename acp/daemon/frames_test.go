package daemon

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// FuzzFrames writes a chunk as the daemon does, among noise, and reads it back.
func FuzzFrames(f *testing.F) {
	for _, text := range []string{"", "好的 ok", "a\n\"b\"\\", `\`, "<\x00\u2028", `","type":"text"}`, strings.Repeat("x", 3*readBuffer)} {
		f.Add(text, "data: x\nid\n: note", true)
		f.Add(text, "", false)
	}
	f.Fuzz(func(t *testing.T, text, noise string, crlf bool) {
		quoted, _ := json.Marshal(text)
		require.NoError(t, json.Unmarshal(quoted, &text))
		data := fmt.Sprintf(`{"id":7,"v":1,"type":"session_update","data":{"sessionId":"S","update":{"content":{"text":%s,"type":"text"},`+
			`"sessionUpdate":"agent_message_chunk"}},"promptId":"P"}`, quoted)
		wire := ": heartbeat\n\nid: 7\nevent: session_update\ndata: " + data + "\n\nid: 8\ndata: cut short\n"
		if crlf {
			wire = strings.ReplaceAll(wire, "\n", "\r\n")
		}
		reader, last := newFrames(iotest.HalfReader(strings.NewReader(noise+"\n\n"+wire))), event{}
		e, err := reader.next()
		for ; err == nil; e, err = reader.next() {
			last = event{e.id, e.kind, []byte(string(e.data))}
		}
		require.ErrorIs(t, err, io.EOF)
		require.Equal(t, event{7, sessionUpdate, []byte(data)}, last)

		got, plain := newLayout("S", "P").text(last.data)
		assert.True(t, plain || strings.Contains(text, `"`), "only a quote needs a full parse")
		if plain {
			assert.Equal(t, text, string(got))
		}
		_, plain = newLayout("S", "another").text(last.data)
		assert.False(t, plain)
	})
}

func TestAnEndlessEventIsRefused(t *testing.T) {
	for _, piece := range []string{"x", "data: " + strings.Repeat("x", 1000) + "\n"} {
		reader := newFrames(strings.NewReader(strings.Repeat(piece, 2*maxMessage/len(piece))))
		_, err := reader.next()
		assert.ErrorIs(t, err, bufio.ErrTooLong)
	}
}
