package dingtalktest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"

	"qtag/internal/fakekit"
)

const (
	topicMessages   = "/v1.0/im/bot/messages/get"
	topicClicks     = "/v1.0/card/instances/callback"
	pathSocket      = "/connect"
	ticketLife      = 90 * time.Second
	maxRedeliveries = 3
)

// ErrOffline says that the robot has no socket to deliver on.
var ErrOffline = errors.New("dingtalktest: the robot is not connected")

type ticket struct {
	expires time.Time
	topics  []string // Those of its callbacks.
}

// socket's fields after conn are under the platform's lock.
type socket struct {
	conn     *websocket.Conn
	number   int
	topics   []string
	recalled bool
	silent   bool
	// unacked maps each frame that is owed a success ack to its message's id.
	unacked map[string]string
}

type delivery struct {
	topic, frame, message, data string
	redeliveries                int
}

func (p *Platform) openConnection(call call) reply {
	clientID, secret := call.body.Get("clientId").Str, call.body.Get("clientSecret").Str
	if clientID != p.ClientID || secret != p.ClientSecret {
		return apiError(http.StatusUnauthorized, "authFailed")
	}
	subscriptions := call.body.Get("subscriptions").Array()
	issued := ticket{expires: p.clock.Now().Add(ticketLife)}
	for _, subscription := range subscriptions {
		kind, topic := subscription.Get("type").Str, subscription.Get("topic").Str
		if known := kind == "CALLBACK" || kind == "SYSTEM" || (kind == "EVENT" && topic == "*"); !known || topic == "" {
			return apiError(http.StatusBadRequest, "invalidParameter.subscriptions")
		}
		if kind == "CALLBACK" {
			issued.topics = append(issued.topics, topic)
		}
	}
	id := p.newID("ticket")
	p.tickets[id] = issued
	return success(object{"endpoint": "ws" + strings.TrimPrefix(p.APIHost, "http") + pathSocket, "ticket": id})
}

func (p *Platform) serveSocket(w http.ResponseWriter, r *http.Request) {
	s := &socket{unacked: map[string]string{}}
	// The lock is held through the handshake, so that whatever is said once the
	// client knows that it is connected finds the socket.
	p.mu.Lock()
	err := p.accept(w, r, s)
	p.mu.Unlock()
	if err != nil {
		p.journal.Add(Refusal{Path: pathSocket, Code: err.Error()})
		return
	}
	if !p.host.Go(func() { p.listen(s) }) {
		p.forget(s)
	}
}

func (p *Platform) listen(s *socket) {
	for {
		_, data, err := s.conn.Read(p.host.Open)
		if err != nil {
			break
		}
		p.locked(func() { p.onAck(s, data) })
	}
	p.forget(s)
	p.journal.Add(Disconnected{Socket: s.number})
}

func (p *Platform) accept(w http.ResponseWriter, r *http.Request, s *socket) (err error) {
	id := r.URL.Query().Get("ticket")
	held := p.tickets[id]
	delete(p.tickets, id)
	if !p.clock.Now().Before(held.expires) || p.host.Open.Err() != nil {
		http.Error(w, "bad ticket", http.StatusUnauthorized)
		return errors.New("invalid.ticket")
	}
	s.conn, err = websocket.Accept(w, r, &websocket.AcceptOptions{OnPingReceived: p.answersPings(s)})
	if err != nil {
		return err
	}
	p.connections++
	s.number, s.topics = p.connections, held.topics
	p.sockets = append(p.sockets, s)
	p.journal.Add(Connected{Socket: s.number})
	return nil
}

func (p *Platform) forget(s *socket) {
	p.locked(func() { p.sockets = slices.DeleteFunc(p.sockets, func(other *socket) bool { return other == s }) })
	_ = s.conn.CloseNow()
}

func (p *Platform) onAck(s *socket, data []byte) {
	ack := fakekit.Parse(data)
	frame, code := ack.Get("headers.messageId").Str, int(ack.Get("code").Num)
	message, owed := s.unacked[frame]
	switch {
	case s.silent:
	case code == 0 || ack.Get("headers.contentType").Str != "application/json" || !json.Valid([]byte(ack.Get("data").Str)):
		p.journal.Add(Refusal{Path: pathSocket, Code: "ack.malformed"})
	case !owed:
		p.journal.Add(Refusal{Path: pathSocket, Code: "ack.unknownFrame"})
	default:
		if code == http.StatusOK {
			delete(s.unacked, frame)
		}
		p.journal.Add(Ack{Frame: frame, Message: message, Code: code, Data: ack.Get("data").Str, Socket: s.number})
	}
}

// pick chooses where a frame goes, and notes that it is owed an ack.
func (p *Platform) pick(topic, frame, message string) (*socket, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	usable := slices.DeleteFunc(slices.Clone(p.sockets), func(s *socket) bool { return s.recalled || !slices.Contains(s.topics, topic) })
	if len(usable) == 0 {
		return nil, ErrOffline
	}
	s := usable[p.random.IntN(len(usable))]
	s.unacked[frame] = message
	return s, nil
}

func (p *Platform) write(s *socket, frame []byte) error {
	var silent bool
	if p.locked(func() { silent = s.silent }); silent {
		return nil
	}
	if err := s.conn.Write(p.host.Open, websocket.MessageText, frame); err != nil {
		return fmt.Errorf("%w: %w", ErrOffline, err)
	}
	return nil
}

func (p *Platform) deliver(d delivery) error {
	for {
		s, err := p.pick(d.topic, d.frame, d.message)
		if err != nil {
			return err
		}
		if p.write(s, p.frame("CALLBACK", d.topic, d.frame, d.data)) != nil {
			p.forget(s) // It has closed since, and another may be open.
			continue
		}
		if d.topic == topicMessages && p.config.RedeliverAfter > 0 && d.redeliveries < maxRedeliveries {
			p.locked(func() { p.host.After(p.config.RedeliverAfter, func() { p.redeliver(s, d) }) })
		}
		return nil
	}
}

func (p *Platform) redeliver(s *socket, d delivery) {
	var owed bool
	p.locked(func() {
		_, owed = s.unacked[d.frame]
		d.frame = p.newID("frame")
	})
	if d.redeliveries++; owed {
		_ = p.deliver(d) // Lost if the robot is away.
	}
}

func (p *Platform) frame(kind, topic, id, data string) []byte {
	headers := object{"topic": topic, "contentType": "application/json", "time": strconv.FormatInt(p.clock.Now().UnixMilli(), 10)}
	if id != "" {
		headers["messageId"] = id
	}
	frame, _ := json.Marshal(struct {
		Version string `json:"specVersion"`
		Type    string `json:"type"`
		Headers object `json:"headers"`
		Data    string `json:"data"`
	}{"1.0", kind, headers, data})
	return frame
}

// Push sends a frame of any type and topic, such as a SYSTEM ping, and returns its id.
func (p *Platform) Push(kind, topic, data string) (frame string, err error) {
	p.locked(func() { frame = p.newID("frame") })
	s, err := p.pick(topicMessages, frame, "")
	if err != nil {
		return "", err
	}
	return frame, p.write(s, p.frame(kind, topic, frame, data))
}

// PushRaw sends bytes in place of a frame.
func (p *Platform) PushRaw(junk []byte) error {
	s, err := p.pick(topicMessages, "", "")
	if err != nil {
		return err
	}
	return p.write(s, junk)
}
