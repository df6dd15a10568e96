package admin

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"qtag/governor"
)

// ListSpendDays sums each day's spend and names the rooms that spent most, the latest day first.
var ListSpendDays = Operation[DayRange, SpendDays]{http.MethodGet, "/workspace/spend/days", (*service).spendDays}

const (
	roomsADay = 50
	// A page ends at whichever of these it reaches first.
	daysAPage, sumsAPage = 100, 3000
)

// DayRange is a place, and days such as 2027-01-02, both included and both required.
type DayRange struct {
	Place
	From string `json:"from"`
	To   string `json:"to"`
}

// SpendDays is a page of the days on which anything was spent.
type SpendDays struct {
	Days []SpendDay `json:"days"`
	// Next, if set, is the To of the following page.
	Next string `json:"next,omitempty"`
}

// SpendDay is a day's total, with its 50 busiest rooms and how many More there are.
type SpendDay struct {
	Day string `json:"day"`
	governor.Spend
	Rooms []governor.SpendRow `json:"rooms"`
	More  int                 `json:"more,omitempty"`
}

func (s *service) spendDays(ctx context.Context, in DayRange) (SpendDays, error) {
	page := SpendDays{Days: []SpendDay{}}
	from, badFrom := time.Parse(time.DateOnly, in.From)
	to, badTo := time.Parse(time.DateOnly, in.To)
	if badFrom != nil || badTo != nil || to.Before(from) {
		return page, invalid("from and to must be days such as 2027-01-02, in that order")
	}
	room, err := s.locate(ctx, in.Place)
	for days, sums := 0, 0; err == nil && !to.Before(from); days, to = days+1, to.AddDate(0, 0, -1) {
		day := to.Format(time.DateOnly)
		if days == daysAPage || sums >= sumsAPage {
			page.Next = day
			break
		}
		var rooms []governor.SpendRow
		rooms, err = s.Budgets.Spending(ctx, governor.SpendQuery{From: day, To: day, Channel: room.Channel, Chat: room.ID, ByRoom: true})
		if sums += len(rooms); len(rooms) > 0 {
			page.Days = append(page.Days, sumDay(day, rooms))
		}
	}
	return page, err
}

func sumDay(day string, rooms []governor.SpendRow) SpendDay {
	shown := min(len(rooms), roomsADay)
	sum := SpendDay{Day: day, Rooms: rooms[:shown], More: len(rooms) - shown}
	for _, room := range rooms {
		sum.Spend = sum.Plus(room.Spend)
	}
	slices.SortFunc(rooms, func(a, b governor.SpendRow) int {
		return cmp.Compare(b.Reported.Tokens+b.Estimated.Tokens, a.Reported.Tokens+a.Estimated.Tokens)
	})
	return sum
}
