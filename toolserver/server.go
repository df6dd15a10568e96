// Package toolserver gives the agent a channel's tools, over MCP on loopback.
//
// Make one [Server] with [New], list it among each channel's features, and call
// [Server.Run] beside the channels' own. It serves whatever the other features
// offer in [channelbase.Hooks].Tools, a host's own functions included.
//
// Each session is given a secret that stands for its channel and route. A call
// therefore acts for the turn that is running there, in its room and with its
// member's rights, whatever the model writes. The secrets are derived from a key
// that lives as long as the Server, and a route's next session ends its last one's.
// For an agent whose sessions share one token, see [Shared].
package toolserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"qtag/channelbase"
)

const (
	// startPatience is how long a turn waits for Run to be called.
	startPatience = 10 * time.Second
	// stopPatience is how long running turns keep their tools after Run's context ends.
	stopPatience = 30 * time.Second
)

// Config describes a server. The zero value works.
type Config struct {
	// Address is a loopback IP address and a port. It defaults to a free port of 127.0.0.1.
	Address string
	// Shared is set for an agent whose sessions all use one token.
	Shared *Shared
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Clock defaults to the real one.
	Clock clockwork.Clock
}

// Server is a [channelbase.Feature]. One serves any number of channels.
type Server struct {
	config  Config
	secrets *secrets
	shared  *sharedEndpoint     // replaces secrets, if set
	handler func() http.Handler // made for the first request
	ready   chan struct{}       // closed once Run is listening, or has failed to

	mu       sync.Mutex
	started  bool
	host     string // empty unless it is listening
	channels map[string]*offer
	turns    int
	idle     func() // called when the last turn ends, during a stop
}

// New checks a config. Nothing listens until [Server.Run].
func New(config Config) (*Server, error) {
	config.Address = cmp.Or(config.Address, "127.0.0.1:0")
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.Clock = cmp.Or(config.Clock, clockwork.NewRealClock())
	address, err := netip.ParseAddrPort(config.Address)
	if err != nil || !address.Addr().IsLoopback() {
		return nil, fmt.Errorf("toolserver: Address: %q is not a loopback IP address and a port, such as 127.0.0.1:7001", config.Address)
	}
	var shared *sharedEndpoint
	if config.Shared != nil {
		if err := config.Shared.check(address.Port()); err != nil {
			return nil, err
		}
		shared = newSharedEndpoint(*config.Shared, config.Clock)
	}
	return &Server{
		config: config, shared: shared, secrets: newSecrets(), handler: sync.OnceValue(newSessionHandler),
		ready: make(chan struct{}), channels: map[string]*offer{},
	}, nil
}

// Run serves until ctx has ended and the turns that were under way have too, so
// it may share its context with the channels. A server runs once.
func (s *Server) Run(ctx context.Context) error {
	listener, err := s.listen()
	if err != nil {
		return fmt.Errorf("toolserver: %w", err)
	}
	server := &http.Server{
		Handler: http.HandlerFunc(s.serve), ErrorLog: slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 16 << 10,
	}
	var stopping sync.WaitGroup
	defer stopping.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stopping.Go(func() {
		<-ctx.Done()
		s.drain()
		_ = server.Close() // fails only as its listener does, which Serve reports
	})
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("toolserver: %w", err)
	}
	return nil
}

func (s *Server) listen() (net.Listener, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.started {
		return nil, errors.New("Run was called twice")
	}
	s.started = true
	defer close(s.ready)
	listener, err := net.Listen("tcp", s.config.Address)
	if err == nil {
		s.host = listener.Addr().String()
	}
	return listener, err
}

// drain waits for the running turns, and admits none after that.
func (s *Server) drain() {
	idle, done := context.WithCancel(context.Background())
	defer s.config.Clock.AfterFunc(stopPatience, done).Stop()
	s.mu.Lock()
	if s.idle = done; s.turns == 0 {
		done()
	}
	s.mu.Unlock()
	<-idle.Done()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.host = ""
}

// Attach implements [channelbase.Feature].
func (s *Server) Attach(channel *channelbase.ChannelBase) channelbase.Hooks {
	// The channel has all of its tools only once every feature is attached.
	tools := sync.OnceValues(func() (*offer, error) { return newOffer(channel) })
	if s.shared != nil {
		s.shared.attach(channel)
	}
	return channelbase.Hooks{Session: func(ctx context.Context, _ *channelbase.Turn, spec *channelbase.SessionSpec) error {
		o, err := tools()
		if o == nil {
			return err
		}
		host, err := s.admit(ctx, o)
		if err != nil {
			return err
		}
		if s.shared != nil { // the agent's own settings name the server
			s.shared.enter(ctx, spec.Route, o)
			return nil
		}
		spec.MCPServers = append(spec.MCPServers, channelbase.MCPServer{
			Name: channelbase.ToolServer, URL: URL(host),
			Headers: map[string]string{"Authorization": scheme + s.secrets.issue(channel.Name(), spec.Route, spec.Resume == "")},
		})
		return nil
	}}
}

// admit keeps the server up for a turn, whose context is given. The channel that
// runs turns answers for its name, even if a reload has made another.
func (s *Server) admit(turn context.Context, o *offer) (host string, err error) {
	select {
	case <-s.ready:
	default:
		patience := s.config.Clock.NewTimer(startPatience)
		defer patience.Stop()
		select {
		case <-s.ready:
		case <-patience.Chan():
		case <-turn.Done():
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.host == "" {
		return "", errors.New("the tool server is not running; call its Run beside the channel's")
	}
	s.channels[o.channel.Name()] = o
	s.turns++
	context.AfterFunc(turn, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.turns--; s.turns == 0 && s.idle != nil {
			s.idle()
		}
	})
	return s.host, nil
}
