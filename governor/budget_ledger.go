package governor

import (
	"context"
	"fmt"

	"qtag/channelbase"
	"qtag/store"
)

// BudgetLedger keeps what each budget has spent. [Budgets] works out which
// accounts a turn falls under and what its usage is worth; a ledger only counts.
//
// Methods that take a transaction may find it undone and be called again. A
// ledger that keeps its counts elsewhere applies them in [store.Tx.AfterCommit].
type BudgetLedger interface {
	// Admit returns the accounts that stand in a turn's way. None admits it.
	Admit(ctx context.Context, accounts []Account) (exhausted []Balance, err error)
	// Debit adds to what an account has spent, and returns its new balance.
	Debit(tx *store.Tx, account Account, spend Spend) (Balance, error)
	// Snapshot returns a balance for each account, in order.
	Snapshot(ctx context.Context, accounts []Account) ([]Balance, error)
	// TopUp raises an account's limit, and returns its new balance.
	TopUp(tx *store.Tx, account Account, extra Amount) (Balance, error)
	// Reset forgets an account's spend and top-ups.
	Reset(tx *store.Tx, account Account) error
}

// BudgetScope says whose spend a budget counts.
type BudgetScope string

// The scopes. A member's budget covers all of a channel's rooms.
const (
	BudgetProcess BudgetScope = "process"
	BudgetChannel BudgetScope = "channel"
	BudgetRoom    BudgetScope = "room"
	BudgetMember  BudgetScope = "member"
	BudgetJob     BudgetScope = "job"
)

// Account is one budget in one window. Fields beyond its scope are empty.
type Account struct {
	Scope   BudgetScope        `json:"scope"`
	Channel string             `json:"channel,omitempty"`
	Chat    channelbase.ChatID `json:"chat,omitempty"`
	// Subject is the member's or the job's id.
	Subject string `json:"subject,omitempty"`
	Budget
	Period
}

// Key identifies the account. It leaves out the limit and the unit, so that
// changing those in the settings forgets nothing.
func (a Account) Key() string {
	return fmt.Sprintf("%s %s %q %q %q", a.Name, a.Scope, a.Channel, a.Chat, a.Subject)
}

// Amount is a quantity in both units.
type Amount struct {
	Tokens int64 `json:"tokens"`
	Cost   USD   `json:"usd"`
}

// Spend is usage, by how well it is known.
type Spend struct {
	// Reported is what the agent said it used. Nothing else can decline a turn.
	Reported Amount `json:"reported"`
	// Estimated is guessed from the length of turns that reported nothing.
	Estimated Amount `json:"estimated"`
	// Unpriced is how many of all those tokens had no [Price].
	Unpriced int64 `json:"unpricedTokens"`
}

// Balance is how an account stands.
type Balance struct {
	Account
	Spend
	TopUp Amount `json:"topUp"`
}

// Allowance is the limit with its top-ups, in the budget's unit.
func (b Balance) Allowance() Amount {
	limit, _ := b.Unit.amount(b.Limit) // a bad limit allows nothing
	return Amount{limit.Tokens + b.TopUp.Tokens, limit.Cost + b.TopUp.Cost}
}

// Exhausted reports whether reported usage has reached the allowance.
func (b Balance) Exhausted() bool { return b.Unit.of(b.Reported) >= b.Unit.of(b.Allowance()) }

// Percent is how much of the allowance is used, estimates included.
func (b Balance) Percent() int64 { return b.percent(b.used(b.Spend)) }

func (b Balance) used(s Spend) int64 { return b.Unit.of(s.Reported) + b.Unit.of(s.Estimated) }

func (b Balance) percent(used int64) int64 {
	const most = 1 << 56 // times a hundred, it still fits
	return min(used, most) * 100 / max(1, b.Unit.of(b.Allowance()))
}
