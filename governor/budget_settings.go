package governor

import (
	"errors"
	"fmt"
	"math"
	"time"

	"qtag/internal/typed"
)

// Budget caps what may be spent in each window.
type Budget struct {
	Unit BudgetUnit `json:"unit"`
	// Limit is in tokens, or in dollars.
	Limit float64 `json:"limit"`
	// Window defaults to [WindowDay].
	Window BudgetWindow `json:"window,omitempty"`
	// WindowMs is a window of any fixed length, in place of Window.
	WindowMs int64 `json:"windowMs,omitempty"`
}

// BudgetUnit is what a [Budget] counts.
type BudgetUnit string

// The units. Dollars need a [Price] for the model.
const (
	UnitTokens BudgetUnit = "tokens"
	UnitUSD    BudgetUnit = "usd"
)

// UnmarshalText takes a unit in any case.
func (u *BudgetUnit) UnmarshalText(text []byte) error {
	*u = BudgetUnit(typed.Fold(string(text)))
	return nil
}

// BudgetWindow is a period of the calendar.
type BudgetWindow string

// The windows. They turn over at midnight.
const (
	WindowDay   BudgetWindow = "day"
	WindowMonth BudgetWindow = "month"
)

// UnmarshalText takes a window in any case.
func (w *BudgetWindow) UnmarshalText(text []byte) error {
	*w = BudgetWindow(typed.Fold(string(text)))
	return nil
}

const (
	// These keep every sum, times a hundred for a percentage, inside an int64.
	maxBudgetTokens = 1e15
	maxBudgetUSD    = 1e7

	maxBudgetWindowMs = 10 * 366 * 24 * 60 * 60 * 1000
)

// Validate says what is wrong, starting with the field's name in the settings
// file. A nil budget is no budget, and is valid.
func (b *Budget) Validate() error {
	switch {
	case b == nil:
		return nil
	case b.Unit != UnitTokens && b.Unit != UnitUSD:
		return fmt.Errorf("unit: %q is neither %q nor %q", b.Unit, UnitTokens, UnitUSD)
	case b.Window != "" && b.Window != WindowDay && b.Window != WindowMonth:
		return fmt.Errorf("window: %q is neither %q nor %q; for another length use windowMs", b.Window, WindowDay, WindowMonth)
	case b.WindowMs < 0 || b.WindowMs > maxBudgetWindowMs:
		return fmt.Errorf("windowMs: %d is not between a millisecond and ten years", b.WindowMs)
	case b.Limit == 0: // elsewhere in the settings, zero turns a limit off
		return errors.New("limit: it must be above zero; for no limit leave the budget out, and to stop all spend use a pause")
	case b.WindowMs != 0 && b.Window != "":
		return errors.New("windowMs: give either this or window")
	}
	if _, err := b.Unit.amount(b.Limit); err != nil {
		return fmt.Errorf("limit: %w", err)
	}
	return nil
}

// amount turns a figure in the unit into integers.
func (u BudgetUnit) amount(figure float64) (Amount, error) {
	switch {
	case !(figure > 0):
		return Amount{}, fmt.Errorf("%v is not above zero", figure)
	case u == UnitUSD && figure > maxBudgetUSD, figure > maxBudgetTokens:
		return Amount{}, fmt.Errorf("%v is too large", figure)
	case u == UnitUSD:
		return Amount{Cost: max(1, USD(math.Round(figure*float64(Dollar))))}, nil
	case figure != math.Trunc(figure):
		return Amount{}, fmt.Errorf("%v is not a whole number of tokens", figure)
	}
	return Amount{Tokens: int64(figure)}, nil
}

// of returns the side of an amount that the unit counts.
func (u BudgetUnit) of(a Amount) int64 {
	if u == UnitUSD {
		return int64(a.Cost)
	}
	return a.Tokens
}

// Period is one window of a budget.
type Period struct {
	// Name tells the window from the budget's others, as "2027-01-02" does.
	Name  string    `json:"period"`
	Start time.Time `json:"start"`
	End   time.Time `json:"resetsAt"`
}

// period returns the window that holds a moment.
func (b *Budget) period(now time.Time, zone *time.Location) Period {
	now = now.In(zone)
	year, month, day := now.Date()
	switch {
	case b.WindowMs > 0:
		// Counted from a Monday's midnight, so that hours and weeks start where people expect.
		origin := time.Date(1973, time.January, 1, 0, 0, 0, 0, budgetStandardZone(zone)).UnixMilli()
		start := now.UnixMilli() - (now.UnixMilli()-origin)%b.WindowMs
		return Period{fmt.Sprintf("%d+%d", start, b.WindowMs), time.UnixMilli(start).In(zone), time.UnixMilli(start + b.WindowMs).In(zone)}
	case b.Window == WindowMonth:
		return Period{now.Format("2006-01"), budgetMidnight(year, month, 1, zone), budgetMidnight(year, month+1, 1, zone)}
	}
	return Period{now.Format(time.DateOnly), budgetMidnight(year, month, day, zone), budgetMidnight(year, month, day+1, zone)}
}

// budgetStandardZone is a zone without its daylight saving, which would make
// windows of a fixed length overlap.
func budgetStandardZone(zone *time.Location) *time.Location {
	_, january := time.Date(2026, time.January, 1, 0, 0, 0, 0, zone).Zone()
	_, july := time.Date(2026, time.July, 1, 0, 0, 0, 0, zone).Zone()
	return time.FixedZone("", min(january, july))
}

// budgetMidnight is a day's first moment, also where the clocks skip 00:00.
func budgetMidnight(year int, month time.Month, day int, zone *time.Location) time.Time {
	midnight := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if midnight.Hour() > 12 {
		_, midnight = midnight.ZoneBounds()
	}
	return midnight
}
