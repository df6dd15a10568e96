package gateway

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"qtag/channelbase"
	"qtag/gateway/admin"
	"qtag/gateway/settings"
)

// Reload reads the settings file again, with the variables that it was first read
// with, and is then [Gateway.Apply].
func (g *Gateway) Reload(ctx context.Context) (admin.Reloaded, error) {
	return g.reload(ctx, func() (*settings.File, error) { return g.config.Settings.Reread() })
}

// Apply puts new settings in force while [Gateway.Run] goes on. New credentials,
// connections and agents are tried first, and if anything is wrong the old
// settings stay. No turn is interrupted, except in a channel that is removed,
// which stops as it would with the gateway.
func (g *Gateway) Apply(ctx context.Context, file *settings.File) (admin.Reloaded, error) {
	return g.reload(ctx, func() (*settings.File, error) { return file, nil })
}

func (g *Gateway) reload(ctx context.Context, read func() (*settings.File, error)) (report admin.Reloaded, err error) {
	done := make(chan struct{})
	order := func(s *shift) {
		defer close(done)
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.open, cancel)()
		var file *settings.File
		if file, err = read(); err == nil {
			report, err = s.apply(ctx, file)
		}
	}
	select {
	case g.reloads <- order:
		<-done
	case <-g.ended:
		return report, errStopping
	case <-ctx.Done():
		return report, context.Cause(ctx)
	}
	if err != nil {
		g.config.Logger.Error("the new settings were refused, and the old ones stay", "error", err)
		return admin.Reloaded{}, err
	}
	g.config.Logger.Info("the settings were reloaded", "changed", report.Changed)
	if len(report.NeedRestart) > 0 {
		g.config.Logger.Warn("some settings take effect only at a restart", "settings", report.NeedRestart)
	}
	return report, nil
}

// change is a reload that is being prepared.
type change struct {
	*shift
	before, next *lineup
	report       admin.Reloaded
	problems     []settings.Problem
	// undo takes back what was tried, and commit puts the rest in force.
	undo, commit []func()
}

func (s *shift) apply(ctx context.Context, given *settings.File) (admin.Reloaded, error) {
	s.config.masker.Add(given.Secrets()...)
	c := &change{shift: s, before: s.lineup.Load()}
	file, held := given.HoldingBack(c.before.file)
	c.report = admin.Reloaded{Changed: file.Differences(c.before.file), NeedRestart: held, Warnings: file.Warnings()}
	if err := c.prepare(ctx, file); err != nil {
		for _, undo := range slices.Backward(c.undo) {
			undo()
		}
		return admin.Reloaded{}, err
	}
	c.putInForce()
	s.logWarnings(file)
	return c.report, nil
}

// prepare does all that can fail, and what can be seen from outside last.
func (c *change) prepare(ctx context.Context, file *settings.File) (err error) {
	if c.next, err = c.castAgents(file); err != nil {
		return err
	}
	c.config.masker.Add(c.next.secrets...)
	for _, a := range c.next.agents {
		c.prepareAgent(ctx, a)
	}
	var steps []func() error
	for _, name := range file.Channels.Names() {
		step, err := c.prepareChannel(ctx, name)
		if err != nil {
			c.refuse(channelPath(name), err)
		}
		steps = append(steps, step)
	}
	for i := 0; i < len(steps) && len(c.problems) == 0; i++ {
		if err := steps[i](); err != nil {
			c.refuse(channelPath(file.Channels.Names()[i]), err)
		}
	}
	if err := file.Reject(c.problems...); err != nil {
		return err
	}
	if err := saveOutline(ctx, c.db, file); err != nil {
		return err
	}
	return c.features.Budgets.Reload(file.Budget, file.Prices, file.Timezone.Location)
}

func (c *change) refuse(field settings.Path, err error) {
	c.problems = append(c.problems, settings.Problem{Field: field, Message: c.config.masker.Mask(err.Error())})
}

// prepareAgent keeps the agent that is running, if it is the same. Another must
// show that it can open a session.
func (c *change) prepareAgent(ctx context.Context, a *agent) {
	if i := slices.IndexFunc(c.before.agents, a.sameAs); i >= 0 {
		a.bridge, a.tools, a.task = c.before.agents[i].bridge, c.before.agents[i].tools, c.before.agents[i].task
		return
	}
	a.task = startTask(c.outliving, a.run)
	c.passing.Go(func() { _ = a.task.wait() }) // Its trouble shows in the status.
	c.undo = append(c.undo, a.task.stop)
	if err := c.tryAgent(ctx, a.bridge, nil); err != nil {
		c.refuse("agent", err)
	}
	c.report.NewAgent = append(c.report.NewAgent, a.channels...)
}

