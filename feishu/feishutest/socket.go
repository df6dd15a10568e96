package feishutest

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"qtag/internal/fakekit"
)

const (
	serviceID  = 7
	maxSockets = 50
)

type socket struct {
	conn   *websocket.Conn
	silent atomic.Bool
	// unacked is by transport id, and is under the platform's lock.
	unacked map[string]sending
}

type sending struct {
	*delivery
	at time.Time
}

func clientConfig() object {
	return object{"ReconnectCount": -1, "ReconnectInterval": 120, "ReconnectNonce": 30, "PingInterval": 120}
}

func (p *Platform) issueEndpoint(c call) reply {
	if c.body.Get("AppID").Str != p.ClientID || c.body.Get("AppSecret").Str != p.ClientSecret {
		return refuse(1000040346, "app_id or app_secret is invalid").withStatus(http.StatusOK)
	}
	ticket := p.newID("ticket")
	p.tickets[ticket] = true
	address := fmt.Sprintf("ws%s/ws/v2?device_id=1&service_id=%d&ticket=%s", strings.TrimPrefix(p.APIHost, "http"), serviceID, ticket)
	return success(object{"URL": address, "ClientConfig": clientConfig()})
}

func (p *Platform) serveSocket(w http.ResponseWriter, r *http.Request) {
	// The lock is held through the handshake, so that whatever is said once the
	// client knows that it is connected finds the socket.
	p.mu.Lock()
	answer, hang := p.withFaults(p.admit, call{Request: r})
	if answer.reason != "" {
		p.mu.Unlock()
		p.respond(w, r, answer, hang)
		return
	}
	defer p.mu.Unlock()
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	p.connections++
	s, number := &socket{conn: conn, unacked: map[string]sending{}}, p.connections
	p.sockets = append(p.sockets, s)
	p.journal.Add(Connected{number})
	if !p.host.Go(func() { p.listen(s, number) }) {
		_ = conn.CloseNow()
	}
}

func (p *Platform) admit(c call) reply {
	ticket := c.URL.Query().Get("ticket")
	defer delete(p.tickets, ticket)
	refused := reply{status: http.StatusBadRequest, header: http.Header{"Handshake-Status": {"514"}}}
	switch {
	case !p.tickets[ticket]:
		refused.reason = "the address was used before"
	case len(p.sockets) >= maxSockets:
		refused.reason = "too many connections"
		refused.header.Set("Handshake-Autherrcode", "1000040350")
	}
	return refused
}

func (p *Platform) listen(s *socket, number int) {
	for {
		kind, data, err := s.conn.Read(p.host.Open)
		if err != nil {
			break
		}
		switch f, ok := parseFrame(data); {
		case s.silent.Load():
		case !ok || kind != websocket.MessageBinary || f.Service != serviceID:
			p.journal.Add(Refusal{API: APISocket, Reason: "malformed frame"})
		case f.Method == 0 && f.Headers["type"] == "ping":
			_ = p.write(s, Frame{Service: serviceID, Headers: map[string]string{"type": "pong"}, Payload: []byte(encode(clientConfig()))}.Bytes())
		default:
			p.locked(func() { p.onAck(s, f) })
		}
	}
	p.locked(func() { p.sockets = slices.DeleteFunc(p.sockets, func(other *socket) bool { return other == s }) })
	_ = s.conn.CloseNow()
	p.journal.Add(Disconnected{number})
}

func (p *Platform) onAck(s *socket, f Frame) {
	id, ack := f.Headers["message_id"], fakekit.Parse(f.Payload)
	response, err := base64.StdEncoding.DecodeString(ack.Get("data").Str)
	owed, known := s.unacked[id]
	switch {
	case f.Method != 1 || f.Headers["biz_rt"] == "" || ack.Get("code").Num == 0 || err != nil || ack.Get("data").IsObject():
		p.journal.Add(Refusal{API: APISocket, Reason: "malformed ack"})
	case !known:
		p.journal.Add(Refusal{API: APISocket, Reason: "an ack that was not owed"})
	default:
		delete(s.unacked, id)
		p.acked(owed.delivery, owed.at, int(ack.Get("code").Num), response)
	}
}

// pick chooses where a frame goes, and notes that it is owed an ack.
func (p *Platform) pick(transportID string, d *delivery) (*socket, string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.sockets) == 0 {
		return nil, "", ErrOffline
	}
	s := p.sockets[p.random.IntN(len(p.sockets))]
	transportID = cmp.Or(transportID, p.newID("transport"))
	s.unacked[transportID] = sending{d, p.clock.Now()}
	return s, transportID, nil
}

func (p *Platform) write(s *socket, frame []byte) error {
	if s.silent.Load() {
		return nil
	}
	if err := s.conn.Write(p.host.Open, websocket.MessageBinary, frame); err != nil {
		return fmt.Errorf("%w: %w", ErrOffline, err)
	}
	return nil
}

func (p *Platform) deliverBySocket(d *delivery) error {
	s, id, err := p.pick("", d)
	pieces := slices.Collect(slices.Chunk(d.payload, cmp.Or(max(p.config.FragmentBytes, 0), len(d.payload))))
	for seq := 0; seq < len(pieces) && err == nil; seq++ {
		err = p.write(s, Fragment(id, seq, len(pieces), pieces[seq]).Bytes())
	}
	return err
}

// Fragment is the frame for piece seq, from 0, of an event in sum pieces.
func Fragment(transportID string, seq, sum int, piece []byte) Frame {
	return Frame{SeqID: 1, LogID: 2, Service: serviceID, Method: 1, Payload: piece, Headers: map[string]string{
		"type": "event", "message_id": transportID, "sum": strconv.Itoa(sum), "seq": strconv.Itoa(seq), "trace_id": "trace",
	}}
}

// PushFrame sends any frame, once. An [Ack] of it has its message_id as Event.
func (p *Platform) PushFrame(f Frame) error { return p.push(f.Headers["message_id"], f.Bytes()) }

// PushRaw sends bytes in place of a frame.
func (p *Platform) PushRaw(junk []byte) error { return p.push("", junk) }

func (p *Platform) push(transportID string, data []byte) error {
	s, _, err := p.pick(transportID, &delivery{event: transportID})
	if err != nil {
		return err
	}
	return p.write(s, data)
}
