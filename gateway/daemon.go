package gateway

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"qtag/acp/daemon"
	"qtag/gateway/settings"
	"qtag/toolserver"
)

// Daemons describes each daemon that the settings' channels use, so that its
// [daemon.Config.Settings] can be written and its [daemon.Config.Environment] shown.
func Daemons(file *settings.File, stateDir string) (configs []daemon.Config) {
	for _, name := range file.Channels.Names() {
		given, _ := file.DaemonOf(name)
		if given != nil && !slices.ContainsFunc(configs, func(c daemon.Config) bool { return c.URL == given.URL }) {
			configs = append(configs, daemonConfig(file, given, stateDir))
		}
	}
	return configs
}

func daemonConfig(file *settings.File, given *settings.Daemon, stateDir string) daemon.Config {
	name := "daemon.json"
	if usual := file.Agent.Daemon; usual == nil || usual.URL != given.URL {
		name = fmt.Sprintf("daemon-%.4x.json", sha256.Sum256([]byte(given.URL)))
	}
	return daemon.Config{
		URL: given.URL, Token: given.Token, SettingsFile: filepath.Join(stateDir, name), HostEnv: file.Environ(),
		Tools: daemon.Endpoint{URL: toolserver.URL(given.Tools.Address), Token: given.Tools.Token},
	}
}

// attachDaemon gives an agent its bridge, and the tool server that all of a daemon's sessions share.
func (g *Gateway) attachDaemon(a *agent, file *settings.File, given *settings.Daemon) error {
	config := daemonConfig(file, given, g.config.daemonDir)
	config.Logger, config.Clock = g.config.Logger, g.config.Clock
	bridge, err := daemon.New(config)
	if err != nil {
		return err
	}
	a.bridge = bridge
	a.tools, err = toolserver.New(toolserver.Config{
		Address: given.Tools.Address, Shared: &toolserver.Shared{Token: given.Tools.Token, Claim: bridge.Claim},
		Logger: g.config.Logger, Clock: g.config.Clock,
	})
	return err
}

// run keeps the agent going, with its own tool server if it has one.
func (a *agent) run(ctx context.Context) error {
	if a.tools == nil {
		return a.bridge.Run(ctx)
	}
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		if err := a.tools.Run(ctx); err != nil {
			return fmt.Errorf("serving qtag's tools at agent.daemon.tools.address: %w", err)
		}
		return nil
	})
	both.Go(func() error { return a.bridge.Run(ctx) })
	return both.Wait()
}
