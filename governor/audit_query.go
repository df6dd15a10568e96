package governor

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"qtag/channelbase"
	"qtag/store"
)

// MaxAuditRows is the most that one [Audit.Query] returns.
const MaxAuditRows = 1000

// AuditFilter selects rows. Empty fields select all.
type AuditFilter struct {
	Channel string
	Chat    channelbase.ChatID
	Member  channelbase.UserID
	Turn    channelbase.TurnID
	// Kind is a whole kind, or a family: "budget" stands for every "budget.…".
	Kind channelbase.EventKind
	// Since is included and Until is not.
	Since, Until time.Time
	// Text is looked for in the detail, the reason and the member's name. No
	// index helps with it, so narrow a long trail by another field too.
	Text string
	// Before is the Seq of the previous page's last row.
	Before int64
	// Limit defaults to 50. [Audit.Export] ignores it.
	Limit int
}

// Query returns a page of rows, newest first.
func (a *Audit) Query(ctx context.Context, filter AuditFilter) ([]AuditRow, error) {
	page, err := a.search(ctx, filter, false)
	return page.Rows, err
}

// Export writes every selected row as a line of JSON, oldest first, in constant
// memory. It holds nothing of the store while w is busy.
func (a *Audit) Export(ctx context.Context, w io.Writer, filter AuditFilter) error {
	reader := a.config.Store.Read(ctx)
	ranges, err := filter.ranges(reader)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	encoder := json.NewEncoder(out)
	for len(ranges) > 0 {
		page, err := filter.read(reader, ranges[0], `ASC`, auditPage)
		if err != nil {
			return err
		}
		for _, row := range page {
			if err := encoder.Encode(row); err != nil {
				return err
			}
			ranges[0].after = row.Seq
		}
		if len(page) < auditPage {
			ranges = ranges[1:]
		}
	}
	return out.Flush()
}

// auditRange is the rows after one Seq, up to and including another.
type auditRange struct{ after, last int64 }

// ranges lists, in order, the stretches of the trail in which a row might match.
func (f AuditFilter) ranges(r store.Reader) (ranges []auditRange, err error) {
	head, err := auditHead(r)
	if err != nil {
		return nil, err
	}
	if f.Before > 0 {
		head.seq = min(head.seq, f.Before-1)
	}
	var where auditWhere
	f.addKind(&where)
	f.addTimes(&where, `max_at`, `min_at`)
	if f.Chat == "" { // a room's own index does better
		where.addText(`channel = ?`, f.Channel)
	}
	if f.Turn != 0 {
		where.add(`? BETWEEN min_turn AND max_turn`, int64(f.Turn))
	}
	if where.sql == "" {
		return []auditRange{{0, head.seq}}, nil
	}
	summed := head.seq - head.seq%auditSpan
	where.add(`last_seq <= ?`, summed)
	extend := func(next auditRange) {
		if n := len(ranges); n > 0 && ranges[n-1].last == next.after {
			ranges[n-1].last = next.last
		} else {
			ranges = append(ranges, next)
		}
	}
	ends, err := store.All(r, store.Column[int64], `SELECT DISTINCT last_seq + 0 FROM qtag_audit_spans`+where.sql, where.args...)
	slices.Sort(ends)
	for _, last := range ends {
		extend(auditRange{last - auditSpan, last})
	}
	extend(auditRange{summed, head.seq})
	return ranges, err
}

func (f AuditFilter) read(r store.Reader, within auditRange, order string, limit int) ([]AuditRow, error) {
	var where auditWhere
	where.add(`seq > ?`, within.after)
	where.add(`seq <= ?`, within.last)
	where.addText(`channel = ?`, f.Channel)
	where.addText(`chat = ?`, string(f.Chat))
	where.addText(`member = ?`, string(f.Member))
	f.addKind(&where)
	f.addTimes(&where, `at`, `at`)
	if f.Turn != 0 {
		where.add(`turn = ?`, int64(f.Turn))
	}
	if text := strings.TrimSpace(f.Text); text != "" {
		where.addText(`LOWER(detail || ' ' || reason || ' ' || name) LIKE LOWER(?) ESCAPE '!'`, "%"+strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(text)+"%")
	}
	return store.All(r, func(stored store.Row) (AuditRow, error) {
		row, err := scanAuditRow(stored)
		if len(row.Facts) > 0 && !json.Valid(row.Facts) { // an altered trail is when an export matters most
			row.Facts, _ = json.Marshal(string(row.Facts))
		}
		return row, err
	}, `SELECT `+auditColumns+` FROM qtag_audit`+where.sql+` ORDER BY seq `+order+` LIMIT $`+strconv.Itoa(len(where.args)+1), append(where.args, limit)...)
}

func (f AuditFilter) addKind(where *auditWhere) {
	if kind := strings.TrimRight(string(f.Kind), ".*"); strings.Contains(kind, ".") {
		where.addText(`kind = ?`, kind)
	} else {
		where.addText(`(kind = ? OR SUBSTR(kind, 1, LENGTH(?) + 1) = ? || '.')`, kind)
	}
}

func (f AuditFilter) addTimes(where *auditWhere, latest, earliest string) {
	if !f.Since.IsZero() {
		where.add(latest+` >= ?`, store.Millis(f.Since))
	}
	if !f.Until.IsZero() {
		where.add(earliest+` < ?`, store.Millis(f.Until))
	}
}

// auditWhere builds a WHERE clause of only the conditions in use, so that the
// database can choose its index by them.
type auditWhere struct {
	sql  string
	args []any
}

// add appends a condition in which each "?" stands for the value.
func (w *auditWhere) add(condition string, value any) {
	joiner := ` AND `
	if w.sql == "" {
		joiner = ` WHERE `
	}
	w.args = append(w.args, value)
	w.sql += joiner + strings.ReplaceAll(condition, "?", "$"+strconv.Itoa(len(w.args)))
}

// addText is add, unless the value is empty.
func (w *auditWhere) addText(condition, value string) {
	if value != "" {
		w.add(condition, store.Text(value))
	}
}
