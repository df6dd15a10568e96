// Package jsonrpc speaks JSON-RPC 2.0, one message a line, as ACP does over
// stdio. One goroutine reads and one writes, so that a peer that is busy
// writing never deadlocks with a caller that is too. A bad line costs that line
// alone.
package jsonrpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// ErrClosed says that the peer is gone.
var ErrClosed = errors.New("the connection is closed")

// Handler receives what the peer sends, on the reading goroutine. It must not
// block, nor keep anything it is given without copying it, apart from an ID.
type Handler interface {
	// Handle gets a request, or a notification if id is empty.
	Handle(method string, id ID, params gjson.Result)
	// Junk gets a line that was skipped. Of one that was too long it gets the
	// start and the end.
	Junk(line []byte, cause error)
}

// Shortcuts is a [Handler] that knows the commonest lines by sight.
type Shortcuts interface {
	// Take reports whether it has dealt with a line, which then goes unparsed.
	Take(line []byte) bool
	// Ignores reports whether a long line that starts so can be thrown away.
	Ignores(start []byte) bool
	// Idle is called when all that has arrived has been handled.
	Idle()
}

// ID is the JSON text of a request's id.
type ID string

// Conn is one end of a connection.
type Conn struct {
	out    chan []byte
	closed chan struct{}
	// Drop makes all later sends fail, while replies can still be read.
	Drop func()

	mu      sync.Mutex
	lastID  int64
	pending map[int64]func(gjson.Result, error) // nil once closed
}

// NewConn returns a connection that works once Read and Write are running.
func NewConn() *Conn {
	c := &Conn{out: make(chan []byte, 1024), closed: make(chan struct{}), pending: map[int64]func(gjson.Result, error){}}
	c.Drop = sync.OnceFunc(func() { close(c.closed) })
	return c
}

// Write sends messages until the connection closes or w fails.
func (c *Conn) Write(w io.Writer) error {
	for {
		select {
		case line := <-c.out:
			if _, err := w.Write(line); err != nil {
				return err
			}
		case <-c.closed:
			return nil
		}
	}
}

// Close fails the calls that are waiting, and all later ones.
func (c *Conn) Close() {
	c.mu.Lock()
	pending := c.pending
	c.pending = nil
	c.mu.Unlock()
	c.Drop()
	for _, done := range pending {
		done(gjson.Result{}, ErrClosed)
	}
}

// Start sends a request. Unless it fails, done is called once, in order with
// the peer's other messages and under the rules of a [Handler].
func (c *Conn) Start(ctx context.Context, method string, params any, done func(gjson.Result, error)) error {
	c.mu.Lock()
	if c.pending == nil {
		c.mu.Unlock()
		return ErrClosed
	}
	c.lastID++
	id := c.lastID
	c.pending[id] = done
	c.mu.Unlock()
	err := c.send(ctx, message{ID: id, Method: method, Params: params})
	if err != nil && !errors.Is(err, ErrClosed) && c.take(id) != nil { // Close fails the others
		return err
	}
	return nil
}

// Call sends a request and waits for its result. The peer's refusal is an [*Error].
func (c *Conn) Call(ctx context.Context, method string, params any) (gjson.Result, error) {
	var result gjson.Result
	done := make(chan error, 1)
	err := c.Start(ctx, method, params, func(borrowed gjson.Result, err error) {
		result = gjson.Parse(strings.Clone(borrowed.Raw))
		done <- err
	})
	if err != nil {
		return gjson.Result{}, err
	}
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return gjson.Result{}, context.Cause(ctx)
	}
}

// Notify sends a notification.
func (c *Conn) Notify(ctx context.Context, method string, params any) error {
	return c.send(ctx, message{Method: method, Params: params})
}

// Reply answers a request with a result or an [*Error]. A peer that is gone needs no answer.
func (c *Conn) Reply(id ID, result any) {
	reply := message{ID: json.RawMessage(id), Result: result}
	if failure, ok := result.(*Error); ok {
		reply.Result, reply.Error = nil, failure
	}
	_ = c.send(context.Background(), reply)
}

// SendLine sends a line as it is.
func (c *Conn) SendLine(ctx context.Context, line []byte) error {
	select {
	case c.out <- line:
		return nil
	case <-c.closed:
		return ErrClosed
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

type message struct {
	Version string `json:"jsonrpc"`
	ID      any    `json:"id,omitempty"`
	Method  string `json:"method,omitempty"`
	Params  any    `json:"params,omitempty"`
	Result  any    `json:"result,omitempty"`
	Error   *Error `json:"error,omitempty"`
}

func (c *Conn) send(ctx context.Context, m message) error {
	m.Version = "2.0"
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(m); err != nil {
		return err
	}
	return c.SendLine(ctx, line.Bytes())
}

func (c *Conn) take(id int64) func(gjson.Result, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	done := c.pending[id]
	delete(c.pending, id)
	return done
}

// The error codes of JSON-RPC and ACP.
const (
	CodeAuthRequired   = -32000
	CodeNotFound       = -32002
	CodeMethodNotFound = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
)

// Error is the peer's refusal of a request.
type Error struct {
	Code    int64           `json:"code"`
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
}

// Error includes the data, where agents put the cause of an "Internal error".
func (e *Error) Error() string {
	detail := gjson.ParseBytes(e.Data)
	if inner := detail.Get("details"); inner.Exists() {
		detail = inner
	}
	if text := detail.String(); text != "" && text != "{}" {
		return fmt.Sprintf("%.2000s: %.2000s (code %d)", e.Message, text, e.Code)
	}
	return fmt.Sprintf("%.2000s (code %d)", e.Message, e.Code)
}

// Code returns the code of the [*Error] in err, or 0.
func Code(err error) int64 {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return 0
}
