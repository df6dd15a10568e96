package gateway

import (
	"context"
	"time"

	"qtag/channelbase"
	"qtag/gateway/admin"
	"qtag/gateway/settings"
	"qtag/governor"
	"qtag/memory"
	"qtag/scheduler"
	"qtag/toolserver"
)

// features are qtag's own. One of each serves every channel, and looks a room's
// settings up as it needs them, so that it can outlive a lineup.
type features struct {
	admin.Features
	tools *toolserver.Server
}

func (g *Gateway) newFeatures(ctx context.Context) (*features, error) {
	f := &features{}
	if err := g.addGovernance(ctx, f); err != nil {
		return nil, err
	}
	var err error
	f.Scheduler, err = scheduler.New(ctx, scheduler.Config{
		Store: g.db, Record: f.Audit.Record, CheckPattern: governor.CheckCommandPattern, Logger: g.config.Logger, Clock: g.config.Clock,
		Settings:   func(room channelbase.Room) scheduler.Settings { return g.settings().SchedulingIn(room) },
		MayApprove: f.Approvals.MayApprove,
	})
	if err != nil {
		return nil, err
	}
	f.Memory, err = memory.New(ctx, memory.Config{
		Store: g.db, StateDir: g.config.StateDir, Record: f.Audit.Record, Secrets: g.settings().Secrets(), Logger: g.config.Logger, Clock: g.config.Clock,
		DistillEvery: func(room channelbase.Room) int { return g.settings().DistillEveryIn(room) },
	})
	if err != nil {
		return nil, err
	}
	f.tools, err = toolserver.New(toolserver.Config{Logger: g.config.Logger, Clock: g.config.Clock})
	return f, err
}

func (g *Gateway) addGovernance(ctx context.Context, f *features) (err error) {
	file, clock := g.settings(), g.config.Clock
	f.Audit, err = governor.NewAudit(ctx, governor.AuditConfig{
		Store: g.db, Retention: time.Duration(file.Audit.Retention), Secrets: file.Secrets(), Logger: g.config.Logger, Clock: clock,
	})
	if err != nil {
		return err
	}
	if f.Pauses, err = governor.NewPauses(ctx, governor.PauseConfig{Store: g.db, Audit: f.Audit, Clock: clock}); err != nil {
		return err
	}
	f.Budgets, err = governor.NewBudgets(ctx, governor.BudgetConfig{
		Store: g.db, Process: file.Budget, Prices: file.Prices, Timezone: file.Timezone.Location, Audit: f.Audit, Clock: clock,
		Retention: time.Duration(file.Audit.Retention), Logger: g.config.Logger,
		Plan: func(room channelbase.Room) governor.BudgetPlan { return g.settings().BudgetsIn(room) },
	})
	if err != nil {
		return err
	}
	f.Approvals, err = governor.NewApprovals(ctx, governor.ApprovalsConfig{
		Store: g.db, Audit: f.Audit, Clock: clock,
		Settings: func(room channelbase.Room) governor.ApprovalSettings { return g.settings().ApprovalIn(room) },
	})
	return err
}

// around puts the host's features ahead of approvals, which would leave their
// Permit hooks nothing to decide.
func (f *features) around(hosts []channelbase.Feature, tools *toolserver.Server) []channelbase.Feature {
	all := []channelbase.Feature{f.Audit, f.Pauses, f.Budgets, f.Scheduler, f.Memory}
	for _, host := range hosts {
		all = append(all, f.Approvals.UnderRules(host))
	}
	return append(all, f.Approvals, tools)
}

// services are the features' own work, each of which runs until its context ends.
func (f *features) services() []func(context.Context) error {
	return []func(context.Context) error{f.Audit.Run, f.Budgets.Run, f.Scheduler.Run, f.Memory.Run, f.tools.Run}
}

// settings returns those in force.
func (g *Gateway) settings() *settings.File { return g.lineup.Load().file }
