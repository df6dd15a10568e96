// Package console is the admin server: the API of package admin behind a token,
// with a web console, an event stream and a health check.
//
//	server, err := console.New(console.Config{Token: token, API: api})
//	mux.Handle("/qtag/", http.StripPrefix("/qtag", server))
//
// Three things are open to all: /healthz, the login, and the console's own
// files, which hold no data. Every other request needs the token as a bearer, or
// the session that a browser gets by logging in with it.
//
// The pages are plain JavaScript modules under assets, served as they are. They
// use only relative addresses, so they work under any prefix.
package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/jonboulle/clockwork"

	"qtag/internal/secret"
)

// contentPolicy allows nothing from elsewhere, nothing inline, and no way to turn text into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Config describes an admin server. The first two fields are required.
type Config struct {
	// Token returns the token in force. A change ends every session and stream.
	Token func() string
	// API is the handler of package admin.
	API http.Handler
	// Events, if set, is streamed at /events.
	Events *Feed
	// Metrics, if set, answers /metrics.
	Metrics http.Handler
	// Health returns what is wrong, if anything, in words that anyone may read.
	Health func(ctx context.Context) (problems []string)
	// Clock defaults to the real one.
	Clock clockwork.Clock
}

type server struct{ Config }

// route is a pattern of [http.ServeMux]. Unless it is open, it needs the token.
type route struct {
	pattern string
	open    bool
	handler http.Handler
}

// New returns the admin server. It refuses a token that is missing or weak.
func New(config Config) (http.Handler, error) {
	if config.Token == nil || config.API == nil {
		return nil, errors.New("console: Config.Token and Config.API are required")
	}
	if err := secret.CheckToken(config.Token()); err != nil {
		return nil, fmt.Errorf("console: the token %w", err)
	}
	if config.Clock == nil {
		config.Clock = clockwork.NewRealClock()
	}
	s, mux := &server{config}, http.NewServeMux()
	for _, r := range s.routes() {
		if !r.open {
			r.handler = s.guard(r.handler)
		}
		mux.Handle(r.pattern, r.handler)
	}
	origins := http.NewCrossOriginProtection()
	origins.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusForbidden, "a page from another origin cannot use this server")
	}))
	return withHeaders(origins.Handler(mux)), nil
}

func (s *server) routes() []route {
	routes := []route{
		{"GET /healthz", true, http.HandlerFunc(s.health)},
		{"POST /login", true, http.HandlerFunc(s.login)},
		{"GET /{$}", true, http.HandlerFunc(serveAsset)},
		{"GET /assets/{file}", true, http.HandlerFunc(serveAsset)},
		{"POST /logout", false, http.HandlerFunc(logout)},
		{"/", false, s.API},
	}
	if s.Events != nil {
		routes = append(routes, route{"GET /events", false, http.HandlerFunc(s.stream)})
	}
	if s.Metrics != nil {
		routes = append(routes, route{"GET /metrics", false, s.Metrics})
	}
	return routes
}

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func (s *server) health(w http.ResponseWriter, r *http.Request) {
	var report struct {
		OK       bool     `json:"ok"`
		Problems []string `json:"problems,omitempty"`
	}
	if s.Health != nil {
		report.Problems = s.Health(r.Context())
	}
	status := http.StatusServiceUnavailable
	if report.OK = len(report.Problems) == 0; report.OK {
		status = http.StatusOK
	}
	reply(w, status, report)
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The caller has gone.
}

// refuse answers in the form of the API's own errors.
func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, map[string]string{"error": message})
}
