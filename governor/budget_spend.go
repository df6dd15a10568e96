package governor

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"qtag/channelbase"
	"qtag/store"
)

// SpendQuery selects and sums the history of spend. Empty fields select all.
type SpendQuery struct {
	// From and To are days such as "2027-01-02", both included. A room's days
	// are those of its own time zone.
	From, To string
	Channel  string
	Chat     channelbase.ChatID
	Member   channelbase.UserID
	// ByDay, ByRoom and ByMember say what gets a row of its own. With none of
	// them set, all do.
	ByDay, ByRoom, ByMember bool
	// Offset and Limit pick a page of the sums. A Limit of 0 is none.
	Offset, Limit int
}

// SpendRow is a sum of spend. What it was not summed by is empty, as is the
// member of a turn that nobody asked for.
type SpendRow struct {
	Day     string             `json:"day,omitempty"`
	Channel string             `json:"channel,omitempty"`
	Chat    channelbase.ChatID `json:"chat,omitempty"`
	Title   string             `json:"title,omitempty"`
	Member  channelbase.Member `json:"member,omitzero"`
	Spend
}

func spendRecord(tx *store.Tx, day string, room channelbase.Room, member channelbase.Member, spend Spend) error {
	return tx.Do(`INSERT INTO qtag_spend (`+ledgerColumns+`, day, channel, chat, member, title, name) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
		ON CONFLICT (day, channel, chat, member) DO UPDATE SET tokens = qtag_spend.tokens + $1, cost = qtag_spend.cost + $2,
			estimated_tokens = qtag_spend.estimated_tokens + $3, estimated_cost = qtag_spend.estimated_cost + $4, unpriced = qtag_spend.unpriced + $5`,
		spend.values(day, room.Channel, store.Text(string(room.ID)), store.Text(string(member.ID)), store.Text(room.Title), store.Text(member.Name))...)
}

// ExportSpending writes [Budgets.Spending] as CSV in UTF-8, with a byte order
// mark so that Excel reads Chinese names. A cell that a spreadsheet would run as
// a formula, or turn into a number, starts with an apostrophe.
func (b *Budgets) ExportSpending(ctx context.Context, w io.Writer, query SpendQuery) error {
	rows, err := b.Spending(ctx, query) // a slow reader must not hold one of the store's few connections
	if err != nil {
		return err
	}
	if _, err := io.WriteString(w, "\uFEFFday,channel,chat,room,member,name,tokens,usd,estimated_tokens,estimated_usd,unpriced_tokens\n"); err != nil {
		return err
	}
	out := csv.NewWriter(w)
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	for _, r := range rows {
		err := out.Write([]string{
			r.Day, spendCell(r.Channel), spendCell(string(r.Chat)), spendCell(r.Title), spendCell(string(r.Member.ID)), spendCell(r.Member.Name),
			number(r.Reported.Tokens), r.Reported.Cost.String(), number(r.Estimated.Tokens), r.Estimated.Cost.String(), number(r.Unpriced),
		})
		if err != nil {
			return err
		}
	}
	out.Flush()
	return out.Error()
}

// spendCell keeps text as text. Ids made of digits would lose their leading
// zeros and their last digits.
func spendCell(text string) string {
	// Where the list separator is a semicolon or a tab, one inside a name starts a cell.
	text = strings.Map(func(r rune) rune {
		switch {
		case r == ';':
			return '；'
		case unicode.IsControl(r):
			return ' '
		}
		return r
	}, text)
	if first, _ := utf8.DecodeRuneInString(text); text == "" || unicode.IsLetter(first) {
		return text
	}
	return "'" + text
}

// Spending returns sums of spend, ordered by day, room and member. It is
// recorded whether or not a budget is set, and a reset does not touch it.
func (b *Budgets) Spending(ctx context.Context, q SpendQuery) ([]SpendRow, error) {
	for field, day := range map[string]string{"from": q.From, "to": q.To} {
		if _, err := time.Parse(time.DateOnly, day); day != "" && err != nil {
			return nil, fmt.Errorf("%s: %q is not a day such as 2027-01-02", field, day)
		}
	}
	all := !q.ByDay && !q.ByRoom && !q.ByMember
	var columns, groups []string
	for _, by := range []struct {
		wanted                 bool
		group, columns, absent string
	}{
		{q.ByDay, `day`, `day`, `''`},
		{q.ByRoom, `channel, chat`, `channel, chat, MAX(title)`, `'', '', ''`},
		{q.ByMember, `member`, `member, MAX(name)`, `'', ''`},
	} {
		if all || by.wanted {
			columns, groups = append(columns, by.columns), append(groups, by.group)
		} else {
			columns = append(columns, by.absent)
		}
	}
	var where auditWhere
	if q.From == q.To { // one day's rooms can then be looked up, rather than scanned
		where.addText(`day = ?`, q.From)
	} else {
		where.addText(`day >= ?`, q.From)
		where.addText(`day <= ?`, q.To)
	}
	where.addText(`channel = ?`, q.Channel)
	where.addText(`chat = ?`, string(q.Chat))
	where.addText(`member = ?`, string(q.Member))
	sums := `CAST(SUM(` + strings.ReplaceAll(ledgerColumns, `, `, `) AS BIGINT), CAST(SUM(`) + `) AS BIGINT)`
	grouping, page := strings.Join(groups, `, `), fmt.Sprintf(` LIMIT $%d OFFSET $%d`, len(where.args)+1, len(where.args)+2)
	return store.All(b.config.Store.Read(ctx), func(row store.Row) (r SpendRow, err error) {
		err = row.Scan(r.targets(&r.Day, &r.Channel, &r.Chat, &r.Title, &r.Member.ID, &r.Member.Name)...)
		return r, err
	}, `SELECT `+sums+`, `+strings.Join(columns, `, `)+` FROM qtag_spend`+where.sql+` GROUP BY `+grouping+` ORDER BY `+grouping+page,
		append(where.args, cmp.Or(q.Limit, math.MaxInt32), q.Offset)...)
}

// Plus returns the sum of two spends.
func (s Spend) Plus(other Spend) Spend {
	add := func(a, b Amount) Amount { return Amount{a.Tokens + b.Tokens, a.Cost + b.Cost} }
	return Spend{add(s.Reported, other.Reported), add(s.Estimated, other.Estimated), s.Unpriced + other.Unpriced}
}
