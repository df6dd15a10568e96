package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"qtag/acp"
	"qtag/channelbase"
	"qtag/gateway/settings"
	"qtag/toolserver"
)

// bridge is what the gateway needs of either kind. A channel is given the value
// itself, so that it can tell a [channelbase.Rejoiner].
type bridge interface {
	channelbase.Bridge
	Run(context.Context) error
	Status() acp.Status
	PrivateDirs() []string
	Secrets() []string
}

// agent is a bridge, and the channels whose agent settings are equal.
type agent struct {
	id       string
	bridge   bridge
	tools    *toolserver.Server // nil unless the agent is a daemon
	channels []string
	task     *task // nil until it is started
}

// sameAs reports whether the other's process can serve in this one's place.
func (a *agent) sameAs(other *agent) bool {
	mine, child := a.bridge.(*acp.Bridge)
	theirs, _ := other.bridge.(*acp.Bridge)
	return a.id == other.id && (!child || mine.SameEnvironment(theirs))
}

// agentFor returns a channel's agent, which it adds to the lineup if it is new.
func (g *Gateway) agentFor(l *lineup, name string) (*agent, error) {
	config := agentConfig(l.file, l.file.Channels[name])
	identity := fmt.Appendf(nil, "%#v", config)
	served, _ := l.file.DaemonOf(name)
	if served != nil {
		identity = fmt.Appendf(nil, "%#v", *served)
	}
	id := fmt.Sprintf("%.8x", sha256.Sum256(identity))
	for _, a := range l.agents {
		if a.id == id {
			a.channels = append(a.channels, name)
			return a, nil
		}
	}
	if served != nil {
		a := &agent{id: id, channels: []string{name}}
		l.agents = append(l.agents, a)
		return a, g.attachDaemon(a, l.file, served)
	}
	config.Dir, config.HostEnv = filepath.Join(g.config.StateDir, "agents", id), agentEnviron(l.file)
	if g.db != nil && g.db.Shared() { // so that a room's next owner resumes the same conversation
		config.Env[runtimeVariable] = sharedTranscripts(l.file, l.file.Channels[name], g.config.StateDir)
	}
	config.Logger, config.Clock = g.config.Logger, g.config.Clock
	bridge, err := acp.New(config)
	if err != nil {
		return nil, err
	}
	a := &agent{id: id, bridge: bridge, channels: []string{name}}
	l.agents = append(l.agents, a)
	return a, nil
}

// agentConfig is all that can make one channel's agent differ from another's.
func agentConfig(file *settings.File, c settings.Channel) acp.Config {
	config := acp.Config{
		Command: c.Agent.Command, Env: map[string]string{}, Model: c.Model,
		ExcludeTools: sorted(c.ExcludeTools), CoreTools: sorted(c.CoreTools), AllowMCPServers: sorted(c.AllowMCPServers),
	}
	if config.Command == nil {
		config.Command = file.Agent.Command
	}
	if mode := cmp.Or(c.Agent.AskMode, file.Agent.AskMode); mode != "" {
		config.Modes = map[channelbase.ApprovalMode]string{channelbase.ModeAsk: mode}
	}
	maps.Copy(config.Env, file.Agent.Env)
	maps.Copy(config.Env, c.Agent.Env)
	return config
}

// sorted keeps an empty list apart from none.
func sorted(names []string) []string {
	names = slices.Clone(names)
	slices.Sort(names)
	return names
}

// agentEnviron is what the bridge picks the agent's variables from.
func agentEnviron(file *settings.File) []string {
	environ := file.Environ()
	if file.Proxy != "" {
		for _, name := range []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"} {
			environ = append(environ, name+"="+file.Proxy)
		}
	}
	return environ
}
