package governor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jonboulle/clockwork"

	"qtag/channelbase"
	"qtag/store"
)

// ReasonBudget is a turn that a spent budget declined.
const ReasonBudget channelbase.Reason = "budget_exhausted"

// The events of budgets. Reason is the [BudgetScope], and Detail has the figures.
const (
	EventBudgetAlert     channelbase.EventKind = "budget.alert"
	EventBudgetExhausted channelbase.EventKind = "budget.exhausted"
	EventBudgetUnpriced  channelbase.EventKind = "budget.unpriced"
	EventBudgetToppedUp  channelbase.EventKind = "budget.topped_up"
	EventBudgetReset     channelbase.EventKind = "budget.reset"
)

// ErrNoBudget is returned for a change to a budget that is not set.
var ErrNoBudget = errors.New("no such budget is set")

// BudgetConfig describes [Budgets]. Only Store is required: with no budget at
// all, spend is still recorded.
type BudgetConfig struct {
	Store *store.DB
	// Process is for all channels together.
	Process *Budget
	// Plan returns the other budgets that apply in a room. For a room with no
	// chat, only the channel's own are read. It is called several times a turn,
	// also inside writes, so it must be quick.
	Plan   func(room channelbase.Room) BudgetPlan
	Prices Prices
	// Timezone is where the process's windows turn over, and those of a channel
	// that has no zone. It defaults to the host's.
	Timezone *time.Location
	// Retention is how long [Budgets.Run] keeps the history of spend, though never
	// less than the last whole month. Zero is for ever.
	Retention time.Duration
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Ledger defaults to the stored one.
	Ledger BudgetLedger
	// Audit records changes that are made where no channel is attached.
	Audit *Audit
	// Clock defaults to the real one.
	Clock clockwork.Clock
}

// BudgetPlan is the budgets that apply in a room. Nil means none.
type BudgetPlan struct {
	// Channel is shared by all of its rooms, and Room is this one's own.
	Channel, Room *Budget
	// Member is counted for each member, and Job for each job.
	Member, Job *Budget
	// ChannelZone is where the channel's and members' windows turn over, and
	// RoomZone where the room's and jobs' do. They default to the attached
	// channel's settings, so set them if budgets are also read without one.
	ChannelZone, RoomZone *time.Location
}

// Spender selects budgets: those that a turn with these particulars would fall
// under. The zero Spender has only the process's.
type Spender struct {
	Room   channelbase.Room
	Member channelbase.UserID
	// Job is a job's id, or its [channelbase.Turn.Source], which is "job:" and the id.
	Job string
}

// Budgets is the [channelbase.Feature] that records spend, declines turns once
// a budget is spent, and answers /budget. Its methods need no running channel.
type Budgets struct {
	config BudgetConfig
	terms  atomic.Pointer[budgetTerms]
	relay  auditRelay
}

// budgetTerms is the part of the config that a reload replaces.
type budgetTerms struct {
	process *Budget
	rates   budgetRates
	zone    *time.Location
}

// NewBudgets checks a config and brings the tables up to date.
func NewBudgets(ctx context.Context, config BudgetConfig) (*Budgets, error) {
	if config.Store == nil {
		return nil, errors.New("budgets: Store is required")
	}
	stored, err := NewBudgetLedger(ctx, config.Store)
	if err != nil {
		return nil, err
	}
	if config.Ledger == nil {
		config.Ledger = stored
	}
	if config.Clock == nil {
		config.Clock = clockwork.NewRealClock()
	}
	config.Logger = cmp.Or(config.Logger, slog.Default())
	b := &Budgets{config: config, relay: auditRelay{audit: config.Audit}}
	if err := b.Reload(config.Process, config.Prices, config.Timezone); err != nil {
		return nil, err
	}
	return b, nil
}

// Reload replaces the config's Process, Prices and Timezone in every channel,
// or changes nothing if one is bad. The other budgets follow Plan by themselves.
func (b *Budgets) Reload(process *Budget, prices Prices, timezone *time.Location) error {
	if err := process.Validate(); err != nil {
		return fmt.Errorf("budgets: Process.%w", err)
	}
	rates, err := prices.rates()
	if err != nil {
		return fmt.Errorf("budgets: Prices.%w", err)
	}
	b.terms.Store(&budgetTerms{process, rates, cmp.Or(timezone, time.Local)})
	return nil
}

// Attach implements [channelbase.Feature].
func (b *Budgets) Attach(channel *channelbase.ChannelBase) channelbase.Hooks {
	b.relay.attach(channel)
	meter := budgetMeter{b, channel}
	return channelbase.Hooks{
		Admit: meter.admit, Record: meter.record,
		Commands: []channelbase.Command{{
			Name: "budget", Aliases: []string{"预算"}, Usage: "[topup <amount>]", Help: budgetSay.help, Repeatable: true, Run: b.command,
		}},
	}
}

// Balances returns how each of a spender's budgets stands, the widest first.
func (b *Budgets) Balances(ctx context.Context, spender Spender) ([]Balance, error) {
	accounts, err := b.accountsOf(b.relay.channel(spender.Room.Channel), spender)
	if err != nil {
		return nil, err
	}
	return b.config.Ledger.Snapshot(ctx, accounts)
}

// TopUp raises one of a spender's budgets, by tokens or dollars as the budget
// counts, until its window ends.
func (b *Budgets) TopUp(ctx context.Context, scope BudgetScope, spender Spender, figure float64, by channelbase.Member) (balance Balance, err error) {
	account, err := b.account(b.relay.channel(spender.Room.Channel), scope, spender)
	if err != nil {
		return balance, err
	}
	extra, err := account.Unit.amount(figure)
	if err != nil {
		return balance, fmt.Errorf("top up: %w", err)
	}
	err = b.config.Store.Write(ctx, func(tx *store.Tx) error {
		if balance, err = b.config.Ledger.TopUp(tx, account, extra); err != nil {
			return err
		}
		return b.relay.raise(tx, balance.toppedUp(channelbase.Event{Room: spender.Room, Member: by}, extra))
	})
	return balance, err
}

// Reset starts the current window of one of a spender's budgets afresh. The
// history of spend is kept.
func (b *Budgets) Reset(ctx context.Context, scope BudgetScope, spender Spender, by channelbase.Member) error {
	account, err := b.account(b.relay.channel(spender.Room.Channel), scope, spender)
	if err != nil {
		return err
	}
	return b.config.Store.Write(ctx, func(tx *store.Tx) error {
		if err := b.config.Ledger.Reset(tx, account); err != nil {
			return err
		}
		return b.relay.raise(tx, Balance{Account: account}.event(channelbase.Event{Kind: EventBudgetReset, Room: spender.Room, Member: by}))
	})
}
