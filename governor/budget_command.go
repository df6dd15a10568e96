package governor

import (
	"context"
	"errors"
	"slices"
	"time"

	"qtag/channelbase"
	"qtag/internal/markdown"
	"qtag/internal/typed"
	"qtag/store"
)

// Why a /budget was refused.
const (
	budgetNotAdmin channelbase.Reason = "not_admin"
	budgetBadTopUp channelbase.Reason = "bad_top_up"
)

func (b *Budgets) command(ctx context.Context, call *channelbase.Invocation) error {
	verb, rest := typed.Cut(call.Args)
	if next, after := typed.Cut(rest); verb == "top" && next == "up" {
		verb, rest = "topup", after
	}
	switch verb {
	case "", "show", "status":
		return b.show(ctx, call)
	case "topup", "top-up", "add", "追加", "充值":
		return b.topUpFromChat(ctx, call, rest)
	}
	return budgetMisuse(call, channelbase.Text{})
}

func budgetMisuse(call *channelbase.Invocation, problem channelbase.Text) error {
	return &channelbase.Refusal{Reason: budgetBadTopUp, Text: channelbase.Paragraphs(problem, budgetSay.usage.With(call.Channel().CommandName("budget")))}
}

func (b *Budgets) sendersBalances(ctx context.Context, call *channelbase.Invocation) ([]Balance, error) {
	accounts, err := b.accountsOf(call.Channel(), Spender{Room: call.Room, Member: call.Sender.ID})
	if err != nil {
		return nil, err
	}
	return b.config.Ledger.Snapshot(ctx, accounts)
}

func (b *Budgets) show(ctx context.Context, call *channelbase.Invocation) error {
	balances, err := b.sendersBalances(ctx, call)
	if err != nil {
		return err
	}
	day := b.config.Clock.Now().In(b.plan(call.Channel(), call.Room).RoomZone).Format(time.DateOnly)
	rows, err := b.Spending(ctx, SpendQuery{From: day, To: day, Channel: call.Room.Channel, Chat: call.Room.ID, ByDay: true})
	if err != nil {
		return err
	}
	today := append(rows, SpendRow{})[0].Spend
	notes := today.notes(UnitTokens)
	if today.total().Cost > 0 {
		notes = budgetJoin(notes, channelbase.Text{EN: "; %s", ZH: "；%s"}.With(UnitUSD.show(today.total())))
	}
	heading, lines := budgetSay.none, []channelbase.Text{}
	for _, balance := range balances {
		heading, lines = budgetSay.heading, append(lines, balance.line(call.Sender))
	}
	return call.Reply(ctx, channelbase.Paragraphs(budgetSay.today.With(UnitTokens.show(today.total()), notes), heading, channelbase.Lines(lines...)))
}

func (b *Budgets) topUpFromChat(ctx context.Context, call *channelbase.Invocation, args string) error {
	if call.Role < channelbase.RoleAdmin {
		return &channelbase.Refusal{Reason: budgetNotAdmin, Text: budgetSay.notAdmin}
	}
	order, ok := parseBudgetOrder(args)
	if !ok {
		return budgetMisuse(call, channelbase.Text{})
	}
	account, err := b.accountOrdered(ctx, call, order)
	if err != nil {
		return err
	}
	if why := b.barred(call, account.Scope); !why.IsZero() {
		return &channelbase.Refusal{Reason: budgetNotAdmin, Text: why}
	}
	if account.Subject != "" { // a mistyped id would be topped up as readily as a real one
		balances, err := b.config.Ledger.Snapshot(ctx, []Account{account})
		if err != nil {
			return err
		}
		if balances[0].Spend == (Spend{}) {
			return &channelbase.Refusal{Reason: budgetBadTopUp, Text: budgetSay.unknown.With(account.Scope, markdown.Code(markdown.Excerpt(account.Subject, 80)))}
		}
	}
	extra, err := account.Unit.amount(order.figure)
	if err != nil || order.unit != "" && order.unit != account.Unit {
		return &channelbase.Refusal{Reason: budgetBadTopUp, Text: budgetSay.badAmount.With(account.Unit)}
	}
	return call.Commit(ctx, func(tx *store.Tx) (channelbase.Text, error) {
		balance, err := b.config.Ledger.TopUp(tx, account, extra)
		if err != nil {
			return channelbase.Text{}, err
		}
		reply := channelbase.Paragraphs(budgetSay.toppedUp.With(account.Unit.show(extra)), balance.line(call.Sender))
		return reply, call.Channel().Emit(tx, balance.toppedUp(call.Event(EventBudgetToppedUp), extra))
	})
}

// accountOrdered finds the budget that was named, or else the only one that can be meant.
func (b *Budgets) accountOrdered(ctx context.Context, call *channelbase.Invocation, order budgetOrder) (Account, error) {
	if order.scope != "" {
		account, err := b.account(call.Channel(), order.scope, Spender{Room: call.Room, Member: channelbase.UserID(order.subject), Job: order.subject})
		if errors.Is(err, ErrNoBudget) {
			err = &channelbase.Refusal{Reason: budgetBadTopUp, Text: budgetSay.notSet.With(order.scope)}
		}
		return account, err
	}
	balances, err := b.sendersBalances(ctx, call)
	if err != nil {
		return Account{}, err
	}
	// An admin who answers a member's refusal does not mean their own allowance.
	shared := slices.DeleteFunc(slices.Clone(balances), func(b Balance) bool { return b.Scope == BudgetMember })
	exhausted := slices.DeleteFunc(slices.Clone(shared), func(b Balance) bool { return !b.Exhausted() })
	switch {
	case len(balances) == 0:
		return Account{}, &channelbase.Refusal{Reason: budgetBadTopUp, Text: budgetSay.none}
	case len(exhausted) == 1:
		return exhausted[0].Account, nil
	case len(balances) == 1 && len(shared) == 1:
		return shared[0].Account, nil
	}
	return Account{}, budgetMisuse(call, budgetSay.which)
}

// barred says why an admin of this room may not top up a budget: it takes an
// admin of all the rooms that the budget covers.
func (b *Budgets) barred(call *channelbase.Invocation, scope BudgetScope) (why channelbase.Text) {
	outsider := func(channel *channelbase.ChannelBase) bool {
		return !slices.Contains(channel.Settings(channelbase.Chat{}).Admins, call.Sender.ID)
	}
	switch {
	case scope == BudgetProcess && (outsider(call.Channel()) || slices.ContainsFunc(b.relay.latest(), outsider)):
		return budgetSay.notAdminOfAll
	case scope != BudgetRoom && scope != BudgetJob && outsider(call.Channel()):
		return budgetSay.notChannelAdmin
	}
	return why
}
