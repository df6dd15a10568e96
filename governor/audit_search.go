package governor

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"qtag/store"
)

// auditScan is how many rows one page looks through for a text.
const auditScan = 20_000

// AuditPage is some rows, newest first.
type AuditPage struct {
	Rows []AuditRow `json:"rows"`
	// Next, unless it is 0, says that older rows are yet to be searched. It is the
	// [AuditFilter.Before] of the following page.
	Next int64 `json:"next,omitempty"`
}

// Search is [Audit.Query] in bounded time. It looks for a text in only so many
// rows, so a page may be short, or empty, and still have a Next.
func (a *Audit) Search(ctx context.Context, filter AuditFilter) (AuditPage, error) {
	return a.search(ctx, filter, strings.TrimSpace(filter.Text) != "")
}

func (a *Audit) search(ctx context.Context, filter AuditFilter, bounded bool) (page AuditPage, err error) {
	limit := cmp.Or(filter.Limit, 50)
	if limit < 0 || limit > MaxAuditRows {
		return page, fmt.Errorf("limit: %d is not between 1 and %d", limit, MaxAuditRows)
	}
	reader := a.config.Store.Read(ctx)
	ranges, err := filter.ranges(reader)
	var floor int64
	if bounded && err == nil {
		floor, err = filter.floor(reader, ranges)
	}
	// One row more than is wanted shows whether another page follows.
	for i := len(ranges) - 1; i >= 0 && err == nil && len(page.Rows) <= limit && ranges[i].last > floor; i-- {
		var rows []AuditRow
		rows, err = filter.read(reader, auditRange{max(ranges[i].after, floor), ranges[i].last}, `DESC`, limit+1-len(page.Rows))
		page.Rows = append(page.Rows, rows...)
	}
	if len(page.Rows) > limit {
		page.Rows, page.Next = page.Rows[:limit], page.Rows[limit-1].Seq
	} else if floor > 0 {
		page.Next = floor + 1
	}
	return page, err
}

// floor is the Seq of the newest row that a page leaves unread, or 0.
func (f AuditFilter) floor(r store.Reader, ranges []auditRange) (floor int64, err error) {
	left := int64(auditScan)
	for i := len(ranges) - 1; i >= 0 && floor == 0; i-- {
		if left -= ranges[i].last - ranges[i].after; left < 0 {
			floor = ranges[i].after - left
		}
	}
	if floor == 0 {
		return 0, nil
	}
	// A room's or a member's index may reach much further back for the same work.
	var where auditWhere
	if where.addText(`chat = ?`, string(f.Chat)); f.Chat == "" {
		where.addText(`member = ?`, string(f.Member))
	}
	reach := 0
	if where.sql != "" {
		where.add(`seq <= ?`, ranges[len(ranges)-1].last)
		reach = auditScan / 4 // Its rows are scattered, and so dearer.
	} else {
		where.add(`seq <= ?`, floor) // Retention may have left nothing there.
	}
	indexed, _, err := store.One(r, store.Column[int64], fmt.Sprintf(`SELECT seq FROM qtag_audit%s ORDER BY seq DESC LIMIT 1 OFFSET %d`, where.sql, reach), where.args...)
	return min(floor, indexed), err
}
