package governor

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"qtag/channelbase"
)

// plan is the config's, with its zones filled in. channel may be nil.
func (b *Budgets) plan(channel *channelbase.ChannelBase, room channelbase.Room) (plan BudgetPlan) {
	if b.config.Plan != nil && room.Channel != "" {
		plan = b.config.Plan(room)
	}
	if channel != nil && plan.ChannelZone == nil {
		plan.ChannelZone = channel.Settings(channelbase.Chat{}).Timezone
	}
	if channel != nil && plan.RoomZone == nil {
		plan.RoomZone = channel.Settings(room.Chat).Timezone
	}
	plan.ChannelZone = cmp.Or(plan.ChannelZone, b.terms.Load().zone)
	plan.RoomZone = cmp.Or(plan.RoomZone, plan.ChannelZone)
	return plan
}

// accounts lists what applies at a moment, the widest first.
func (b *Budgets) accounts(plan BudgetPlan, now time.Time, room channelbase.Room, job string, members ...channelbase.Member) (accounts []Account, err error) {
	add := func(budget *Budget, zone *time.Location, account Account) {
		if problem := budget.Validate(); problem != nil {
			err = fmt.Errorf("the %s budget's %w", account.Scope, problem)
		} else if budget != nil {
			account.Budget, account.Period = *budget, budget.period(now, zone)
			accounts = append(accounts, account)
		}
	}
	terms := b.terms.Load()
	add(terms.process, terms.zone, Account{Scope: BudgetProcess})
	add(plan.Channel, plan.ChannelZone, Account{Scope: BudgetChannel, Channel: room.Channel})
	if room.ID != "" {
		add(plan.Room, plan.RoomZone, Account{Scope: BudgetRoom, Channel: room.Channel, Chat: room.ID})
	}
	for _, member := range members {
		if member.ID != "" {
			add(plan.Member, plan.ChannelZone, Account{Scope: BudgetMember, Channel: room.Channel, Subject: string(member.ID)})
		}
	}
	if room.ID != "" && job != "" {
		add(plan.Job, plan.RoomZone, Account{Scope: BudgetJob, Channel: room.Channel, Chat: room.ID, Subject: strings.TrimPrefix(job, "job:")})
	}
	return accounts, err
}

func (b *Budgets) accountsOf(channel *channelbase.ChannelBase, s Spender) ([]Account, error) {
	return b.accounts(b.plan(channel, s.Room), b.config.Clock.Now(), s.Room, s.Job, channelbase.Member{ID: s.Member})
}

func (b *Budgets) account(channel *channelbase.ChannelBase, scope BudgetScope, s Spender) (Account, error) {
	accounts, err := b.accountsOf(channel, s)
	for _, account := range accounts {
		if account.Scope == scope {
			return account, err
		}
	}
	return Account{}, cmp.Or(err, fmt.Errorf("%s: %w", scope, ErrNoBudget))
}
