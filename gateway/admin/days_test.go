package admin

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/gateway/settings"
	"qtag/governor"
	"qtag/store/storetest"
)

func TestDaysOfSpendComeInPagesAndSumEveryRoom(t *testing.T) {
	db := storetest.Open(t)
	budgets, err := governor.NewBudgets(t.Context(), governor.BudgetConfig{Store: db})
	require.NoError(t, err)
	_, err = db.Exec(t.Context(), `WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 5999)
		INSERT INTO qtag_spend (day, channel, chat, member, title, name, tokens, cost, estimated_tokens, estimated_cost, unpriced)
		SELECT '2027-01-0' || (1 + i / 2000), 'eng', 'c' || (i % 2000), '', '', '', i % 2000, 0, 1, 0, 0 FROM n`)
	require.NoError(t, err)
	s := &service{Config: Config{Features: Features{Budgets: budgets}, Settings: noSettings}}

	page, err := s.spendDays(t.Context(), DayRange{From: "2026-12-30", To: "2027-01-05"})
	require.NoError(t, err)
	require.Len(t, page.Days, 2)
	day := page.Days[0]
	assert.Equal(t, []any{"2027-01-03", int64(1999 * 1000), int64(2000), 1950}, []any{day.Day, day.Reported.Tokens, day.Estimated.Tokens, day.More})
	assert.EqualValues(t, "c1999", day.Rooms[0].Chat)

	page, err = s.spendDays(t.Context(), DayRange{From: "2026-12-30", To: page.Next})
	require.NoError(t, err)
	require.Len(t, page.Days, 1)
	assert.Equal(t, "2027-01-01", page.Days[0].Day)
	assert.Empty(t, page.Next)

	_, err = s.spendDays(t.Context(), DayRange{From: "2027-01-05", To: "2027-01-01"})
	assert.ErrorContains(t, err, "in that order")
}

func noSettings() *settings.File { return &settings.File{} }

func TestEveryMeaningIsInBothLanguages(t *testing.T) {
	for reason, meaning := range meanings {
		assert.True(t, meaning.EN != "" && meaning.ZH != "", reason)
	}
}
