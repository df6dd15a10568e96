package channeltest_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
)

const parrotToken = "parrot-token-0123456789"

// aviary is a fake of the platform that parrot speaks to.
type aviary struct {
	server *http.Server
	posted chan string // Has the latest posts, for an example to wait on.

	mu      sync.Mutex
	updates []update
	acked   int
	shown   map[channelbase.ChatID][]channeltest.Shown
	failure channeltest.Failure
	// Closing news wakes the polls, and closing cut drops them.
	news, cut chan struct{}
}

func startAviary() (parrot, *aviary) {
	a := &aviary{
		shown: map[channelbase.ChatID][]channeltest.Shown{}, posted: make(chan string, 1),
		news: make(chan struct{}), cut: make(chan struct{}),
	}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /poll", a.poll)
	routes.HandleFunc("POST /send", a.send)
	a.server = &http.Server{Handler: routes}
	listener, client := channeltest.Network()
	go func() { _ = a.server.Serve(listener) }()
	return parrot{client: client, host: "https://parrot.invalid", token: parrotToken}, a
}

func (a *aviary) Close() { _ = a.server.Close() }

func (a *aviary) locked(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	do()
}

func (a *aviary) poll(w http.ResponseWriter, r *http.Request) {
	var request struct{ After int }
	_ = json.NewDecoder(r.Body).Decode(&request)
	for {
		a.mu.Lock()
		a.acked = request.After
		updates, news, cut := a.updates[a.acked:], a.news, a.cut
		a.mu.Unlock()
		if len(updates) > 0 {
			_ = json.NewEncoder(w).Encode(updates)
			return
		}
		select {
		case <-news:
		case <-cut:
			panic(http.ErrAbortHandler)
		case <-r.Context().Done():
			return
		}
	}
}

func (a *aviary) send(w http.ResponseWriter, r *http.Request) {
	request := struct {
		Chat     channelbase.ChatID
		Text     string
		Mentions bool
	}{Mentions: true}
	err := json.NewDecoder(r.Body).Decode(&request)
	a.mu.Lock()
	defer a.mu.Unlock()
	failure := a.failure
	switch a.failure = ""; {
	case failure == channeltest.Throttled:
		http.Error(w, parrotToken, http.StatusTooManyRequests)
	case failure == channeltest.Unavailable:
		http.Error(w, parrotToken, http.StatusServiceUnavailable)
	case failure == channeltest.Refused || err != nil || len(request.Text) > 4000:
		http.Error(w, parrotToken, http.StatusBadRequest)
	default:
		a.shown[request.Chat] = append(a.shown[request.Chat], channeltest.Shown{
			Text: request.Text, Mentions: request.Mentions && strings.Contains(request.Text, "@everyone"),
		})
		select {
		case a.posted <- request.Text:
		default:
		}
		if failure == channeltest.ReplyLost {
			panic(http.ErrAbortHandler)
		}
		_ = json.NewEncoder(w).Encode("post")
	}
}

func (a *aviary) Join(chat channelbase.Chat) channelbase.Chat { return chat }

func (a *aviary) Say(m channelbase.Inbound) error {
	a.locked(func() {
		a.updates = append(a.updates, update{len(a.updates) + 1, string(m.ID), string(m.Chat.ID), string(m.Sender.ID), m.Text, !m.Chat.IsGroup()})
		close(a.news)
		a.news = make(chan struct{})
	})
	return nil
}

func (a *aviary) Acked(id channelbase.MessageID) (acked bool) {
	a.locked(func() {
		acked = slices.ContainsFunc(a.updates[:a.acked], func(u update) bool { return u.ID == string(id) })
	})
	return acked
}

func (a *aviary) Shown(chat channelbase.ChatID) (shown []channeltest.Shown) {
	a.locked(func() { shown = a.shown[chat] })
	return shown
}

func (a *aviary) Disconnect() {
	a.locked(func() {
		close(a.cut)
		a.cut = make(chan struct{})
	})
}

func (a *aviary) Fail(failure channeltest.Failure) { a.locked(func() { a.failure = failure }) }
