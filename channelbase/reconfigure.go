package channelbase

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
)

// terms are the part of a channel's config that can change while it runs. They
// are replaced whole, never edited.
type terms struct {
	Config
	folders   folders
	callQuota int
	agent     *agentTerms
}

// agentTerms are what a session cannot change while it is open.
type agentTerms struct {
	bridge  Bridge
	servers []MCPServer
}

func (e *env) terms() *terms { return e.current.Load() }

func (e *env) newTerms(config Config) (t *terms, err error) {
	t = &terms{Config: config, callQuota: config.override(e.caps).MonthlyCallQuota, agent: &agentTerms{config.Bridge, config.MCPServers}}
	if t.folders, err = newFolders(e.config.StateDir, config.PrivatePaths); err != nil {
		return nil, err
	}
	if config.ApprovalMode != ModeAsk {
		e.log.Warn("members' turns do not run in ask mode", "approvalMode", config.ApprovalMode)
	}
	if rules, ok := config.Policy.(interface {
		review(folders, *slog.Logger) error
	}); ok {
		err = rules.review(t.folders, e.log)
	}
	return t, err
}

// Reconfigure checks a new config, and returns the function that puts it in
// force, so that a host can change several channels or none. Intake goes on, and
// no turn is interrupted.
//
// It takes Policy, Bridge, ApprovalMode, MCPServers, AgentCommands,
// MaxConcurrentTurns, TurnTimeout, StopGrace, SendRate, MonthlyCallQuota,
// PrivatePaths and Secrets, which add to the old ones. Other fields stay as they were.
//
// A session moves to a new Bridge, or gets new MCPServers, at its next turn. Keep
// the old bridge until the turns that are [ChannelBase.Running] after commit are
// done. A [Rejoiner] can neither be replaced nor take another bridge's place.
func (c *ChannelBase) Reconfigure(config Config) (commit func(), err error) {
	next, err := c.nextTerms(config.withDefaults())
	if err != nil {
		return nil, fmt.Errorf("channel %q: %w", c.env.name, err)
	}
	return func() {
		c.env.masker.Add(next.Secrets...)
		c.env.current.Store(next)
		c.runner.slots.resize(next.MaxConcurrentTurns)
		c.outbox.pacer.set(next.override(c.env.caps).SendRate)
	}, nil
}

func (c *ChannelBase) nextTerms(config Config) (*terms, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	before := c.env.terms().agent
	sameBridge := reflect.ValueOf(config.Bridge).Comparable() && config.Bridge == before.bridge
	if _, rejoins := config.Bridge.(Rejoiner); !sameBridge && (rejoins || c.runner.rejoiner != nil) {
		return nil, errors.New("a Bridge whose turns outlive the channel is changed only by a restart")
	}
	next, err := c.env.newTerms(config)
	if err == nil && sameBridge && reflect.DeepEqual(config.MCPServers, before.servers) {
		next.agent = before
	}
	return next, err
}
