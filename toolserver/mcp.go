package toolserver

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"qtag/channelbase"
	"qtag/router"
)

const (
	path   = "/mcp"
	scheme = "Bearer "
	// maxBodyBytes is the most that one call may carry.
	maxBodyBytes = 4 << 20
	// heartbeat keeps a call that waits for a vote alive. Qwen Code gives up on
	// one that is silent for five minutes.
	heartbeat = 30 * time.Second
)

// offer is one channel's tools.
type offer struct {
	channel *channelbase.ChannelBase
	tools   []channelbase.Tool
	server  func() *mcp.Server // made for the first request
}

// newOffer returns nil for a channel that has no tools.
func newOffer(channel *channelbase.ChannelBase) (*offer, error) {
	tools := channel.Tools()
	if len(tools) == 0 {
		return nil, nil
	}
	for i, tool := range tools {
		if len(tool.Schema) == 0 {
			tools[i].Schema = json.RawMessage(`{"type":"object"}`)
		}
		var schema struct{ Type string }
		if err := json.Unmarshal(tools[i].Schema, &schema); err != nil || schema.Type != "object" {
			return nil, fmt.Errorf(`the Schema of tool %s must be JSON with "type": "object"`, tool.Name)
		}
	}
	return &offer{channel, tools, sync.OnceValue(func() *mcp.Server { return newMCPServer(tools, callTool) })}, nil
}

func newMCPServer(tools []channelbase.Tool, call mcp.ToolHandler) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: channelbase.ToolServer, Version: "1"},
		&mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}})
	for _, tool := range tools {
		server.AddTool(&mcp.Tool{
			Name: tool.Name, Description: tool.Description, InputSchema: tool.Schema,
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: tool.ReadOnly},
		}, call)
	}
	return server
}

// caller is whom a request's secret stands for. It travels in the context.
type caller struct {
	*offer
	route   router.Key
	request context.Context // ends if the agent hangs up; the SDK hides that from tools
	clock   clockwork.Clock
}

type callerKey struct{}

func callerOf(ctx context.Context) caller { return ctx.Value(callerKey{}).(caller) }

// newMCPHandler is stateless: the secret says all that a session would, and the
// agent never says when it has dropped one.
func newMCPHandler(server func(*http.Request) *mcp.Server) http.Handler {
	return mcp.NewStreamableHTTPHandler(server, &mcp.StreamableHTTPOptions{Stateless: true, MaxRequestBodyBytes: maxBodyBytes})
}

func newSessionHandler() http.Handler {
	return newMCPHandler(func(r *http.Request) *mcp.Server { return callerOf(r.Context()).server() })
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	secret, bearer := strings.CutPrefix(r.Header.Get("Authorization"), scheme)
	channel, route, genuine := s.secrets.verify(secret)
	s.mu.Lock()
	host, o := s.host, s.channels[channel]
	s.mu.Unlock()
	switch {
	case r.Host != host || len(r.Header.Values("Origin")) > 0: // a web page is calling
		http.Error(w, "only the agent may call this server", http.StatusForbidden)
	case r.URL.Path != path:
		http.NotFound(w, r)
	case bearer && s.shared != nil:
		s.shared.serve(w, r, secret)
	case !bearer || !genuine || o == nil:
		http.Error(w, "the session's secret is missing or wrong", http.StatusUnauthorized)
	default:
		s.handler().ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller{o, route, r.Context(), s.config.Clock})))
	}
}

// callTool reports a failure as a result, which the model reads, rather than as
// an error of the protocol.
func callTool(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	c := callerOf(ctx)
	if token := request.Params.GetProgressToken(); token != nil {
		beating, stop := context.WithCancel(ctx)
		defer stop()
		go c.beat(beating, request.Session, &mcp.ProgressNotificationParams{ProgressToken: token})
	}
	output, err := c.channel.CallTool(c.request, c.route, request.Params.Name, request.Params.Arguments)
	if err != nil {
		output = c.channel.Mask(err.Error())
	}
	return result(output, err != nil), nil
}

func result(text string, failed bool) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: failed}
}

func (c caller) beat(ctx context.Context, session *mcp.ServerSession, progress *mcp.ProgressNotificationParams) {
	ticker := c.clock.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.Chan():
			progress.Progress++
			_ = session.NotifyProgress(ctx, progress) // if the agent has gone, the call ends by itself
		}
	}
}
