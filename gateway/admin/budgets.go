package admin

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"

	"qtag/channelbase"
	"qtag/governor"
)

var (
	// ListBudgets says how the budgets of a place stand. For a channel, or for
	// everything, that takes in the 200 most recently active rooms.
	ListBudgets = Operation[Spender, []governor.Balance]{http.MethodGet, "/workspace/budgets", (*service).budgets}
	// TopUpBudget raises a budget until its window ends.
	TopUpBudget = Operation[TopUp, governor.Balance]{http.MethodPost, "/workspace/budgets/top-up", (*service).topUp}
	// ListSpend sums what was spent, whether or not a budget was set.
	ListSpend = Operation[SpendQuery, []governor.SpendRow]{http.MethodGet, "/workspace/spend", (*service).spend}
	// ExportSpend is [ListSpend] as CSV.
	ExportSpend = Download[SpendQuery]{"/workspace/spend/export", "text/csv; charset=utf-8", (*service).exportSpend}
)

const listedRooms = 200

// Spender is a place, and perhaps a member's id.
type Spender struct {
	Place
	Member string `json:"member,omitempty"`
}

// TopUp raises the budget of the narrowest thing that it names: the member, the
// room, the channel, or else the whole process.
type TopUp struct {
	Actor
	Spender
	// Amount is in the budget's unit.
	Amount float64 `json:"amount"`
}

// SpendQuery selects spend.
type SpendQuery struct {
	Spender
	// From and To are days such as 2027-01-02, both included.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// By is some of "day,room,member", which is the default.
	By string `json:"by,omitempty"`
	// A Limit of 0 is none.
	Offset int `json:"offset,omitempty"`
	Limit  int `json:"limit,omitempty"`
}

func (s *service) budgets(ctx context.Context, in Spender) ([]governor.Balance, error) {
	room, err := s.locate(ctx, in.Place)
	if err != nil {
		return nil, err
	}
	places := []channelbase.Room{room}
	if room.Channel == "" {
		places = s.channelsAsRooms()
	}
	if room.ID == "" {
		rooms, err := s.records.SearchRooms(ctx, channelbase.RoomFilter{Channel: room.Channel, Limit: listedRooms})
		if err != nil {
			return nil, err
		}
		for _, r := range rooms {
			places = append(places, r.Room)
		}
	}
	return s.balances(ctx, places, channelbase.UserID(in.Member))
}

// channelsAsRooms has a room with no chat for the process, and one for each channel.
func (s *service) channelsAsRooms() []channelbase.Room {
	places := []channelbase.Room{{}}
	for _, name := range s.Settings().Channels.Names() {
		places = append(places, channelbase.Room{Channel: name})
	}
	return places
}

// balances lists each budget of some places once.
func (s *service) balances(ctx context.Context, places []channelbase.Room, member channelbase.UserID) ([]governor.Balance, error) {
	all, seen := []governor.Balance{}, map[string]bool{}
	for _, place := range places {
		balances, err := s.Budgets.Balances(ctx, governor.Spender{Room: place, Member: member})
		if err != nil {
			return nil, err
		}
		for _, balance := range balances {
			if !seen[balance.Key()] {
				all, seen[balance.Key()] = append(all, balance), true
			}
		}
	}
	return all, nil
}

func (s *service) topUp(ctx context.Context, in TopUp) (balance governor.Balance, err error) {
	room, err := s.locate(ctx, in.Place)
	scope := governor.BudgetProcess
	switch {
	case err != nil:
		return balance, err
	case in.Amount <= 0:
		return balance, invalid("amount must be more than 0")
	case in.Member != "" && room.Channel == "":
		return balance, invalid("a member's budget belongs to a channel; name it")
	case in.Member != "":
		scope = governor.BudgetMember
	case room.ID != "":
		scope = governor.BudgetRoom
	case room.Channel != "":
		scope = governor.BudgetChannel
	}
	balance, err = s.Budgets.TopUp(ctx, scope, governor.Spender{Room: room, Member: channelbase.UserID(in.Member)}, in.Amount, in.member())
	return balance, withStatus(http.StatusNotFound, err, governor.ErrNoBudget)
}

func (s *service) spendQuery(ctx context.Context, in SpendQuery) (query governor.SpendQuery, err error) {
	if in.Offset < 0 || in.Limit < 0 {
		return query, invalid("offset and limit cannot be negative")
	}
	by := strings.FieldsFunc(strings.ToLower(in.By), func(r rune) bool { return r == ',' || r == ' ' })
	for _, word := range by {
		if !slices.Contains([]string{"day", "room", "member"}, word) {
			return query, invalid("by: %q is not day, room or member", word)
		}
	}
	room, err := s.locate(ctx, in.Place)
	return governor.SpendQuery{
		From: in.From, To: in.To, Channel: room.Channel, Chat: room.ID, Member: channelbase.UserID(in.Member), Offset: in.Offset, Limit: in.Limit,
		ByDay: slices.Contains(by, "day"), ByRoom: slices.Contains(by, "room"), ByMember: slices.Contains(by, "member"),
	}, err
}

func (s *service) spend(ctx context.Context, in SpendQuery) ([]governor.SpendRow, error) {
	query, err := s.spendQuery(ctx, in)
	if err != nil {
		return nil, err
	}
	rows, err := s.Budgets.Spending(ctx, query)
	return list(rows), err
}

func (s *service) exportSpend(ctx context.Context, w io.Writer, in SpendQuery) error {
	query, err := s.spendQuery(ctx, in)
	if err != nil {
		return err
	}
	return s.Budgets.ExportSpending(ctx, w, query)
}
