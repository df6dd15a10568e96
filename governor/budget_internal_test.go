package governor

import (
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"qtag/channelbase"
	"qtag/store/storetest"
)

func TestABadBudgetIsRefusedByFieldName(t *testing.T) {
	db := storetest.Open(t)
	for settings, field := range map[string]string{
		`{"unit": " USD", "limit": 0.5, "window": "Month"}`:           "",
		`{"unit": "tokens", "limit": 2e7, "windowMs": 1000}`:          "",
		`{"unit": "tokens", "limit": -1}`:                             "limit",
		`{"unit": "tokens"}`:                                          "limit",
		`{"unit": "tokens", "limit": 1.5}`:                            "limit",
		`{"unit": "usd", "limit": 1e30}`:                              "limit",
		`{"unit": "euro", "limit": 1}`:                                "unit",
		`{"limit": 1}`:                                                "unit",
		`{"unit": "usd", "limit": 1, "window": "week"}`:               "window",
		`{"unit": "usd", "limit": 1, "windowMs": -1}`:                 "windowMs",
		`{"unit": "usd", "limit": 1, "window": "day", "windowMs": 5}`: "windowMs",
	} {
		var budget Budget
		require.NoError(t, json.Unmarshal([]byte(settings), &budget))
		if _, err := NewBudgets(t.Context(), BudgetConfig{Store: db, Process: &budget}); field == "" {
			assert.NoError(t, err, settings)
		} else {
			assert.ErrorContains(t, err, "Process."+field+": ", settings)
		}
	}
	assert.ErrorContains(t, Prices{"small": {Output: -1}}.Validate(), "small.output: ")
}

func TestBudgetWindowsTileTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone, err := time.LoadLocation(rapid.SampledFrom([]string{"Asia/Shanghai", "Asia/Kathmandu", "America/Santiago", "America/Havana", "Europe/Berlin"}).Draw(t, "zone"))
		require.NoError(t, err)
		budget := rapid.SampledFrom([]Budget{{}, {Window: WindowMonth}, {WindowMs: 3_600_000}, {WindowMs: 7 * 86_400_000}}).Draw(t, "budget")
		now := time.Unix(rapid.Int64Range(1.7e9, 2e9).Draw(t, "now"), 0)
		period := budget.period(now, zone)
		require.True(t, !now.Before(period.Start) && now.Before(period.End))
		for range 100 {
			next := budget.period(period.End, zone)
			require.Equal(t, period.Name, budget.period(period.End.Add(-time.Millisecond), zone).Name)
			require.True(t, next.Start.Equal(period.End) && next.Name != period.Name, "%v, then %v", period, next)
			period = next
		}
	})
	zone := time.FixedZone("", 5*3600+1800)
	week := (&Budget{WindowMs: 7 * 86_400_000}).period(time.Date(2027, 1, 2, 12, 0, 0, 0, zone), zone)
	assert.Equal(t, "Mon 2026-12-28 00:00", week.Start.Format("Mon 2006-01-02 15:04"))
}

func TestUsageIsPricedExactly(t *testing.T) {
	rates, err := Prices{"small": {Input: 0.3, Output: 1.2, Cached: new(0.0375)}}.rates()
	require.NoError(t, err)
	for usage, want := range map[channelbase.Usage]Amount{
		{Input: 1000, Cached: 400, Output: 10, Total: 1010}: {1010, 600*300 + 15_000 + 12_000},
		{Input: 10, Output: 10, Total: 30}:                  {30, 3000 + 24_000},
		{Input: 10, Output: 10}:                             {20, 15_000},
		{Total: 10}:                                         {10, 3000},
		{Input: -5, Output: -5, Cached: 9, Total: -10}:      {},
		{Input: math.MaxInt64, Output: math.MaxInt64}:       {2e9, 1500 * Dollar},
	} {
		usage.Model = "small"
		got, priced := rates.value(usage)
		assert.True(t, priced)
		assert.Equal(t, want, got, "%+v", usage)
	}
}

func TestSharesOfSpendAddUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole, members, sum := rapid.Int64Range(0, 1e12).Draw(t, "whole"), rapid.IntRange(1, 100).Draw(t, "members"), int64(0)
		for i := range members {
			sum += Spend{Reported: Amount{Tokens: whole}}.share(i, members).Reported.Tokens
		}
		require.Equal(t, whole, sum)
	})
}

func TestTopUpsAreReadAsTyped(t *testing.T) {
	for args, want := range map[string]budgetOrder{
		"1,000,000":           {figure: 1e6},
		"５０万 群":               {figure: 5e5, scope: BudgetRoom},
		"Channel 1.1K tokens": {figure: 1100, unit: UnitTokens, scope: BudgetChannel},
		"$ 2.5 member AbC1":   {figure: 2.5, unit: UnitUSD, scope: BudgetMember, subject: "AbC1"},
	} {
		order, ok := parseBudgetOrder(args)
		assert.True(t, ok, args)
		assert.Equal(t, want, order)
	}
	for _, args := range []string{"", "-5", "1,5", "5 5", "NaN", "$5 tokens", "5 member", "5 room channel", "1e9"} {
		_, ok := parseBudgetOrder(args)
		assert.False(t, ok, args)
	}
}

func FuzzBudgetOrder(f *testing.F) {
	f.Add("$1,000.5k member bob")
	f.Fuzz(func(t *testing.T, args string) {
		if order, ok := parseBudgetOrder(args); ok {
			assert.True(t, order.figure >= 0 && order.figure <= math.MaxFloat64)
			assert.Equal(t, order.scope == BudgetMember || order.scope == BudgetJob, order.subject != "")
		}
	})
}

func TestBudgetAuditAndPausePhrasesAreInBothLanguages(t *testing.T) {
	verbs := regexp.MustCompile(`%.`)
	for _, table := range []any{budgetSay, auditSay, pauseSay} {
		for field, text := range reflect.ValueOf(table).Fields() {
			en, zh := text.Field(0).String(), text.Field(1).String()
			assert.True(t, en != "" && zh != "", field.Name)
			assert.Equal(t, verbs.FindAllString(en, -1), verbs.FindAllString(zh, -1), field.Name)
		}
	}
}
