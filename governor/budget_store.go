package governor

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"qtag/store"
)

// ledgerKeep is how long a window's row outlives it.
const ledgerKeep = 7 * 24 * time.Hour

// ledgerColumns are those of a [Spend], in the order of its targets.
const ledgerColumns = `tokens, cost, estimated_tokens, estimated_cost, unpriced`

var ledgerSchema = store.Schema{Name: "budgets", Steps: []string{`
	CREATE TABLE qtag_budgets (
		account          TEXT PRIMARY KEY,
		ends_at          BIGINT NOT NULL,
		tokens           BIGINT NOT NULL,
		cost             BIGINT NOT NULL,
		estimated_tokens BIGINT NOT NULL,
		estimated_cost   BIGINT NOT NULL,
		unpriced         BIGINT NOT NULL,
		extra_tokens     BIGINT NOT NULL,
		extra_cost       BIGINT NOT NULL
	);
	CREATE INDEX qtag_budgets_end ON qtag_budgets (ends_at);

	CREATE TABLE qtag_budget_alerts (
		channel TEXT NOT NULL,
		chat    TEXT NOT NULL,
		turn    BIGINT NOT NULL,
		owed    BOOLEAN NOT NULL,
		ends_at BIGINT NOT NULL,
		en      TEXT NOT NULL,
		zh      TEXT NOT NULL,
		PRIMARY KEY (channel, chat)
	);

	CREATE TABLE qtag_spend (
		day              TEXT NOT NULL,
		channel          TEXT NOT NULL,
		chat             TEXT NOT NULL,
		member           TEXT NOT NULL,
		title            TEXT NOT NULL,
		name             TEXT NOT NULL,
		tokens           BIGINT NOT NULL,
		cost             BIGINT NOT NULL,
		estimated_tokens BIGINT NOT NULL,
		estimated_cost   BIGINT NOT NULL,
		unpriced         BIGINT NOT NULL,
		PRIMARY KEY (day, channel, chat, member)
	);
	CREATE INDEX qtag_spend_room ON qtag_spend (channel, chat, day)`,
}}

// storedLedger keeps a row for each account and nothing in memory, so that
// processes which share a store share their budgets.
type storedLedger struct{ db *store.DB }

// NewBudgetLedger returns the ledger that [Budgets] uses by default, for a host
// that wants to wrap it.
func NewBudgetLedger(ctx context.Context, db *store.DB) (BudgetLedger, error) {
	if err := db.Migrate(ctx, ledgerSchema); err != nil {
		return nil, err
	}
	return storedLedger{db}, nil
}

func (s *Spend) targets(more ...any) []any {
	return append([]any{&s.Reported.Tokens, (*int64)(&s.Reported.Cost), &s.Estimated.Tokens, (*int64)(&s.Estimated.Cost), &s.Unpriced}, more...)
}

func (s Spend) values(more ...any) []any {
	return append([]any{s.Reported.Tokens, int64(s.Reported.Cost), s.Estimated.Tokens, int64(s.Estimated.Cost), s.Unpriced}, more...)
}

func (l storedLedger) Admit(ctx context.Context, accounts []Account) ([]Balance, error) {
	// Watching a context would cost more than this query does.
	balances, err := l.Snapshot(context.WithoutCancel(ctx), accounts)
	return slices.DeleteFunc(balances, func(b Balance) bool { return !b.Exhausted() }), err
}

func (l storedLedger) Snapshot(ctx context.Context, accounts []Account) ([]Balance, error) {
	return ledgerRead(l.db.Read(ctx), accounts...)
}

func ledgerRead(r store.Reader, accounts ...Account) ([]Balance, error) {
	if len(accounts) == 0 {
		return nil, nil
	}
	balances, keys, lookups := make([]Balance, len(accounts)), make([]any, len(accounts)), make([]string, len(accounts))
	for i, account := range accounts {
		balances[i].Account, keys[i] = account, account.Key()
		lookups[i] = `SELECT ` + ledgerColumns + `, extra_tokens, extra_cost, ` + strconv.Itoa(i) + ` FROM qtag_budgets WHERE account = $` + strconv.Itoa(i+1)
	}
	err := store.Each(r, func(row store.Row) error {
		var b Balance
		var i int64
		err := row.Scan(b.targets(&b.TopUp.Tokens, (*int64)(&b.TopUp.Cost), &i)...)
		balances[i].Spend, balances[i].TopUp = b.Spend, b.TopUp
		return err
	}, strings.Join(lookups, ` UNION ALL `), keys...)
	if err != nil {
		return nil, err
	}
	return balances, nil
}

func (l storedLedger) Debit(tx *store.Tx, account Account, spend Spend) (Balance, error) {
	return l.add(tx, account, spend, Amount{})
}

func (l storedLedger) TopUp(tx *store.Tx, account Account, extra Amount) (Balance, error) {
	return l.add(tx, account, Spend{}, extra)
}

func (storedLedger) add(tx *store.Tx, account Account, spend Spend, extra Amount) (Balance, error) {
	values := spend.values(extra.Tokens, int64(extra.Cost), account.Key())
	balance, found, err := store.One(tx, func(row store.Row) (Balance, error) {
		b := Balance{Account: account}
		err := row.Scan(b.targets(&b.TopUp.Tokens, (*int64)(&b.TopUp.Cost))...)
		return b, err
	}, `UPDATE qtag_budgets SET tokens = tokens + $1, cost = cost + $2, estimated_tokens = estimated_tokens + $3,
			estimated_cost = estimated_cost + $4, unpriced = unpriced + $5, extra_tokens = extra_tokens + $6, extra_cost = extra_cost + $7
		WHERE account = $8 RETURNING `+ledgerColumns+`, extra_tokens, extra_cost`, values...)
	if found || err != nil {
		return balance, err
	}
	// Each new window clears old ones away, so the table needs no timer.
	if err := tx.Do(`DELETE FROM qtag_budgets WHERE ends_at < $1`, store.Millis(account.Start.Add(-ledgerKeep))); err != nil {
		return balance, err
	}
	return Balance{account, spend, extra}, tx.Do(`INSERT INTO qtag_budgets (`+ledgerColumns+`, extra_tokens, extra_cost, account, ends_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`, append(values, store.Millis(account.End))...)
}

func (storedLedger) Reset(tx *store.Tx, account Account) error {
	return tx.Do(`DELETE FROM qtag_budgets WHERE account = $1`, account.Key())
}
