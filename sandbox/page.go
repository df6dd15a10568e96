package sandbox

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"qtag/dingtalk/dingtalktest"
)

//go:embed page
var assets embed.FS

const (
	// maxUpload is low because the fake platform keeps files in memory.
	maxUpload  = 10 << 20
	maxRequest = 2 * maxUpload

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

// page is the chat page's server. Whoever can use it can approve the agent's
// commands, so it answers only its own pages, under a secret path.
type page struct {
	room   *room
	token  string
	hosts  []string
	url    string
	routes *http.ServeMux
	close  func()
}

func servePage(ctx context.Context, room *room) (*page, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := listener.Addr().String()
	_, port, _ := strings.Cut(address, ":")
	p := &page{room: room, token: rand.Text(), hosts: []string{address, "localhost:" + port}, routes: http.NewServeMux()}
	p.url = "http://" + address + "/" + p.token + "/"
	p.routes.HandleFunc("GET /{token}/", p.asset)
	p.routes.HandleFunc("GET /{token}/{asset}", p.asset)
	p.routes.HandleFunc("GET /{token}/events", p.events)
	p.routes.HandleFunc("GET /{token}/files/{id}", p.download)
	p.routes.HandleFunc("POST /{token}/say", act(p.say))
	p.routes.HandleFunc("POST /{token}/click", act(p.click))

	server := &http.Server{Handler: p, ReadHeaderTimeout: 10 * time.Second}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	p.close = func() {
		_ = server.Close()
		serving.Wait()
	}
	return p, nil
}

func (p *page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")
	token, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch origin := r.Header.Get("Origin"); {
	case !slices.Contains(p.hosts, r.Host):
		http.Error(w, "The sandbox answers only at "+p.hosts[0]+".", http.StatusForbidden)
	case origin != "" && origin != "http://"+r.Host:
		http.Error(w, "The sandbox answers only its own page.", http.StatusForbidden)
	case subtle.ConstantTimeCompare([]byte(token), []byte(p.token)) != 1:
		http.Error(w, "Open the whole address that the sandbox printed when it started.", http.StatusForbidden)
	default:
		p.routes.ServeHTTP(w, r)
	}
}

func (p *page) asset(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, assets, path.Join("page", r.PathValue("asset")))
}

// events sends every item from the first, so a page that reconnects misses nothing.
func (p *page) events(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	stream := http.NewResponseController(w)
	fmt.Fprintf(w, "event: practice\ndata: %t\n\n", p.room.practice)
	if stream.Flush() != nil {
		return
	}
	for item := range p.room.items.Follow(r.Context()) {
		data, err := json.Marshal(item)
		if err != nil {
			return
		}
		if fmt.Fprintf(w, "data: %s\n\n", data); stream.Flush() != nil {
			return
		}
	}
}

func (p *page) download(w http.ResponseWriter, r *http.Request) {
	file := p.room.file(r.PathValue("id"))
	if file == nil {
		http.NotFound(w, r)
		return
	}
	if !isPicture(file.Content) {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}))
	}
	_, _ = w.Write(file.Content)
}

// isPicture goes by content, and so takes no format that can hold a script.
func isPicture(content []byte) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, http.DetectContentType(content))
}

// action is what a member does on the page.
type action struct {
	Name string `json:"name"`
	Text string `json:"text"`
	File *struct {
		Name    string `json:"name"`
		Content []byte `json:"content"`
	} `json:"file"`
	Card   string `json:"card"`
	Button int    `json:"button"`
}

func act(do func(context.Context, action) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var a action
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest)).Decode(&a)
		if a.Name = trim(a.Name); err == nil && !validName(a.Name) {
			err = fmt.Errorf("a member's name has 1 to %d characters", maxNameLength)
		}
		if err == nil {
			err = do(r.Context(), a)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	}
}

func (p *page) say(ctx context.Context, a action) error {
	var file *dingtalktest.File
	switch {
	case len(a.Text) > maxLine:
		return fmt.Errorf("the message was not sent: %w", errLineTooLong)
	case a.File == nil:
	case len(a.File.Content) > maxUpload:
		return fmt.Errorf("the sandbox takes files of at most %d MiB", maxUpload>>20)
	default:
		file = &dingtalktest.File{Name: a.File.Name, Content: a.File.Content, Image: isPicture(a.File.Content)}
	}
	return p.room.say(ctx, a.Name, a.Text, file)
}

func (p *page) click(_ context.Context, a action) error {
	if p.room.click(a.Name, a.Card, a.Button) != nil {
		return errors.New("that button is no longer there")
	}
	return nil
}
