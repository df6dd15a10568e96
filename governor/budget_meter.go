package governor

import (
	"context"
	"slices"
	"time"

	"qtag/channelbase"
	"qtag/store"
)

// budgetBytesPerToken is about right for English, code and UTF-8 Chinese alike.
const budgetBytesPerToken = 4

// budgetMeter is the hooks of [Budgets] in one channel.
type budgetMeter struct {
	*Budgets
	channel *channelbase.ChannelBase
}

// budgetPayers are the members whom a turn is charged to. A job is charged to
// its creator, or scheduling would be a way round a member's budget. Upkeep is
// nobody's.
func budgetPayers(turn *channelbase.Turn) []channelbase.Member {
	if turn.Origin == channelbase.OriginUpkeep {
		return []channelbase.Member{{}}
	}
	return turn.Senders()
}

func (m budgetMeter) turnAccounts(plan BudgetPlan, now time.Time, turn *channelbase.Turn) ([]Account, error) {
	job := ""
	if turn.Origin == channelbase.OriginJob {
		job = turn.Source
	}
	return m.accounts(plan, now, turn.Room, job, budgetPayers(turn)...)
}

func (m budgetMeter) admit(ctx context.Context, turn *channelbase.Turn) error {
	accounts, err := m.turnAccounts(m.plan(m.channel, turn.Room), m.config.Clock.Now(), turn)
	if len(accounts) == 0 || err != nil {
		return err
	}
	exhausted, err := m.config.Ledger.Admit(ctx, accounts)
	if len(exhausted) == 0 || err != nil {
		return err
	}
	refusal := &channelbase.Refusal{Reason: ReasonBudget}
	var lines []channelbase.Text
	for _, balance := range exhausted {
		lines = append(lines, balance.line(turn.Senders()...))
		if balance.End.After(refusal.Until) {
			refusal.Until = balance.End
		}
	}
	advice := budgetSay.declinedAdvice.With(m.channel.CommandName("budget"))
	if len(turn.Senders()) > 1 && exhausted[0].Scope == BudgetMember {
		advice = budgetSay.declinedTogether
	}
	refusal.Text = channelbase.Paragraphs(budgetSay.declined, channelbase.Lines(lines...), advice)
	return refusal
}

func (m budgetMeter) record(tx *store.Tx, event channelbase.Event) error {
	switch {
	case event.Kind == channelbase.EventUsage:
		amount, priced := m.terms.Load().rates.value(event.Usage)
		return m.debit(tx, event, Spend{Reported: amount}, priced)
	case event.Kind == channelbase.EventFinished && event.Outcome.Exchanged > 0:
		if usage := event.Outcome.Usage; usage.Total > 0 || usage.Input > 0 || usage.Output > 0 {
			return nil
		}
		tokens := int64(event.Outcome.Exchanged+budgetBytesPerToken-1) / budgetBytesPerToken
		amount, priced := m.terms.Load().rates.value(channelbase.Usage{Model: event.Outcome.Usage.Model, Total: tokens})
		return m.debit(tx, event, Spend{Estimated: amount}, priced)
	case event.Kind == channelbase.EventUndelivered && !event.Answer:
		return budgetOweAlert(tx, event)
	}
	return nil
}

// debit charges a turn's spend to the history and to every budget over it. The
// members of a merged turn share it equally.
func (m budgetMeter) debit(tx *store.Tx, event channelbase.Event, spend Spend, priced bool) error {
	tokens := spend.Reported.Tokens + spend.Estimated.Tokens
	if tokens == 0 {
		return nil
	}
	if !priced {
		spend.Unpriced = tokens
	}
	plan, payers := m.plan(m.channel, event.Room), budgetPayers(event.Turn)
	day := event.At.In(plan.RoomZone).Format(time.DateOnly)
	for i, payer := range payers {
		if err := spendRecord(tx, day, event.Room, payer, spend.share(i, len(payers))); err != nil {
			return err
		}
	}
	accounts, err := m.turnAccounts(plan, event.At, event.Turn)
	if err != nil {
		return err
	}
	var news budgetNews
	for _, account := range accounts {
		charge := spend
		if account.Scope == BudgetMember {
			charge = spend.share(slices.IndexFunc(payers, func(p channelbase.Member) bool { return string(p.ID) == account.Subject }), len(payers))
		}
		balance, err := m.config.Ledger.Debit(tx, account, charge)
		if err != nil {
			return err
		}
		news.note(event, balance, charge)
	}
	m.announce(tx, event, news)
	return nil
}

// share is the i-th of n equal parts, which add up to the whole.
func (s Spend) share(i, n int) Spend {
	part := func(whole int64) int64 { return (whole + int64(n-1-i)) / int64(n) }
	split := func(a Amount) Amount { return Amount{part(a.Tokens), USD(part(int64(a.Cost)))} }
	return Spend{split(s.Reported), split(s.Estimated), part(s.Unpriced)}
}
