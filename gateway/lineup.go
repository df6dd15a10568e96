package gateway

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync/atomic"

	"qtag/channelbase"
	"qtag/gateway/admin"
	"qtag/gateway/settings"
)

// lineup is the channels and agents that one reading of the settings asks for.
type lineup struct {
	file     *settings.File
	channels []*channel
	agents   []*agent
	// No room may read the home or the keys of any agent, its own or another's.
	private, secrets []string
}

// channel is a ChannelBase, and why it gave up if it has.
type channel struct {
	*channelbase.ChannelBase
	link    *link
	task    *task // nil until it is started
	failure atomic.Pointer[error]
}

func (g *Gateway) newLineup(ctx context.Context, file *settings.File) (*lineup, error) {
	l, err := g.castAgents(file)
	if err != nil {
		return nil, err
	}
	var problems []settings.Problem
	for _, name := range file.Channels.Names() {
		var c *channel
		config, adapter, err := g.configIn(l, name)
		if err == nil {
			c, err = newChannel(ctx, config, adapter)
		}
		if err != nil {
			problems = append(problems, channelProblem(name, err))
		}
		l.channels = append(l.channels, c)
	}
	return l, file.Reject(problems...)
}

// castAgents returns a lineup that has its agents, and no channels yet.
func (g *Gateway) castAgents(file *settings.File) (*lineup, error) {
	l := &lineup{file: file, private: file.PrivatePaths(), secrets: slices.Clone(file.Secrets())}
	for _, name := range file.Channels.Names() {
		a, err := g.agentFor(l, name)
		if err != nil {
			return nil, file.Reject(channelProblem(name, err))
		}
		l.private, l.secrets = append(l.private, a.bridge.PrivateDirs()...), append(l.secrets, a.bridge.Secrets()...)
	}
	return l, checkWorkspaces(file, g.config.StateDir, l.private)
}

// configIn returns the config of one of a lineup's channels, and the adapter in it.
func (g *Gateway) configIn(l *lineup, name string) (channelbase.Config, platform, error) {
	adapter, err := g.newAdapter(l.file, name)
	if err != nil {
		return channelbase.Config{}, nil, err
	}
	config := g.channelConfig(l.file, name, adapter)
	serving := slices.IndexFunc(l.agents, func(a *agent) bool { return slices.Contains(a.channels, name) })
	config.Bridge, config.PrivatePaths, config.Secrets = l.agents[serving].bridge, l.private, l.secrets
	config.Features = g.features.around(g.config.Features, cmp.Or(l.agents[serving].tools, g.features.tools))
	return config, adapter, nil
}

func newChannel(ctx context.Context, config channelbase.Config, adapter platform) (c *channel, err error) {
	c = &channel{link: newLink(adapter)}
	config.Adapter = c.link
	c.ChannelBase, err = channelbase.New(ctx, config)
	return c, err
}

// channel returns the one of that name, or nil.
func (l *lineup) channel(name string) *channel {
	if i := slices.IndexFunc(l.channels, func(c *channel) bool { return c.Name() == name }); i >= 0 {
		return l.channels[i]
	}
	return nil
}

func channelPath(name string) settings.Path { return settings.Path("channels").Key(name) }

func channelProblem(name string, err error) settings.Problem {
	return settings.Problem{Field: channelPath(name), Message: err.Error()}
}

// checkWorkspaces reports each cwd that a channel would refuse, by its line.
func checkWorkspaces(file *settings.File, stateDir string, private []string) error {
	var problems []settings.Problem
	check := func(room settings.Room, at settings.Path) {
		if room.Cwd == "" {
			return
		}
		if err := channelbase.CheckWorkspace(room.Cwd, stateDir, private); err != nil {
			problems = append(problems, settings.Problem{Field: at.Key("cwd"), Message: err.Error()})
		}
	}
	for _, name := range file.Channels.Names() {
		c := file.Channels[name]
		check(c.Room, channelPath(name))
		for _, id := range slices.Sorted(maps.Keys(c.Groups)) {
			check(c.Groups[id], channelPath(name).Key("groups", string(id)))
		}
	}
	return file.Reject(problems...)
}

// failure is nil unless every channel has given up.
func (l *lineup) failure() (all error) {
	for _, c := range l.channels {
		failure := c.failure.Load()
		if failure == nil {
			return nil
		}
		all = errors.Join(all, *failure)
	}
	return all
}

// Status describes the channels and the agents.
func (g *Gateway) Status(ctx context.Context) (admin.Status, error) {
	current := g.lineup.Load()
	status := admin.Status{Running: true, PID: os.Getpid(), StartedAt: g.startedAt}
	for _, c := range current.channels {
		standing, err := c.Status(ctx)
		if err != nil {
			return status, err
		}
		if failure := c.failure.Load(); failure != nil {
			standing.Problem = c.Mask((*failure).Error())
		}
		status.Channels = append(status.Channels, standing)
	}
	for _, a := range current.agents {
		status.Agents = append(status.Agents, admin.AgentStatus{Channels: a.channels, Status: a.bridge.Status()})
	}
	return status, nil
}
