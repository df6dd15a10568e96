package governor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/governor"
	"qtag/store/storetest"
)

func TestBoundedPagesOfASearchMissNothing(t *testing.T) {
	db := storetest.Open(t)
	audit, err := governor.NewAudit(t.Context(), governor.AuditConfig{Store: db})
	require.NoError(t, err)
	// Needles stand on both sides of where the first page stops, and retention has taken the first rows.
	_, err = db.Exec(t.Context(), `WITH RECURSIVE n(i) AS (SELECT 5001 UNION ALL SELECT i + 1 FROM n WHERE i < 30000)
		INSERT INTO qtag_audit (seq, at, turn, kind, channel, chat, member, name, reason, detail, facts, hash)
		SELECT i, 1, 0, 'x', 'eng', CASE WHEN i % 1000 = 0 THEN 'quiet' ELSE 'busy' END, 'alice', '', '',
			CASE WHEN i IN (5001, 10000, 10001, 25000, 30000) THEN 'needle' ELSE 'hay' END, '', '' FROM n`)
	require.NoError(t, err)

	for _, c := range []struct {
		filter governor.AuditFilter
		pages  int
	}{
		{governor.AuditFilter{Text: "needle"}, 2},
		{governor.AuditFilter{Text: "needle", Limit: 2}, 3},
		{governor.AuditFilter{Text: "absent"}, 2},
		{governor.AuditFilter{Text: "needle", Member: "alice"}, 2},
		{governor.AuditFilter{Text: "needle", Chat: "quiet"}, 1},
		{governor.AuditFilter{Chat: "quiet", Limit: 5}, 5},
	} {
		whole := c.filter
		whole.Limit = governor.MaxAuditRows
		want, err := audit.Query(t.Context(), whole)
		require.NoError(t, err)
		var got []governor.AuditRow
		pages := 0
		for more := true; more; pages++ {
			page, err := audit.Search(t.Context(), c.filter)
			require.NoError(t, err)
			got, c.filter.Before, more = append(got, page.Rows...), page.Next, page.Next > 0
		}
		assert.Equal(t, want, got, "%+v", c.filter)
		assert.Equal(t, c.pages, pages, "%+v", c.filter)
	}
}
