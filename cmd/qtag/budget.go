package main

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"qtag/gateway/admin"
	"qtag/governor"
)

func budgetCommand() *cobra.Command {
	var query admin.SpendQuery
	queried := func([]string) admin.SpendQuery { return query }
	budget := action(command("budget", "Show how the budgets stand"), admin.ListBudgets,
		func([]string) admin.Spender { return query.Spender }, showBalances)
	placeFlags(budget.PersistentFlags(), &query.Place)
	budget.PersistentFlags().StringVar(&query.Member, "member", "", "a member's user `id`")

	spend := command("spend", "Sum what was spent by day, room and member")
	page := pageFlags(spend)
	budget.Flags().AddFlagSet(spend.Flags())
	action(spend, admin.ListSpend, func([]string) admin.SpendQuery {
		query.Offset, query.Limit = page.offset, page.size()
		return query
	}, paged(page, showSpend))
	for _, cmd := range []*cobra.Command{budget, spend} {
		cmd.Flags().Bool("csv", false, "print spend as CSV")
		cmd.Flags().StringVar(&query.From, "from", "", "the first `day` of spend, such as 2027-01-01")
		cmd.Flags().StringVar(&query.To, "to", "", "the last `day` of spend")
		cmd.Flags().StringVar(&query.By, "by", "", "what to sum spend by (default day,room,member)")
		cmd.MarkFlagsMutuallyExclusive("csv", "json")
	}
	listBudgets, listSpend, exportSpend := budget.RunE, spend.RunE, download(admin.ExportSpend, queried)
	spend.RunE = func(cmd *cobra.Command, args []string) error {
		if isSet(cmd, "csv") {
			query.Offset, query.Limit = page.offset, page.limit
			return exportSpend(cmd, args)
		}
		page.cmd = cmd // It may be "budget" that was typed.
		return listSpend(cmd, args)
	}
	budget.RunE = func(cmd *cobra.Command, args []string) error {
		if isSet(cmd, "csv") || query.From+query.To+query.By != "" {
			return spend.RunE(cmd, args)
		}
		return listBudgets(cmd, args)
	}
	budget.AddCommand(spend, topUpCommand(&query.Spender))
	return budget
}

func topUpCommand(spender *admin.Spender) *cobra.Command {
	var amount float64
	cmd := command("top-up <amount>", "Raise the budget of a member, a room, a channel or the process, until its window ends")
	cmd.PreRunE = func(_ *cobra.Command, args []string) (err error) {
		if amount, err = strconv.ParseFloat(args[0], 64); err != nil {
			return fmt.Errorf("%q is not a plain number of tokens or dollars", args[0])
		}
		return nil
	}
	return action(cmd, admin.TopUpBudget,
		func([]string) admin.TopUp { return admin.TopUp{Actor: actor(), Spender: *spender, Amount: amount} },
		func(s *screen, balance governor.Balance) { showBalances(s, []governor.Balance{balance}) })
}

func showBalances(s *screen, balances []governor.Balance) {
	table(s, balances, "No budget is set.", "BUDGET\tCHANNEL\tOF\tREPORTED\tESTIMATED\tLIMIT\tUNIT\tUSED\tRESETS", func(b governor.Balance) []any {
		figure := func(amount governor.Amount) any {
			if b.Unit == governor.UnitUSD {
				return amount.Cost
			}
			return amount.Tokens
		}
		used := fmt.Sprintf("%d%%", b.Percent())
		if b.Exhausted() {
			used += " (spent)"
		}
		return []any{b.Scope, b.Channel, cmp.Or(b.Subject, string(b.Chat)), figure(b.Reported), figure(b.Estimated), figure(b.Allowance()), b.Unit, used, b.End}
	})
}

func showSpend(s *screen, rows []governor.SpendRow) {
	table(s, rows, "Nothing was spent.", "DAY\tCHANNEL\tROOM\tMEMBER\tTOKENS\tUSD\tESTIMATED TOKENS\tTITLE", func(r governor.SpendRow) []any {
		return []any{r.Day, r.Channel, r.Chat, who(r.Member), r.Reported.Tokens, r.Reported.Cost, r.Estimated.Tokens, r.Title}
	})
}
