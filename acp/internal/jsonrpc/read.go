package jsonrpc

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// MaxLine is the length of the longest line that is read.
const MaxLine = 32 << 20

const (
	bufferSize = 64 << 10
	edgeSize   = 1 << 10 // how much of each end of an oversized line is looked at
)

// Why a line was skipped.
var (
	ErrTooLong = errors.New("a line is longer than the limit of 32 MiB")
	ErrNotRPC  = errors.New("a line is not a JSON-RPC message")
)

type reader struct {
	conn      *Conn
	source    io.Reader
	lines     *bufio.Reader
	handler   Handler
	shortcuts Shortcuts // may be nil
}

// Read hands the messages in source to handler until source ends.
func (c *Conn) Read(source io.Reader, handler Handler) {
	r := &reader{conn: c, source: source, handler: handler}
	r.shortcuts, _ = handler.(Shortcuts)
	r.lines = bufio.NewReaderSize(r, bufferSize)
	for {
		line, err := r.lines.ReadSlice('\n')
		if err != nil && errors.Is(err, bufio.ErrBufferFull) {
			line, err = r.finishLong(line)
		}
		if r.shortcuts == nil || !r.shortcuts.Take(line) {
			r.dispatch(line)
		}
		if err != nil {
			return
		}
	}
}

// Read is called only when no whole line is left in the buffer.
func (r *reader) Read(p []byte) (int, error) {
	if r.shortcuts != nil {
		r.shortcuts.Idle()
	}
	return r.source.Read(p)
}

// finishLong reads the rest of a line that overflows the buffer. It returns
// nothing for a line that it skips.
func (r *reader) finishLong(part []byte) ([]byte, error) {
	err := bufio.ErrBufferFull
	if r.shortcuts != nil && r.shortcuts.Ignores(part) {
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = r.lines.ReadSlice('\n')
		}
		return nil, err
	}
	parts, size := [][]byte{bytes.Clone(part)}, len(part)
	for errors.Is(err, bufio.ErrBufferFull) {
		part, err = r.lines.ReadSlice('\n')
		if size > MaxLine {
			parts = [][]byte{parts[0], parts[len(parts)-1]}
		}
		parts, size = append(parts, bytes.Clone(part)), size+len(part)
	}
	if size-(len(part)-len(bytes.TrimRight(part, "\r\n"))) <= MaxLine {
		return bytes.Join(parts, nil), err
	}
	end := bytes.Join(parts[len(parts)-2:], nil)
	r.refuse(parts[0][:edgeSize], end[len(end)-edgeSize:])
	return nil, err
}

// refuse keeps either side from waiting for ever on a line that was too long.
func (r *reader) refuse(start, end []byte) {
	if id := gjson.GetBytes(start, "id"); id.Exists() {
		if gjson.GetBytes(start, "method").Exists() {
			r.conn.Reply(ID(id.Raw), &Error{Code: CodeInvalidParams, Message: ErrTooLong.Error()})
		} else if done := r.conn.take(id.Int()); done != nil {
			done(gjson.Result{}, ErrTooLong)
		}
	}
	r.handler.Junk(bytes.Join([][]byte{start, end}, []byte("…")), ErrTooLong)
}

func (r *reader) dispatch(line []byte) {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	if len(line) == 0 {
		return
	}
	// Unlike gjson's check, this one bounds the depth of nesting.
	if line[0] != '{' || !json.Valid(line) {
		r.handler.Junk(line, ErrNotRPC)
		return
	}
	var id, method, params, result, failure gjson.Result
	// The line is borrowed, not copied: see Handler.
	gjson.Parse(unsafe.String(&line[0], len(line))).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "id":
			id = value
		case "method":
			method = value
		case "params":
			params = value
		case "result":
			result = value
		case "error":
			failure = value
		}
		return true
	})
	if method.Str != "" {
		r.handler.Handle(method.Str, ID(strings.Clone(id.Raw)), params)
		return
	}
	var done func(gjson.Result, error)
	if result.Exists() || failure.Exists() {
		done = r.conn.take(id.Int())
	}
	switch {
	case done == nil:
		r.handler.Junk(line, ErrNotRPC)
	case failure.Type != gjson.Null:
		done(gjson.Result{}, &Error{
			Code:    failure.Get("code").Int(),
			Message: strings.Clone(failure.Get("message").Str),
			Data:    json.RawMessage(failure.Get("data").Raw),
		})
	default:
		done(result, nil)
	}
}