// prepareChannel checks a channel's settings. The step that it returns is taken
// only if every channel's are good.
func (c *change) prepareChannel(ctx context.Context, name string) (step func() error, err error) {
	config, adapter, err := c.configIn(c.next, name)
	if err != nil {
		return nil, err
	}
	was, is, old := c.before.file.Channels[name], c.next.file.Channels[name], c.before.channel(name)
	if old != nil && was.Type != is.Type {
		return nil, errors.New("its rooms belong to the other platform; give the new channel another name")
	}
	if old == nil || old.failure.Load() != nil {
		return func() error { return c.add(ctx, config, adapter) }, c.tryCredentials(ctx, adapter)
	}
	commit, err := old.Reconfigure(config)
	if err != nil {
		return nil, err
	}
	c.commit = append(c.commit, commit)
	connected := reflect.DeepEqual(connectionOf(c.before.file, name), connectionOf(c.next.file, name))
	if !connected {
		err = c.tryCredentials(ctx, adapter)
	}
	return func() error {
		if c.next.channels = append(c.next.channels, old); connected {
			return nil
		}
		return c.reconnect(ctx, old, adapter, is.WebhookPort > 0 && is.WebhookPort == was.WebhookPort)
	}, err
}

func (c *change) add(ctx context.Context, config channelbase.Config, adapter platform) error {
	added, err := newChannel(ctx, config, adapter)
	if err != nil {
		return err
	}
	c.next.channels, c.report.Started = append(c.next.channels, added), append(c.report.Started, config.Name)
	return nil
}

func (c *change) reconnect(ctx context.Context, running *channel, adapter platform, exclusive bool) error {
	move := func(ctx context.Context, to platform) error {
		ctx, cancel := c.within(ctx, 30*time.Second, "the new connection did not come up")
		defer cancel()
		return running.link.replace(ctx, to, exclusive, running.task.done)
	}
	previous := running.link.current()
	if err := move(ctx, adapter); err != nil {
		return err
	}
	c.report.Reconnected = append(c.report.Reconnected, running.Name())
	c.undo = append(c.undo, func() {
		if err := move(c.open, previous); err != nil {
			running.Logger().Error("cannot go back to the old connection; the new one stays", "error", err)
		}
	})
	return nil
}

func (c *change) putInForce() {
	leaving := slices.DeleteFunc(slices.Clone(c.before.channels), func(old *channel) bool { return c.next.channel(old.Name()) != nil })
	// Until a channel has stopped, the features must still find its rules and budgets.
	meanwhile := *c.next
	meanwhile.file = c.next.file.WithChannelsOf(c.before.file)
	c.lineup.Store(&meanwhile)
	for _, commit := range c.commit {
		commit()
	}
	c.retireAgents()
	for _, added := range c.next.channels {
		if added.task == nil {
			c.startChannel(added)
		}
	}
	for _, old := range leaving {
		old.task.cancel()
	}
	for _, old := range leaving {
		old.task.stop()
		c.report.Stopped = append(c.report.Stopped, old.Name())
	}
	c.lineup.Store(c.next)
}

// retireAgents stops each agent that is no longer wanted, once the turns that may
// be using it are over.
func (c *change) retireAgents() {
	for _, old := range c.before.agents {
		if slices.ContainsFunc(c.next.agents, func(a *agent) bool { return a.task == old.task }) {
			continue
		}
		var awaited []<-chan struct{}
		for _, name := range old.channels {
			served := c.before.channel(name)
			if c.next.channel(name) == nil {
				awaited = append(awaited, served.task.done)
			}
			for _, turn := range served.Running() {
				awaited = append(awaited, turn.Done())
			}
		}
		c.passing.Go(func() {
			for _, done := range awaited {
				<-done
			}
			old.task.stop()
		})
	}
}

// connectionOf is all that a channel's adapter is made from.
func connectionOf(file *settings.File, name string) []any {
	c := file.Channels[name]
	c.InteractiveCards = nil
	return []any{c.ClientID, c.ClientSecret, c.APIHost, c.AtSender, c.DingTalkKeys, c.FeishuKeys, proxiesOf(file)}
}
