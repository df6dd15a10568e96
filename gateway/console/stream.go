package console

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"qtag/channelbase"
)

// heartbeat keeps proxies from closing a quiet stream.
const heartbeat = 15 * time.Second

func (s *server) stream(w http.ResponseWriter, r *http.Request) {
	wanted, ok := readFilter(r.URL.RawQuery)
	if !ok {
		refuse(w, http.StatusBadRequest, "the parameters are channel and room, a chat id, each at most once and not empty")
		return
	}
	events, stop := s.Events.listen(wanted)
	defer stop()
	ticker := s.Clock.NewTicker(heartbeat)
	defer ticker.Stop()

	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // for nginx
	connection := http.NewResponseController(w)
	for message := ": open\n\n"; s.admits(r); {
		// This ends a reader that has stalled. It is in real time, and a host's wrapped writer may not take it.
		_ = connection.SetWriteDeadline(time.Now().Add(2 * heartbeat))
		if _, err := io.WriteString(w, message); err != nil || connection.Flush() != nil {
			return
		}
		select {
		case <-r.Context().Done():
			return
		case <-ticker.Chan():
			message = ":\n\n"
		case event, open := <-events:
			data, err := json.Marshal(event)
			if !open || err != nil {
				return
			}
			message = "data: " + string(data) + "\n\n"
		}
	}
}

// readFilter is strict, since a misspelt filter must not match every room.
func readFilter(rawQuery string) (wanted channelbase.Room, ok bool) {
	query, err := url.ParseQuery(rawQuery)
	for name, values := range query {
		switch value := strings.TrimSpace(values[0]); {
		case len(values) > 1 || value == "":
			return wanted, false
		case name == "channel":
			wanted.Channel = value
		case name == "room":
			wanted.ID = channelbase.ChatID(value)
		default:
			return wanted, false
		}
	}
	return wanted, err == nil
}
