package gateway

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/jonboulle/clockwork"

	"qtag/gateway/admin"
	"qtag/internal/memnet"
	"qtag/store"
	"qtag/store/sqlite"
)

// ErrNoState is returned by [Connect] for a folder that no gateway has used.
var ErrNoState = errors.New("qtag has no state there")

// Connection operates the gateway of one state folder, through package admin.
type Connection struct {
	*admin.Client
	release func() error
}

// Connect reaches the gateway that is running on a state folder. If none is, it
// holds the state itself until Close, and serves the same API in this process.
// It never creates a state. With PostgreSQL it reaches a replica on this machine,
// or else opens the database beside whichever are running.
func Connect(ctx context.Context, stateDir string) (*Connection, error) {
	stateDir, err := filepath.Abs(stateDir)
	if err != nil {
		return nil, err
	}
	if exists(stateDir, databaseNote) {
		return connectShared(ctx, stateDir)
	}
	if _, err := os.Stat(filepath.Join(stateDir, sqlite.FileName)); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", stateDir, ErrNoState)
	}
	db, err := takeState(ctx, stateDir, clockwork.NewRealClock())
	if _, served := errors.AsType[servedError](err); served {
		dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return dialControl(ctx, stateDir) }
		return newConnection(dial, func() error { return nil }), nil
	}
	if err != nil {
		return nil, err
	}
	return connectResting(ctx, stateDir, db)
}

// connectResting serves the API in this process, and closes db when that ends.
func connectResting(ctx context.Context, stateDir string, db *store.DB) (*Connection, error) {
	handler, err := restingHandler(ctx, stateDir, db)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	listener := memnet.Listen()
	stop := serve(listener, handler, slog.Default())
	return newConnection(listener.DialContext, func() error { stop(); return db.Close() }), nil
}

// restingHandler is the API of a gateway that has no channels.
func restingHandler(ctx context.Context, stateDir string, db *store.DB) (http.Handler, error) {
	g := &Gateway{config: Config{StateDir: stateDir, Logger: slog.Default(), Clock: clockwork.NewRealClock()}, db: db}
	file, err := loadOutline(ctx, db)
	if err != nil {
		return nil, err
	}
	g.lineup.Store(&lineup{file: file})
	features, err := g.newFeatures(ctx)
	if err != nil {
		return nil, err
	}
	return admin.NewHandler(ctx, admin.Config{Store: db, StateDir: stateDir, Features: features.Features, Settings: g.settings})
}

func newConnection(dial func(ctx context.Context, network, address string) (net.Conn, error), release func() error) *Connection {
	client := &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	return &Connection{&admin.Client{HTTP: client, URL: "http://qtag"}, release}
}

// Close gives the state back.
func (c *Connection) Close() error { return c.release() }
