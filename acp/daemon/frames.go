package daemon

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"

	"github.com/tidwall/gjson"
)

const (
	readBuffer    = 32 << 10
	sessionUpdate = "session_update"
)

// event is one frame of a stream. Its data is valid until the next is read.
type event struct {
	id   int64 // zero if it has none
	kind string
	data []byte
}

// frames reads server-sent events. A general reader allocates several times for
// each, and a turn has one for every few characters.
type frames struct {
	lines *bufio.Reader
	data  []byte
}

func newFrames(source io.Reader) frames {
	return frames{lines: bufio.NewReaderSize(source, readBuffer)}
}

// next returns only whole events. One that the stream's end cuts short is dropped.
func (f *frames) next() (e event, err error) {
	if f.data = f.data[:0]; cap(f.data) > readBuffer {
		f.data = nil
	}
	for {
		line, err := f.line()
		if err != nil {
			return event{}, err
		}
		name, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch {
		case len(line) == 0 && len(f.data) > 0:
			e.data = f.data[:len(f.data)-1]
			return e, nil
		case len(line) == 0:
			e = event{}
		case string(name) == "data":
			f.data = append(append(f.data, value...), '\n')
		case string(name) == "id":
			e.id, _ = strconv.ParseInt(string(value), 10, 64)
		case string(name) != "event":
		case string(value) == sessionUpdate:
			e.kind = sessionUpdate
		default:
			e.kind = string(value)
		}
	}
}

func (f *frames) line() ([]byte, error) {
	var long []byte
	for {
		part, err := f.lines.ReadSlice('\n')
		switch {
		case len(f.data)+len(long)+len(part) > maxMessage:
			return nil, bufio.ErrTooLong
		case errors.Is(err, bufio.ErrBufferFull):
			long = append(long, part...)
			continue
		case err != nil:
			return nil, err
		case long != nil:
			part = append(long, part...)
		}
		return bytes.TrimSuffix(part[:len(part)-1], []byte("\r")), nil
	}
}

// layout is how the daemon writes a plain chunk of text, as nearly every event
// is. Any other layout is parsed in full.
type layout struct{ before, after []byte }

func newLayout(session, prompt string) layout {
	return layout{
		before: []byte(`"v":1,"type":"session_update","data":{"sessionId":"` + session + `","update":{"content":{"text":"`),
		after:  []byte(`","type":"text"},"sessionUpdate":"agent_message_chunk"}},"promptId":"` + prompt + `"`),
	}
}

func (l layout) text(data []byte) (text []byte, ok bool) {
	id, rest, _ := bytes.Cut(data, []byte(","))
	if rest, ok = bytes.CutPrefix(rest, l.before); !ok || !bytes.HasPrefix(id, []byte(`{"id":`)) {
		return nil, false
	}
	end := bytes.IndexByte(rest, '"')
	if end < 0 || !bytes.HasPrefix(rest[end:], l.after) {
		return nil, false
	}
	if bytes.IndexByte(rest[:end], '\\') < 0 {
		return rest[:end], true
	}
	start := len(data) - len(rest)
	quoted := data[start-1 : start+end+1]
	return []byte(gjson.ParseBytes(quoted).Str), gjson.ValidBytes(quoted)
}
