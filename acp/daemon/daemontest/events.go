package daemontest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// events is a session's ring.
type events struct {
	epoch   string
	size    int
	ring    []string
	last    int // the id of the ring's last frame
	drops   int
	over    bool
	changed chan struct{}
}

func (e *events) notify() {
	close(e.changed)
	e.changed = make(chan struct{})
}

// since returns the frames after an id, and whether some are lost.
func (e *events) since(id int) (frames []string, lost bool) {
	skip := len(e.ring) - (e.last - id)
	return slices.Clone(e.ring[max(skip, 0):]), skip < 0
}

func (s *session) publish(kind string, data object) {
	encoded, _ := json.Marshal(data) // it holds only what was decoded
	s.publishRaw(kind, string(encoded))
}

// publishRaw lays an event out as the real daemon does.
func (s *session) publishRaw(kind, data string) {
	if len(s.prompts) > 0 {
		data += `,"promptId":"` + s.prompts[0].id + `"`
	}
	s.last++
	s.ring = append(s.ring[max(0, len(s.ring)-s.size+1):], fmt.Sprintf(
		"id: %d\nevent: %s\ndata: {\"id\":%[1]d,\"v\":1,\"type\":%[2]q,\"data\":%s,\"_meta\":{\"serverTimestamp\":%d}}\n\n", s.last, kind, data, time.Now().UnixMilli()))
	s.notify()
}

func (s *session) update(update gjson.Result) {
	raw := strings.Clone(update.Raw)
	if update.Get("sessionUpdate").Str == "agent_message_chunk" && !update.Get("_meta").Exists() {
		raw = `{"content":{"text":` + update.Get("content.text").Raw + `,"type":"text"},"sessionUpdate":"agent_message_chunk"}`
		s.addText(update.Get("content.text").Str)
	} else {
		s.entries = append(s.entries, entry{update: raw})
	}
	s.publishRaw("session_update", `{"sessionId":"`+s.id+`","update":`+raw+`}`)
}

func notice(kind, data string) string {
	return fmt.Sprintf("event: %s\ndata: {\"v\":1,\"type\":%[1]q,\"data\":%s}\n\n", kind, data)
}

func resync(reason string) string { return notice("state_resync_required", `{"reason":"`+reason+`"}`) }

func (s *session) replay(header http.Header, budget int) (opening []string) {
	from, err := strconv.Atoi(header.Get("Last-Event-ID"))
	if err != nil {
		return nil
	}
	if epoch := header.Get("X-Qwen-Event-Epoch"); epoch != "" && epoch != s.epoch || from > s.last {
		opening, from = []string{resync("epoch_reset")}, 0
	}
	frames, lost := s.since(from)
	if lost && opening == nil {
		opening = []string{resync("ring_evicted")}
	}
	if len(frames) > budget {
		frames = append(frames[:budget], resync("replay_budget_exceeded"))
	}
	return slices.Concat(opening, frames, []string{notice("replay_complete", "{}")})
}

func (d *Daemon) stream(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	s := d.sessions[r.PathValue("id")]
	if s == nil {
		d.mu.Unlock()
		noSession().write(w)
		return
	}
	frames, sent, drops, changed := s.replay(r.Header, d.cfg.ReplayBudget), s.last, s.drops, s.changed
	d.mu.Unlock()
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Qwen-Event-Epoch", s.epoch)
	heartbeat := time.NewTicker(15 * time.Second)
	defer heartbeat.Stop()
	for over := false; ; {
		for _, frame := range frames {
			_, _ = io.WriteString(w, frame) // the flush fails too
		}
		if http.NewResponseController(w).Flush() != nil || over {
			return
		}
		select {
		case <-r.Context().Done():
			return
		case <-heartbeat.C:
			frames = []string{": heartbeat\n\n"}
			continue
		case <-changed:
		}
		d.mu.Lock()
		var lost bool
		frames, lost = s.since(sent)
		if over = s.over; lost || s.drops != drops {
			frames, over = nil, true
		}
		sent, changed = s.last, s.changed
		d.mu.Unlock()
	}
}

// record is what outlives a session: its transcript, in which chunks of text are joined.
type record struct {
	source  string
	entries []entry
	turns   map[string]object
}

type entry struct {
	update string
	text   []byte // if there is no update
}

func (r *record) addText(text string) {
	if len(r.entries) == 0 || r.entries[len(r.entries)-1].update != "" {
		r.entries = append(r.entries, entry{})
	}
	last := &r.entries[len(r.entries)-1]
	last.text = append(last.text, text...)
}

// page serves the transcript backwards only.
func (s *session) page(r *http.Request, _ gjson.Result) reply {
	query, end := r.URL.Query(), len(s.entries)
	limit, err := strconv.Atoi(query.Get("limit"))
	if err == nil && query.Has("cursor") {
		end, err = strconv.Atoi(query.Get("cursor"))
	}
	if err != nil || limit < 1 || limit > 500 || end < 0 || end > len(s.entries) || query.Has("cursor") == (query.Get("direction") == "backward") {
		return refuse(http.StatusBadRequest, "invalid_transcript_cursor", "Invalid transcript cursor and anchor combination")
	}
	start, page := max(0, end-limit), []object{}
	for _, e := range s.entries[start:end] {
		var data any = json.RawMessage(e.update)
		if e.update == "" {
			data = object{"sessionUpdate": "agent_message_chunk", "content": object{"type": "text", "text": string(e.text)}}
		}
		page = append(page, object{"v": 1, "type": "session_update", "data": data})
	}
	return ok(object{"events": page, "hasMore": start > 0, "nextCursor": strconv.Itoa(start)})
}
