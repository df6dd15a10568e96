package governor

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"qtag/channelbase"
	"qtag/internal/typed"
)

// USD is money in billionths of a dollar, so that sums are exact.
type USD int64

// Dollar is one US dollar.
const Dollar USD = 1e9

// String gives the exact number of dollars, with at least two decimals.
func (u USD) String() string {
	sign := ""
	if u < 0 {
		sign, u = "-", -u
	}
	text := fmt.Sprintf("%s%d.%09d", sign, int64(u/Dollar), int64(u%Dollar))
	cents := len(text) - 7
	return text[:cents] + strings.TrimRight(text[cents:], "0")
}

// MarshalJSON writes a number of dollars.
func (u USD) MarshalJSON() ([]byte, error) { return []byte(u.String()), nil }

// UnmarshalJSON reads a number of dollars.
func (u *USD) UnmarshalJSON(text []byte) error {
	dollars, err := strconv.ParseFloat(string(text), 64)
	*u = USD(math.Round(dollars * float64(Dollar)))
	return err
}

// Price is what a model costs, in dollars for a million tokens.
type Price struct {
	Input  float64 `json:"input"`
	Output float64 `json:"output"`
	// Cached is for input that the provider had cached. It defaults to Input.
	Cached *float64 `json:"cached,omitempty"`
}

// Prices are by model name, in any case. "*" prices every other model, and
// usage that names none.
type Prices map[string]Price

// Validate says what is wrong, starting with the model and the field.
func (p Prices) Validate() error {
	_, err := p.rates()
	return err
}

// budgetRate is a price in millionths of a dollar for a million tokens.
type budgetRate struct{ input, output, cached int64 }

type budgetRates map[string]budgetRate

func (p Prices) rates() (budgetRates, error) {
	const maxPrice = 1e6
	rates := budgetRates{}
	var problems []error
	for model, price := range p {
		read := func(field string, dollars float64) int64 {
			if !(dollars >= 0 && dollars <= maxPrice) {
				problems = append(problems, fmt.Errorf("%s.%s: %v is not a price in dollars for a million tokens", model, field, dollars))
			}
			return int64(math.Round(dollars * 1e6))
		}
		rate := budgetRate{input: read("input", price.Input), output: read("output", price.Output)}
		if rate.cached = rate.input; price.Cached != nil {
			rate.cached = read("cached", *price.Cached)
		}
		if _, twice := rates[typed.Fold(model)]; twice {
			problems = append(problems, fmt.Errorf("%s: the model is listed twice", model))
		}
		rates[typed.Fold(model)] = rate
	}
	return rates, errors.Join(problems...)
}

// value returns what usage comes to, and whether its model has a price.
func (r budgetRates) value(usage channelbase.Usage) (amount Amount, priced bool) {
	// An agent's wild figure must neither give credit nor overflow a sum.
	const maxTokens, maxCost = 1e9, 1e5 * Dollar
	sane := func(tokens int64) int64 { return min(max(tokens, 0), maxTokens) }
	input, output := sane(usage.Input), sane(usage.Output)
	cached := min(sane(usage.Cached), input)
	amount.Tokens = max(sane(usage.Total), input+output)

	rate, priced := r[typed.Fold(usage.Model)]
	if !priced {
		rate, priced = r["*"]
	}
	// What only the total holds is thinking, which is billed as output. If the
	// total is all that is known, the cheaper rate keeps the cost a lower bound.
	restRate := rate.output
	if input+output == 0 {
		restRate = min(rate.input, rate.output)
	}
	var whole, thousandths int64
	for _, part := range [...]struct{ tokens, rate int64 }{
		{input - cached, rate.input}, {cached, rate.cached}, {output, rate.output}, {amount.Tokens - input - output, restRate},
	} {
		whole += part.tokens * (part.rate / 1000)
		thousandths += part.tokens * (part.rate % 1000)
	}
	amount.Cost = min(USD(whole+(thousandths+500)/1000), maxCost)
	return amount, priced
}
