package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"qtag/channelbase"
	"qtag/router"
)

const (
	ownTools = "mcp__" + channelbase.ToolServer + "__"
	// inFlight is how long a call may still arrive after its turn has given it up.
	inFlight = 10 * time.Second
	// maxTie is how long a call waits for its twin from another room to be made.
	maxTie = 30 * time.Second
)

// ErrNoGrant is returned by [Bridge.Claim] for a call that no running turn asked to make.
var ErrNoGrant = errors.New("no running turn was allowed this call")

// Claim returns the route that a call to one of qtag's tools comes from.
//
// The daemon asks permission before each call, on the stream of the session that
// makes it. Allowing that issues a grant for those very arguments, which Claim
// uses up. Two grants are never alike: a second room's request waits for the
// first's call to arrive, and is refused if it does not.
func (b *Bridge) Claim(tool string, arguments json.RawMessage) (router.Key, error) {
	g := &b.grants
	g.mu.Lock()
	defer g.mu.Unlock()
	found := g.issued[grantKey(tool, arguments)]
	if found == nil {
		return "", ErrNoGrant
	}
	g.drop(found)
	if found.void {
		return "", ErrNoGrant
	}
	return found.route, nil
}

// grantKey is the same however the arguments are spaced, ordered or escaped.
func grantKey(tool string, arguments json.RawMessage) string {
	fields := object{}
	if len(arguments) > 0 && json.Unmarshal(arguments, &fields) != nil {
		return tool + " " + string(arguments)
	}
	if len(fields) == 0 {
		return tool + " {}"
	}
	canonical, _ := json.Marshal(fields) // what was just decoded encodes
	return tool + " " + string(canonical)
}

type grants struct {
	clock  clockwork.Clock
	mu     sync.Mutex
	issued map[string]*grant
}

type grant struct {
	key   string
	route router.Key
	// void is a grant that its turn gave up. It stays a while, so that a late call
	// cannot take a twin's.
	void bool
	gone chan struct{}
}

// issue returns nil if a twin stays in the way.
func (g *grants) issue(ctx context.Context, key string, route router.Key) *grant {
	patience := g.clock.NewTimer(maxTie)
	defer patience.Stop()
	for {
		g.mu.Lock()
		twin := g.issued[key]
		if twin == nil {
			defer g.mu.Unlock()
			g.issued[key] = &grant{key: key, route: route, gone: make(chan struct{})}
			return g.issued[key]
		}
		g.mu.Unlock()
		select {
		case <-twin.gone:
		case <-patience.Chan():
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// drop removes a grant, if it is still there. The caller holds the lock.
func (g *grants) drop(old *grant) {
	if g.issued[old.key] == old {
		delete(g.issued, old.key)
		close(old.gone)
	}
}

func (g *grants) release(old *grant) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.issued[old.key] != old {
		return
	}
	old.void = true
	g.clock.AfterFunc(inFlight, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.drop(old)
	})
}

// binder passes on a turn's events, and holds its grants from the permission to the end of the call.
type binder struct {
	channelbase.TurnEvents
	grants *grants
	route  router.Key
	held   map[string]*grant // by the call's id
}

func (b *binder) Permit(ctx context.Context, request channelbase.PermissionRequest) channelbase.Decision {
	decision := b.TurnEvents.Permit(ctx, request)
	tool, own := strings.CutPrefix(request.Call.Name, ownTools)
	if !own || decision.Verdict != channelbase.Allow {
		return decision
	}
	b.release(request.Call.ID)
	issued := b.grants.issue(ctx, grantKey(tool, request.Call.Input), b.route)
	if issued == nil {
		return channelbase.Decision{Verdict: channelbase.Deny}
	}
	if b.held == nil {
		b.held = map[string]*grant{}
	}
	b.held[request.Call.ID] = issued
	return decision
}

func (b *binder) Tool(call channelbase.ToolCall) {
	if call.Status == channelbase.ToolCompleted || call.Status == channelbase.ToolFailed {
		b.release(call.ID)
	}
	b.TurnEvents.Tool(call)
}

func (b *binder) release(call string) {
	if held := b.held[call]; held != nil {
		delete(b.held, call)
		b.grants.release(held)
	}
}

func (b *binder) releaseAll() {
	for call := range b.held {
		b.release(call)
	}
}
