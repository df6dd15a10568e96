// Package gateway turns settings into a running system: the store, the agents,
// a channel for each bot app, and qtag's features.
//
//	file, err := settings.Load("settings.json", os.Environ())
//	g, err := gateway.New(ctx, gateway.Config{Settings: file, StateDir: dir})
//	err = g.Run(ctx)
//
// A host adds its own commands, tools and hooks through [Config.Features]. Other
// processes operate the gateway with [Connect] and package admin. [Gateway.Reload]
// and [Gateway.Apply] change its settings while it runs.
package gateway

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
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
	// Database is the host's own PostgreSQL pool, on pgx's stdlib driver, and Store
	// a store that it has opened. Either takes the place of the settings'
	// "store.url", and is left open.
	Database *sql.DB
	Store    *store.DB
	// Features are the host's own. They join every channel, after pauses and
	// budgets have had their say and before a vote, and cannot allow what an approval rule stops.
	Features []channelbase.Feature
	// MountsAdmin says that the host serves [Gateway.Admin] itself. It needs "admin.token".
	MountsAdmin bool
	// HTTPClient, if set, carries every call to a platform, whatever the proxy settings.
	HTTPClient *http.Client
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Clock defaults to the real one.
	Clock clockwork.Clock

	masker    *secret.Masker // of Logger
	daemonDir string         // holds daemons' settings, even when a trial moves StateDir
}

// Gateway is every channel of one settings file.
type Gateway struct {
	config    Config
	db        *store.DB
	closeDB   func() error
	features  *features
	api       http.Handler
	admin     *adminServer
	endpoints []endpoint
	startedAt time.Time
	// lineup is replaced whole, never changed.
	lineup atomic.Pointer[lineup]
	used   atomic.Bool
	// reloads are taken by Run, until ended is closed.
	reloads chan func(*shift)
	ended   chan struct{}
}

// checked returns a copy with the defaults filled in.
func (c Config) checked() (Config, error) {
	if c.Settings == nil || c.StateDir == "" {
		return c, errors.New("gateway: Config.Settings and Config.StateDir are required")
	}
	var err error
	if c.StateDir, err = filepath.Abs(c.StateDir); err != nil {
		return c, err
	}
	c.daemonDir = c.StateDir
	if c.Clock == nil {
		c.Clock = clockwork.NewRealClock()
	}
	c.masker = secret.NewMasker(c.Settings.Secrets()...)
	c.Logger = c.masker.Logger(cmp.Or(c.Logger, slog.Default()))
	return c, nil
}

// New takes the state folder and builds everything, but starts no agent and
// calls no platform. Follow it with [Gateway.Run], or else [Gateway.Close].
func New(ctx context.Context, config Config) (*Gateway, error) {
	config, err := config.checked()
	if err != nil {
		return nil, err
	}
	g := &Gateway{config: config, startedAt: config.Clock.Now(), reloads: make(chan func(*shift)), ended: make(chan struct{})}
	g.logWarnings(config.Settings)
	// What can be refused already is, before a state folder is left inside a workspace.
	if err := errors.Join(checkStateDir(config.StateDir, config.Settings.Getenv),
		checkWorkspaces(config.Settings, config.StateDir, config.Settings.PrivatePaths())); err != nil {
		return nil, err
	}
	if g.db, g.closeDB, err = config.openStore(ctx); err != nil {
		return nil, err
	}
	if err := g.assemble(ctx); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func (g *Gateway) logWarnings(file *settings.File) {
	for _, warning := range file.Warnings() {
		g.config.Logger.Warn(warning.Message, "setting", warning.Field, "line", warning.Line)
	}
}

func (g *Gateway) assemble(ctx context.Context) (err error) {
	g.lineup.Store(&lineup{file: g.config.Settings})
	if g.features, err = g.newFeatures(ctx); err != nil {
		return err
	}
	if err := g.prepareAdmin(); err != nil {
		return err
	}
	first, err := g.newLineup(ctx, g.config.Settings)
	if err != nil {
		return err
	}
	g.lineup.Store(first)
	g.api, err = admin.NewHandler(ctx, admin.Config{Store: g.db, StateDir: g.config.StateDir, Features: g.features.Features, Settings: g.settings, Live: g, Clock: g.config.Clock})
	if err != nil {
		return err
	}
	if err := g.listen(ctx); err != nil {
		return err
	}
	return saveOutline(ctx, g.db, first.file)
}

// endpoint is a socket, and what answers there.
type endpoint struct {
	net.Listener
	handler http.Handler
}

func (g *Gateway) listen(ctx context.Context) error {
	switch control, err := listenControl(ctx, g.config.StateDir, g.db.Shared()); {
	case err == nil:
		g.endpoints = append(g.endpoints, endpoint{control, g.api})
	case g.db.Shared(): // some network volumes cannot hold a socket
		g.config.Logger.Warn("commands will need the database's URL", "error", err)
	default:
		return err
	}
	if address := g.settings().WebhookListen; address != "" {
		webhooks, err := net.Listen("tcp", address)
		if err != nil {
			return g.settings().Reject(settings.Problem{Field: "webhookListen", Message: err.Error()})
		}
		g.config.Logger.Info("receiving webhooks", "address", webhooks.Addr())
		g.endpoints = append(g.endpoints, endpoint{webhooks, g.Webhooks()})
	}
	return g.listenAdmin()
}

// Run serves until ctx ends, and then stops the channels, the agents and the
// store, in that order. A channel that cannot go on, with refused credentials
// say, is logged and shown in the status while the others carry on; if none is
// left, Run returns their errors. A gateway runs once.
func (g *Gateway) Run(ctx context.Context) (err error) {
	if g.used.Swap(true) {
		return errors.New("gateway: it has already been run or closed")
	}
	defer func() { err = errors.Join(err, g.closeDB()) }()
	for _, e := range g.endpoints {
		defer serve(e.Listener, e.handler, g.config.Logger)()
	}
	defer g.admin.endStreams()
	return g.work(ctx)
}

// Close releases a gateway that was never run. After Run it does nothing.
func (g *Gateway) Close() (err error) {
	if g.used.Swap(true) {
		return nil
	}
	close(g.ended)
	for _, e := range g.endpoints {
		err = errors.Join(err, e.Close())
	}
	return errors.Join(err, g.closeDB())
}

// Channel returns a channel by name, or nil, for a host that starts turns of its own.
func (g *Gateway) Channel(name string) *channelbase.ChannelBase {
	if c := g.lineup.Load().channel(name); c != nil {
		return c.ChannelBase
	}
	return nil
}

// Handler is the API of package admin. It checks nobody's identity.
func (g *Gateway) Handler() http.Handler { return g.api }

// Webhooks is what "webhookListen" serves, for a host that has a server of its own.
func (g *Gateway) Webhooks() http.Handler { return g.features.Scheduler.Webhooks() }
