package webclient

import (
	"bytes"
	"context"
	"io"

	"github.com/coder/websocket"
)

// MaxFrame is the most of one WebSocket message that is kept in memory.
const MaxFrame = 4 << 20

// Socket is a WebSocket that survives an oversized message.
type Socket struct {
	*websocket.Conn
	buffer bytes.Buffer
}

// Dial opens a WebSocket. If the server refused the handshake, the response has
// its status and headers. The error is always an [*Error].
func (c *Client) Dial(ctx context.Context, address string) (*Socket, Response, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	conn, reply, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: c.http}) //nolint:bodyclose // Dial owns the body.
	var response Response
	if reply != nil {
		response = Response{Status: reply.StatusCode, Header: reply.Header}
	}
	if err != nil {
		return nil, response, newError(err, address, true)
	}
	conn.SetReadLimit(-1) // The library's limit closes the socket; Next has its own.
	return &Socket{Conn: conn}, response, nil
}

// Next waits for a message, and returns it with its size. Past [MaxFrame] it
// returns the start and discards the rest. The bytes are valid until the next
// call. Pongs are seen only while Next is running, and the end of ctx closes
// the socket.
func (s *Socket) Next(ctx context.Context) (message []byte, size int64, err error) {
	const keepBuffer = 64 << 10
	if s.buffer.Reset(); s.buffer.Cap() > keepBuffer {
		s.buffer = bytes.Buffer{}
	}
	_, reader, err := s.Reader(ctx)
	if err != nil {
		return nil, 0, err
	}
	size, err = s.buffer.ReadFrom(io.LimitReader(reader, MaxFrame+1))
	if err == nil && size > MaxFrame {
		var rest int64
		rest, err = io.Copy(io.Discard, reader)
		size += rest
		s.buffer.Truncate(MaxFrame)
	}
	return s.buffer.Bytes(), size, err
}
