// Command dingtalk-tag puts one agent into DingTalk groups, for their members to
// share. It is wired by hand from qtag's public packages, to be read and copied.
//
// With DINGTALK_CLIENT_ID and DINGTALK_CLIENT_SECRET it joins DingTalk. Without
// them it opens a sandbox on this machine.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"

	"golang.org/x/sync/errgroup"

	"qtag/acp"
	"qtag/channelbase"
	"qtag/dingtalk"
	"qtag/governor"
	"qtag/memory"
	"qtag/router"
	"qtag/sandbox"
	"qtag/scheduler"
	"qtag/store/sqlite"
	"qtag/toolserver"
)

var (
	groups   = flag.String("groups", "", "the `ids` of the DingTalk groups to answer in, between commas")
	admins   = flag.String("admins", "", "the staff `ids` of those who may approve (default: everyone in those groups)")
	cwd      = flag.String("cwd", "", "the `folder` that the agent works in for those groups (default: an empty one each)")
	state    = flag.String("state", "", "the `folder` for the database and memory (default: ~/.qtag-dingtalk-tag)")
	practice = flag.Bool("practice", false, "in the sandbox, use the practice agent even if qwen is on PATH")
)

func main() {
	flag.Parse()
	signal.Ignore(syscall.SIGPIPE) // so that a closed pipe is an error, and the clean-up runs
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	if err := run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "dingtalk-tag:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	id, secret := strings.TrimSpace(os.Getenv("DINGTALK_CLIENT_ID")), strings.TrimSpace(os.Getenv("DINGTALK_CLIENT_SECRET"))
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; see -help", flag.Arg(0))
	case (id == "") != (secret == ""):
		return errors.New("set both DINGTALK_CLIENT_ID and DINGTALK_CLIENT_SECRET to join DingTalk, or neither for the sandbox")
	case id != "":
		return join(ctx, dingtalk.Config{ClientID: id, ClientSecret: secret}, acp.Config{})
	case *groups+*admins+*cwd+*state != "":
		return errors.New("-groups, -admins, -cwd and -state need DINGTALK_CLIENT_ID and DINGTALK_CLIENT_SECRET")
	}
	terminal := sandbox.Config{Input: os.Stdin, Output: os.Stdout, Notices: os.Stderr, Practice: *practice}
	return sandbox.Run(ctx, terminal, func(ctx context.Context, box sandbox.Setup) error {
		box.Channel.Policy = tag(nil, channelbase.RoomSettings{Cwd: box.Workspace, Progress: channelbase.ProgressCard}, sandbox.Group)
		return serve(ctx, box.DingTalk, box.Agent, box.Channel)
	})
}

func join(ctx context.Context, platform dingtalk.Config, agent acp.Config) error {
	home, err := os.UserHomeDir()
	if err != nil && *state == "" {
		return fmt.Errorf("%w; give -state", err)
	}
	var group channelbase.RoomSettings
	if *cwd != "" {
		if group.Cwd, err = filepath.Abs(*cwd); err != nil {
			return err
		}
	}
	slog.Info("to admit a group, @ the robot there, and add the chat id that is then logged to -groups", "admitted", *groups)
	return serve(ctx, platform, agent, channelbase.Config{
		StateDir: cmp.Or(*state, filepath.Join(home, ".qtag-dingtalk-tag")),
		Policy:   tag(list[channelbase.UserID](*admins), group, list[channelbase.ChatID](*groups)...),
	})
}

// tag admits the listed groups alone, and in them anyone who mentions the robot.
func tag(admins []channelbase.UserID, group channelbase.RoomSettings, ids ...channelbase.ChatID) channelbase.Rules {
	rules := channelbase.Rules{
		GroupPolicy: channelbase.AdmitAllowlist, SenderPolicy: channelbase.AdmitOpen,
		Groups: map[channelbase.ChatID]channelbase.RoomSettings{},
		Defaults: channelbase.RoomSettings{
			Instructions: "You are the team's shared engineering agent. Be brief, and address whoever asked.",
			DispatchMode: channelbase.DispatchFollowup, RequireMention: new(true), Admins: admins,
		},
	}
	for _, id := range ids {
		rules.Groups[id] = group
	}
	return rules
}

// serve is the whole of the wiring, and the same for DingTalk and the sandbox.
func serve(ctx context.Context, platform dingtalk.Config, agent acp.Config, config channelbase.Config) (err error) {
	db, err := sqlite.Open(ctx, config.StateDir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	agent.Dir = cmp.Or(agent.Dir, filepath.Join(config.StateDir, "agent"))
	daily := &governor.Budget{Unit: governor.UnitTokens, Limit: 20_000_000}
	adapter, adapterErr := dingtalk.New(platform)
	bridge, bridgeErr := acp.New(agent)
	audit, auditErr := governor.NewAudit(ctx, governor.AuditConfig{Store: db, Logger: config.Logger})
	pauses, pausesErr := governor.NewPauses(ctx, governor.PauseConfig{Store: db, Audit: audit})
	budgets, budgetsErr := governor.NewBudgets(ctx, governor.BudgetConfig{Store: db, Audit: audit, Process: daily})
	approvals, approvalsErr := governor.NewApprovals(ctx, governor.ApprovalsConfig{Store: db, Audit: audit})
	jobs, jobsErr := scheduler.New(ctx, scheduler.Config{
		Store: db, MayApprove: approvals.MayApprove, CheckPattern: governor.CheckCommandPattern, Logger: config.Logger,
	})
	notes, notesErr := memory.New(ctx, memory.Config{Store: db, StateDir: config.StateDir, Logger: config.Logger})
	tools, toolsErr := toolserver.New(toolserver.Config{Logger: config.Logger})
	if err := errors.Join(adapterErr, bridgeErr, auditErr, pausesErr, budgetsErr, approvalsErr, jobsErr, notesErr, toolsErr); err != nil {
		return err
	}

	config.Name, config.Adapter, config.Bridge, config.Store = "dingtalk", adapter, bridge, db
	config.Scope = router.ScopeThread // a group shares one session
	config.Features = append(config.Features, audit, pauses, budgets, jobs, notes, approvals, tools)
	channel, err := channelbase.New(ctx, config)
	if err != nil {
		return err
	}

	// The agent stops after the channel, whose last turns need it, and the store after both.
	running, ctx := errgroup.WithContext(ctx)
	agentCtx, stopAgent := context.WithCancel(context.WithoutCancel(ctx))
	running.Go(func() error { return bridge.Run(agentCtx) })
	running.Go(func() error { defer stopAgent(); return channel.Run(ctx) })
	running.Go(func() error { return tools.Run(ctx) })
	running.Go(func() error { return jobs.Run(ctx) })
	running.Go(func() error { return notes.Run(ctx) })
	return running.Wait()
}

func list[ID ~string](text string) (ids []ID) {
	for id := range strings.FieldsFuncSeq(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",，、;；", r) }) {
		ids = append(ids, ID(id))
	}
	return ids
}
