package acp

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"qtag/acp/internal/jsonrpc"
	"qtag/acp/internal/relay"
)

// inbound sorts what a process sends into its sessions' turns, and never waits
// for one. What comes outside a turn, replayed history included, is dropped.
type inbound struct {
	agent *agent
	owed  []*relay.Turn // turns with text that nobody has been woken for
	junk  int
}

// How the protocol's own SDKs lay out an update. Any other layout is parsed in full.
const (
	updateStart  = `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"`
	updateKind   = `","update":{"sessionUpdate":"`
	textStart    = `agent_message_chunk","content":{"type":"text","text":"`
	textEnd      = "\"}}}}\n"
	thoughtStart = `agent_thought_chunk"`
	commandStart = `available_commands_update"`
)

func cutPrefix(line []byte, prefix string) ([]byte, bool) {
	if len(line) < len(prefix) || string(line[:len(prefix)]) != prefix {
		return nil, false
	}
	return line[len(prefix):], true
}

// cutUpdate splits an update in the usual layout just before its kind.
func cutUpdate(line []byte) (session, rest []byte) {
	rest, _ = cutPrefix(line, updateStart)
	end := bytes.IndexByte(rest, '"')
	if end < 0 || bytes.IndexByte(rest[:end], '\\') >= 0 {
		return nil, nil
	}
	session = rest[:end]
	rest, _ = cutPrefix(rest[end:], updateKind)
	return session, rest
}

func ignored(kind []byte) bool {
	_, thought := cutPrefix(kind, thoughtStart)
	_, commands := cutPrefix(kind, commandStart)
	return thought || commands
}

// Ignores spares the half megabyte of commands that Qwen Code sends for each session.
func (in *inbound) Ignores(start []byte) bool {
	_, kind := cutUpdate(start)
	return ignored(kind)
}

// Take handles a plain chunk of text, as nearly every line is, without parsing it.
func (in *inbound) Take(line []byte) bool {
	session, kind := cutUpdate(line)
	rest, ok := cutPrefix(kind, textStart)
	if !ok {
		return ignored(kind)
	}
	text, ok := bytes.CutSuffix(rest, []byte(textEnd))
	if !ok || bytes.IndexByte(text, '"') >= 0 { // a quote may be the start of more fields
		return false
	}
	if bytes.IndexByte(text, '\\') >= 0 {
		quoted := kind[len(textStart)-1 : len(textStart)+len(text)+1]
		if !gjson.ValidBytes(quoted) {
			return false
		}
		text = []byte(gjson.ParseBytes(quoted).Str)
	}
	in.agent.mu.Lock()
	turn := in.agent.sessions[string(session)].current()
	in.agent.mu.Unlock()
	if turn != nil && len(text) > 0 && turn.Text(text) {
		in.owed = append(in.owed, turn)
	}
	return true
}

// Idle wakes each turn once for all the text of a read.
func (in *inbound) Idle() {
	for _, turn := range in.owed {
		turn.Wake()
	}
	clear(in.owed)
	in.owed = in.owed[:0]
}

func (in *inbound) turn(session string) *relay.Turn {
	in.agent.mu.Lock()
	defer in.agent.mu.Unlock()
	return in.agent.sessions[session].current()
}

func (in *inbound) Handle(method string, id jsonrpc.ID, params gjson.Result) {
	conn, session := in.agent.conn, params.Get("sessionId").Str
	switch {
	case method == "session/update":
		in.update(session, params.Get("update"))
	case id == "":
	case method == "session/request_permission":
		if turn := in.turn(session); turn != nil {
			turn.Request(params, func(reply relay.Reply) { conn.Reply(id, reply) })
			return
		}
		in.agent.bridge.cfg.Logger.Warn("refused a tool that the agent asked for outside a turn", "session", strings.Clone(session))
		conn.Reply(id, relay.Cancelled())
	case method == qwenStartTurn: // nobody would see such a turn, or be billed for it
		conn.Reply(id, object{"accepted": false})
	default:
		conn.Reply(id, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "Method not found"})
	}
}

func (in *inbound) update(id string, update gjson.Result) {
	kind := update.Get("sessionUpdate").Str
	in.agent.mu.Lock()
	s := in.agent.sessions[id]
	turn := s.current()
	if s != nil && (kind == "current_mode_update" || kind == "config_option_update") {
		s.observe(update)
	}
	in.agent.mu.Unlock()
	if turn != nil && turn.Update(update) {
		in.owed = append(in.owed, turn)
	}
}

var sessionField = regexp.MustCompile(`"sessionId"\s*:\s*"([^"]*)"`)

func (in *inbound) Junk(line []byte, cause error) {
	b := in.agent.bridge
	tooLong := errors.Is(cause, jsonrpc.ErrTooLong)
	if match := sessionField.FindSubmatch(line[:min(len(line), 4<<10)]); tooLong && match != nil {
		if turn := in.turn(string(match[1])); turn != nil {
			turn.Abort(fmt.Errorf("reading from the agent: %w", cause))
		}
	}
	// A flood is thinned out: the first hundred, then every thousandth.
	if in.junk++; tooLong || in.junk <= 100 || in.junk%1000 == 0 {
		start := fmt.Sprintf("%.200s", b.masker.Mask(string(line[:min(len(line), 4<<10)])))
		b.cfg.Logger.Warn("skipped a line from the agent", "error", cause, "start", start, "skipped", in.junk)
	}
}
