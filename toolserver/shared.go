package toolserver

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/jonboulle/clockwork"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"qtag/channelbase"
	"qtag/router"
)

// Shared makes a [Server] serve an agent that cannot give each session a secret
// of its own, such as "qwen serve". The token then admits the agent as a whole,
// and the bridge says which route each call is from.
type Shared struct {
	// Token is the bearer token in the agent's settings.
	Token string
	// Claim returns the route of a call, or refuses it. The daemon bridge has one.
	Claim func(tool string, arguments json.RawMessage) (router.Key, error)
}

// URL returns where the agent reaches a server whose [Config.Address] is fixed.
func URL(address string) string { return "http://" + address + path }

func (c *Shared) check(port uint16) error {
	switch {
	case port == 0:
		return errors.New("toolserver: Address: a fixed port is required, since the agent's settings name it")
	case c.Token == "":
		return errors.New("toolserver: Shared.Token: a token is required")
	case c.Claim == nil:
		return errors.New("toolserver: Shared.Claim: a function is required")
	}
	return nil
}

// sharedEndpoint offers the tools of all channels as one list.
type sharedEndpoint struct {
	Shared
	clock   clockwork.Clock
	handler func() http.Handler

	mu      sync.Mutex
	waiting map[string]*channelbase.ChannelBase // attached, but perhaps without all their tools yet
	offers  map[string]*offer
	routes  map[router.Key]*visit // of the running turns
	server  *mcp.Server           // nil when offers have changed
}

type visit struct{ *offer }

func newSharedEndpoint(config Shared, clock clockwork.Clock) *sharedEndpoint {
	e := &sharedEndpoint{
		Shared: config, clock: clock, waiting: map[string]*channelbase.ChannelBase{}, offers: map[string]*offer{}, routes: map[router.Key]*visit{},
	}
	e.handler = sync.OnceValue(func() http.Handler {
		return newMCPHandler(func(r *http.Request) *mcp.Server { return e.current(r.Context()) })
	})
	return e
}

func (e *sharedEndpoint) attach(channel *channelbase.ChannelBase) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.waiting[channel.Name()] = channel
}

// enter notes whose route it is, for as long as a turn's context lasts.
func (e *sharedEndpoint) enter(turn context.Context, route router.Key, o *offer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.add(o)
	v := &visit{o}
	e.routes[route] = v
	context.AfterFunc(turn, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.routes[route] == v {
			delete(e.routes, route)
		}
	})
}

func (e *sharedEndpoint) add(o *offer) {
	name := o.channel.Name()
	if e.waiting[name] == o.channel {
		delete(e.waiting, name)
	}
	if e.offers[name] != o {
		e.offers[name], e.server = o, nil
	}
}

// current includes channels that have had no turn yet: the agent lists tools
// outside turns too, and keeps the list for its other sessions.
func (e *sharedEndpoint) current(ctx context.Context) *mcp.Server {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, channel := range e.waiting {
		if status, err := channel.Status(ctx); err != nil || status.Link == channelbase.LinkStopped {
			continue
		}
		if o, _ := newOffer(channel); o != nil { // a bad schema fails the channel's own turns
			e.add(o)
		}
	}
	if e.server == nil {
		var tools []channelbase.Tool
		for _, name := range slices.Sorted(maps.Keys(e.offers)) {
			tools = append(tools, e.offers[name].tools...)
		}
		e.server = newMCPServer(tools, e.callTool)
	}
	return e.server
}

type requestKey struct{}

func (e *sharedEndpoint) serve(w http.ResponseWriter, r *http.Request, token string) {
	if subtle.ConstantTimeCompare([]byte(token), []byte(e.Token)) != 1 {
		http.Error(w, "the token is missing or wrong", http.StatusUnauthorized)
		return
	}
	e.handler().ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), requestKey{}, r.Context())))
}

func (e *sharedEndpoint) callTool(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	route, err := e.Claim(request.Params.Name, request.Params.Arguments)
	if err != nil {
		return result(err.Error(), true), nil
	}
	e.mu.Lock()
	v := e.routes[route]
	e.mu.Unlock()
	if v == nil {
		return result(channelbase.ErrNoTurn.Error(), true), nil
	}
	return callTool(context.WithValue(ctx, callerKey{}, caller{v.offer, route, ctx.Value(requestKey{}).(context.Context), e.clock}), request)
}
