// Package gateway turns settings into a running system: the store, the agents,
// a channel for each bot app, and qtag's features.
//
//	file, err := settings.Load("settings.json", os.Environ())
//	g, err := gateway.New(ctx, gateway.Config{Settings: file, StateDir: dir})
//	err = g.Run(ctx)
//
// A host adds its own commands, tools and hooks through [Config.Features]. Other
// processes operate the gateway with [Connect] and package admin.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"qtag/channelbase"
	"qtag/gateway/admin"
	"qtag/gateway/settings"
	"qtag/internal/secret"
	"qtag/store"
)

// Config describes a gateway. The first two fields are required.
type Config struct {
	Settings *settings.File
	// StateDir holds all that the gateway keeps. It is created if need be.
	StateDir string
	// Features are the host's own. They join every channel, after qtag's.
	Features []channelbase.Feature
	// HTTPClient, if set, carries every call to a platform, whatever the proxy settings.
	HTTPClient *http.Client
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Clock defaults to the real one.
	Clock clockwork.Clock
}

// Gateway is every channel of one settings file.
type Gateway struct {
	config    Config
	db        *store.DB
	features  *features
	api       http.Handler
	control   net.Listener
	startedAt time.Time
	// lineup is replaced whole, never changed.
	lineup atomic.Pointer[lineup]
	used   atomic.Bool
}

// New takes the state folder and builds everything, but starts no agent and
// calls no platform. Follow it with [Gateway.Run], or else [Gateway.Close].
func New(ctx context.Context, config Config) (*Gateway, error) {
	if config.Settings == nil || config.StateDir == "" {
		return nil, errors.New("gateway: Config.Settings and Config.StateDir are required")
	}
	var err error
	if config.StateDir, err = filepath.Abs(config.StateDir); err != nil {
		return nil, err
	}
	if config.Clock == nil {
		config.Clock = clockwork.NewRealClock()
	}
	config.Logger = secret.NewMasker(config.Settings.Secrets()...).Logger(cmp.Or(config.Logger, slog.Default()))
	for _, warning := range config.Settings.Warnings() {
		config.Logger.Warn(warning.Message, "setting", warning.Field, "line", warning.Line)
	}
	// What can be refused already is, before a state folder is left inside a workspace.
	if err := errors.Join(checkStateDir(config.StateDir, config.Settings.Getenv),
		checkWorkspaces(config.Settings, config.StateDir, config.Settings.PrivatePaths())); err != nil {
		return nil, err
	}
	g := &Gateway{config: config, startedAt: config.Clock.Now()}
	if g.db, err = takeState(ctx, config.StateDir, config.Clock); err != nil {
		return nil, err
	}
	if err := g.assemble(ctx); err != nil {
		return nil, errors.Join(err, g.db.Close())
	}
	return g, nil
}

func (g *Gateway) assemble(ctx context.Context) (err error) {
	g.lineup.Store(&lineup{file: g.config.Settings})
	if g.features, err = g.newFeatures(ctx); err != nil {
		return err
	}
	first, err := g.newLineup(ctx, g.config.Settings)
	if err != nil {
		return err
	}
	g.lineup.Store(first)
	if g.api, err = admin.NewHandler(ctx, admin.Config{Store: g.db, Features: g.features.Features, Live: g, Clock: g.config.Clock}); err != nil {
		return err
	}
	g.control, err = listenControl(g.config.StateDir)
	return err
}

// Run serves until ctx ends, and then stops the channels, the agents and the
// store, in that order. A channel that cannot go on, with refused credentials
// say, is logged and shown in the status while the others carry on; if none is
// left, Run returns their errors. A gateway runs once.
func (g *Gateway) Run(ctx context.Context) (err error) {
	if g.used.Swap(true) {
		return errors.New("gateway: it has already been run or closed")
	}
	defer func() { err = errors.Join(err, g.db.Close()) }()
	defer serve(g.control, g.api, g.config.Logger)()

	current := g.lineup.Load()
	// The agents outlive ctx, so that running turns can finish.
	outliving, stopAgents := context.WithCancel(context.WithoutCancel(ctx))
	var agents sync.WaitGroup
	defer agents.Wait()
	defer stopAgents()
	for _, a := range current.agents {
		agents.Go(func() { _ = a.bridge.Run(outliving) }) // It fails only if run twice.
	}
	g.config.Logger.Info("qtag is running", "channels", len(current.channels), "state", g.config.StateDir)
	return current.run(ctx)
}

// Close releases a gateway that was never run. After Run it does nothing.
func (g *Gateway) Close() error {
	if g.used.Swap(true) {
		return nil
	}
	return errors.Join(g.control.Close(), g.db.Close())
}

// Channel returns a channel by name, or nil, for a host that starts turns of its own.
func (g *Gateway) Channel(name string) *channelbase.ChannelBase {
	for _, c := range g.lineup.Load().channels {
		if c.Name() == name {
			return c.ChannelBase
		}
	}
	return nil
}

// Handler is the API of package admin. It checks nobody's identity.
func (g *Gateway) Handler() http.Handler { return g.api }
