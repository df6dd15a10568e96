package gateway

import (
	"context"
	"net"
	"net/http"
	"slices"
	"time"

	"qtag/acp/daemon"
	"qtag/channelbase"
	"qtag/gateway/console"
	"qtag/gateway/metrics"
	"qtag/gateway/settings"
)

// adminServer is what "admin.listen" serves. Where that is off there is none,
// and so no hook in any turn.
type adminServer struct {
	handler http.Handler
	events  console.Feed
}

// prepareAdmin comes before the channels are built, since they take its features.
func (g *Gateway) prepareAdmin() (err error) {
	file := g.settings()
	if file.Admin.Listen == "" && !g.config.MountsAdmin {
		return nil
	}
	if file.Admin.Token == "" {
		return file.Reject(settings.Problem{Field: "admin.token", Message: "is required"})
	}
	g.admin = &adminServer{}
	figures := metrics.New(g.Status)
	g.config.Features = append(slices.Clip(g.config.Features), &g.admin.events, figures)
	g.admin.handler, err = console.New(console.Config{
		Token:  func() string { return g.settings().Admin.Token },
		API:    http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { g.api.ServeHTTP(w, r) }),
		Events: &g.admin.events, Metrics: figures, Health: g.health, Clock: g.config.Clock,
	})
	return err
}

func (g *Gateway) listenAdmin() error {
	address := g.settings().Admin.Listen
	if address == "" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return g.settings().Reject(settings.Problem{Field: "admin.listen", Message: err.Error()})
	}
	g.config.Logger.Info("the admin server is listening", "url", "http://"+listener.Addr().String()+"/")
	g.endpoints = append(g.endpoints, endpoint{listener, g.admin.handler})
	return nil
}

// endStreams lets the servers shut down at once.
func (a *adminServer) endStreams() {
	if a != nil {
		a.events.Close()
	}
}

// Admin is the admin server of package console, for a host that has a server of
// its own. It is nil unless [Config.MountsAdmin] or "admin.listen" is set.
func (g *Gateway) Admin() http.Handler {
	if g.admin == nil {
		return nil
	}
	return g.admin.handler
}

// health is for anyone to read, so it names no channel and quotes no error.
func (g *Gateway) health(ctx context.Context) (problems []string) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if problem := g.storeProblem(ctx); problem != "" {
		problems = append(problems, problem)
	}
	current := g.lineup.Load()
	for _, c := range current.channels {
		if link, _ := c.Link(); link != channelbase.LinkUp {
			problems = append(problems, "a platform's link is "+string(link))
		}
	}
	for _, a := range current.agents {
		if status := a.bridge.Status(); status.CrashLoop {
			problems = append(problems, "an agent keeps crashing")
		} else if status.State == daemon.StateRefused || status.State == daemon.StateUnreachable {
			problems = append(problems, "a daemon is "+string(status.State))
		}
	}
	slices.Sort(problems)
	return slices.Compact(problems)
}
