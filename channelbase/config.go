package channelbase

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/jonboulle/clockwork"

	"qtag/router"
	"qtag/store"
)

// Limits past which a sender gets a refusal.
const (
	// MaxTextBytes is the longest message or proactive prompt.
	MaxTextBytes = 256 << 10
	// MaxWaiting is the most turns that may wait in one room.
	MaxWaiting = 100
	// MaxParts is the most messages that one answer is split into.
	MaxParts = 20
)

// Config describes a channel. The first five fields are required.
type Config struct {
	// Name keys the channel's stored state. It cannot hold "/", "\", ".." or a
	// control character.
	Name    string
	Adapter Adapter
	// Bridge is run and stopped by the host, since channels may share it.
	Bridge Bridge
	Store  *store.DB
	// StateDir holds each room's own folders. The agent's file tools are denied
	// the rest of it.
	StateDir string

	// Policy defaults to the zero [Rules], which admit nobody.
	Policy Policy
	// Scope says who shares a session. It defaults to [router.ScopeUser].
	Scope router.Scope
	// Router replaces the stored router, and Scope with it.
	Router router.SessionRouter
	// Features plug in, in this order.
	Features []Feature

	// ApprovalMode may loosen [ModeAsk], the default, for attended turns.
	ApprovalMode ApprovalMode
	// MCPServers are given to every session.
	MCPServers []MCPServer
	// AgentCommands are the agent's own slash commands that members may run,
	// such as "review". Any other reaches it as plain text.
	AgentCommands []string
	// CommandPrefix goes between the slash and the name of qtag's commands:
	// with "qtag " or "qtag-", /help becomes /qtag help or /qtag-help.
	CommandPrefix string
	// DisabledCommands are removed, with their aliases.
	DisabledCommands []string

	// MaxConcurrentTurns defaults to 32. A quarter is kept for members.
	MaxConcurrentTurns int
	// TurnTimeout defaults to 30 minutes, and does not count waits for a vote.
	TurnTimeout time.Duration
	// StopGrace is how long running turns get when Run's context ends. It
	// defaults to 10 seconds.
	StopGrace time.Duration
	// SendRate replaces the adapter's.
	SendRate *SendRate
	// MonthlyCallQuota replaces the adapter's. Zero means no limit.
	MonthlyCallQuota *int

	// PrivatePaths are files and folders, beside StateDir, that the agent's file
	// tools are denied and that no workspace may contain: the agent's home, say,
	// or a file of credentials.
	PrivatePaths []string
	// Secrets are masked in chats and logs, along with the adapter's.
	Secrets []string
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Clock defaults to the real one.
	Clock clockwork.Clock
}

func (c Config) withDefaults() Config {
	if c.Policy == nil {
		c.Policy = Rules{}
	}
	if c.Clock == nil {
		c.Clock = clockwork.NewRealClock()
	}
	if bridge, ok := c.Bridge.(Confidential); ok {
		c.PrivatePaths, c.Secrets = slices.Concat(c.PrivatePaths, bridge.PrivateDirs()), slices.Concat(c.Secrets, bridge.Secrets())
	}
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.ApprovalMode = cmp.Or(c.ApprovalMode, ModeAsk)
	c.MaxConcurrentTurns = cmp.Or(c.MaxConcurrentTurns, 32)
	c.TurnTimeout = cmp.Or(c.TurnTimeout, 30*time.Minute)
	c.StopGrace = cmp.Or(c.StopGrace, 10*time.Second)
	return c
}

func (c Config) check() error {
	problems := []error{oneOf("ApprovalMode", c.ApprovalMode, ModeAsk, ModePlan, ModeAutoEdit, ModeAuto, ModeYolo)}
	if err := CheckName(c.Name); err != nil {
		problems = append(problems, fmt.Errorf("Name: %w", err))
	}
	require := func(holds bool, problem string) {
		if !holds {
			problems = append(problems, errors.New(problem))
		}
	}
	require(c.Adapter != nil, "Adapter is required")
	require(c.Bridge != nil, "Bridge is required")
	require(c.Store != nil, "Store is required")
	require(c.StateDir != "", "StateDir is required")
	require(c.MaxConcurrentTurns > 0, "MaxConcurrentTurns is negative")
	require(c.TurnTimeout > 0, "TurnTimeout is negative")
	require(c.StopGrace > 0, "StopGrace is negative")
	require(c.SendRate == nil || c.SendRate.PerSecond >= 0 && c.SendRate.PerChatPerMinute >= 0, "SendRate is negative")
	require(c.MonthlyCallQuota == nil || *c.MonthlyCallQuota >= 0, "MonthlyCallQuota is negative")
	return errors.Join(problems...)
}

// CheckName says what is wrong with a channel's name, which is also a folder's.
func CheckName(name string) error {
	switch {
	case strings.TrimSpace(name) == "" || name == ".":
		return errors.New("a channel needs a name")
	case len(name) > 128:
		return errors.New("a channel's name is at most 128 bytes")
	case strings.ContainsAny(name, `/\`) || strings.Contains(name, "..") || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf(`%q cannot name a channel: it holds "/", "\", ".." or a control character`, name)
	}
	return nil
}

// override puts the config's limits in place of an adapter's.
func (c Config) override(caps Capabilities) Capabilities {
	if c.SendRate != nil {
		caps.SendRate = *c.SendRate
	}
	if c.MonthlyCallQuota != nil {
		caps.MonthlyCallQuota = *c.MonthlyCallQuota
	}
	return caps
}
