package gateway

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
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
}

// channel is a ChannelBase, and why it gave up if it has.
type channel struct {
	*channelbase.ChannelBase
	failure atomic.Pointer[error]
}

func (g *Gateway) newLineup(ctx context.Context, file *settings.File) (*lineup, error) {
	l := &lineup{file: file}
	agents := map[string]*agent{}
	// No room may read the home or the keys of any agent, its own or another's.
	private, secrets := file.PrivatePaths(), slices.Clone(file.Secrets())
	for _, name := range file.Channels.Names() {
		a, err := g.agentFor(l, name)
		if err != nil {
			return nil, file.Reject(channelProblem(name, err))
		}
		agents[name] = a
		private, secrets = append(private, a.bridge.PrivateDirs()...), append(secrets, a.bridge.Secrets()...)
	}
	if err := checkWorkspaces(file, g.config.StateDir, private); err != nil {
		return nil, err
	}
	var problems []settings.Problem
	for _, name := range file.Channels.Names() {
		config, err := g.channelConfig(file, name)
		config.Bridge, config.PrivatePaths, config.Secrets = agents[name].bridge, private, secrets
		c := &channel{}
		if err == nil {
			c.ChannelBase, err = channelbase.New(ctx, config)
		}
		if err != nil {
			problems = append(problems, channelProblem(name, err))
		}
		l.channels = append(l.channels, c)
	}
	return l, file.Reject(problems...)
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

// run returns when every channel has, with an error only if they all gave up.
func (l *lineup) run(ctx context.Context) error {
	failures := make([]error, len(l.channels))
	var running sync.WaitGroup
	for i, c := range l.channels {
		running.Go(func() {
			if err := c.Run(ctx); err != nil {
				failures[i] = err
				c.failure.Store(&err)
				c.Logger().Error("the channel has stopped, and stays so until qtag is started again", "error", err)
			}
		})
	}
	running.Wait()
	if ctx.Err() != nil {
		return nil
	}
	return errors.Join(failures...)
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
