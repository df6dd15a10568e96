package governor

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"qtag/internal/typed"
)

// budgetOrder is the arguments of a top-up. Only the figure is always there.
type budgetOrder struct {
	figure  float64
	unit    BudgetUnit
	scope   BudgetScope
	subject string
}

// budgetFigure takes a comma only as a separator of thousands, so that "1,5" is
// refused rather than read as fifteen.
var budgetFigure = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\+?(\$?)((?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?)(k|m|万|亿)?(tokens?|usd|美元)?$`)
})

func parseBudgetOrder(args string) (order budgetOrder, ok bool) {
	scopes := map[string]BudgetScope{
		"process": BudgetProcess, "all": BudgetProcess, "全部": BudgetProcess, "channel": BudgetChannel, "渠道": BudgetChannel,
		"room": BudgetRoom, "group": BudgetRoom, "群": BudgetRoom, "member": BudgetMember, "成员": BudgetMember, "job": BudgetJob, "任务": BudgetJob,
	}
	var figure string
	for words := strings.Fields(args); len(words) > 0; words = words[1:] {
		word := typed.Fold(words[0])
		switch scope := scopes[word]; {
		case scope == "":
			if strings.ContainsAny(figure, "0123456789") && strings.ContainsAny(word, "0123456789") {
				return order, false // two numbers
			}
			figure += word
		case order.scope != "":
			return order, false
		case scope != BudgetMember && scope != BudgetJob:
			order.scope = scope
		case len(words) == 1:
			return order, false
		default:
			words = words[1:]
			order.scope, order.subject = scope, words[0]
		}
	}
	parts := budgetFigure().FindStringSubmatch(figure)
	if parts == nil {
		return order, false
	}
	exponent := map[string]string{"k": "e3", "m": "e6", "万": "e4", "亿": "e8"}[parts[3]]
	order.figure, _ = strconv.ParseFloat(strings.ReplaceAll(parts[2], ",", "")+exponent, 64) // too large is infinite
	switch {
	case strings.HasPrefix(parts[4], "token"):
		order.unit = UnitTokens
	case parts[1] != "" || parts[4] != "":
		order.unit = UnitUSD
	}
	return order, !math.IsInf(order.figure, 0) && (parts[1] == "" || order.unit == UnitUSD)
}
