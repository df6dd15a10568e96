package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"regexp"
	"time"

	"golang.org/x/sync/errgroup"

	"qtag/acp"
	"qtag/channelbase"
	"qtag/dingtalk"
	"qtag/governor"
	"qtag/router"
	"qtag/store"
	"qtag/store/sqlite"
	"qtag/toolserver"
)

// run adds qtag to the bot, and serves until ctx ends.
func (b *bot) run(ctx context.Context) (err error) {
	db, err := sqlite.Open(ctx, b.stateDir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	b.app.HostOwnsSocket = true
	b.agent.Dir = filepath.Join(b.stateDir, "agent")
	adapter, adapterErr := dingtalk.New(b.app)
	bridge, bridgeErr := acp.New(b.agent)
	approvals, approvalsErr := b.approvals(ctx, db)
	tools, toolsErr := toolserver.New(toolserver.Config{})
	if err := errors.Join(adapterErr, bridgeErr, approvalsErr, toolsErr); err != nil {
		return err
	}

	channel, err := channelbase.New(ctx, channelbase.Config{
		Name: "chatops", Adapter: adapter, Bridge: bridge, Store: db, StateDir: b.stateDir,
		Policy: b.policy(), Scope: router.ScopeThread,
		Features:         []channelbase.Feature{b.hooks(), approvals, tools},
		DisabledCommands: []string{"status"}, // the bot has its own
	})
	if err != nil {
		return err
	}
	b.adapter, b.channel = adapter, channel

	running, ctx := errgroup.WithContext(ctx)
	agentCtx, stopAgent := context.WithCancel(context.WithoutCancel(ctx))
	running.Go(func() error { return bridge.Run(agentCtx) })
	running.Go(func() error { defer stopAgent(); return channel.Run(ctx) })
	running.Go(func() error { return tools.Run(ctx) })
	running.Go(func() error { return b.listen(ctx) })
	running.Go(func() error { return b.monitor(ctx) })
	return running.Wait()
}

// policy lets anyone in the group ask, and makes whoever is on call its operator.
func (b *bot) policy() channelbase.Policy {
	return channelbase.Rules{
		GroupPolicy: channelbase.AdmitAllowlist, SenderPolicy: channelbase.AdmitOpen, DMPolicy: channelbase.AdmitNobody,
		Groups: map[channelbase.ChatID]channelbase.RoomSettings{
			b.group: {Admins: []channelbase.UserID{b.onCall}, Instructions: "You help this team run its services."},
		},
	}
}

// approvals leaves deploys to whoever is on call, even if the group gains operators.
func (b *bot) approvals(ctx context.Context, db *store.DB) (*governor.Approvals, error) {
	settings := governor.ApprovalSettings{
		Approvers: []channelbase.UserID{b.onCall},
		Rules:     []governor.ApprovalRule{{Tool: "deploy", Policy: governor.PolicyDesignated}},
	}
	return governor.NewApprovals(ctx, governor.ApprovalsConfig{
		Store: db, Settings: func(channelbase.Room) governor.ApprovalSettings { return settings },
	})
}

func (b *bot) hooks() channelbase.Hooks {
	return channelbase.Hooks{
		Tools: []channelbase.Tool{channelbase.NewTool("deploy", "Deploy a version of a service to production.", b.deployTool)},
		Context: func(context.Context, *channelbase.RunningTurn) ([]channelbase.Note, error) {
			return []channelbase.Note{{Title: "on call", Text: string(b.onCall)}}, nil
		},
	}
}

var plainWord = regexp.MustCompile(`^\w[\w.-]{0,63}$`)

// deployTool runs only once approved. The model wrote r, so it is checked like any input.
func (b *bot) deployTool(ctx context.Context, turn *channelbase.RunningTurn, r release) (string, error) {
	if !plainWord.MatchString(r.Service) || !plainWord.MatchString(r.Version) {
		return "", errors.New("the service and the version must each be one plain word")
	}
	slog.Info("deploying", "service", r.Service, "version", r.Version, "for", turn.Requester().ID)
	if err := b.deploy(ctx, r); err != nil {
		return "", err
	}
	b.lastRelease.Store(&r)
	return fmt.Sprintf("Deployed %s %s.", r.Service, r.Version), nil
}

// alert has the agent look into an outage, and tell the group what it finds.
func (b *bot) alert(ctx context.Context, since time.Time, problem error) error {
	_, err := b.channel.QueueProactive(ctx, channelbase.ProactiveTurn{
		Key:     fmt.Sprint("outage-", since.UnixNano()),
		Chat:    channelbase.Chat{ID: b.group, Kind: channelbase.ChatGroup},
		Label:   "health check",
		Prompt:  "The health check is failing. Tell the group the likely cause, and what to try first.",
		Payload: problem.Error(),
	})
	return err
}
