package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"qtag/channelbase"
	"qtag/governor"
	"qtag/scheduler"
	"qtag/store"
	"qtag/store/sqlite"
)

const manyRooms, manyAuditRows = 10_000, 1_000_000

func roomID(n int) string { return fmt.Sprintf("cid%dQm9vZ3JvdXBpZA==", n) }

// fillState gives every room a job, ten turns, and spend on each of 30 days.
func fillState(b *testing.B, dir string) {
	db, err := sqlite.Open(b.Context(), dir)
	require.NoError(b, err)
	defer db.Close()
	_, err = channelbase.OpenRecords(b.Context(), db, nil)
	require.NoError(b, err)
	_, err = governor.NewBudgets(b.Context(), governor.BudgetConfig{Store: db})
	require.NoError(b, err)

	const id = `'cid' || (i % 10000) || 'Qm9vZ3JvdXBpZA=='`
	for _, table := range []struct {
		rows   int
		insert string
	}{
		{manyRooms, `qtag_rooms (channel, chat, kind, title, peer, reply_handle, active_at, refusal) SELECT 'eng', ` + id + `,
			'group', '项目 Team ' || i, '', HEX(RANDOMBLOB(60)), $2 - i * 7919 % 100000, IIF(i % 500 = 0, 'queue_full', '')`},
		{10 * manyRooms, `qtag_inbox (channel, dedupe_key, chat, route, origin, state, reason, runs, created_at, finished_at, body)
			SELECT 'eng', 'k' || i, ` + id + `, '', 'member', 'answered', '', 1, $2, $2,
			JSON_OBJECT('origin', 'member', 'room', JSON_OBJECT('channel', 'eng', 'id', ` + id + `), 'requests', JSON('[{"sender": {"id": "alice"}}]'))`},
		{1000, `qtag_outbox (channel, chat, priority, turn, purpose, post, created_at, failed_at, last_error, body)
			SELECT 'eng', ` + id + `, 1, i, 'answer', i, $2, $2, 'refused', JSON_OBJECT('text', HEX(RANDOMBLOB(500)))`},
		{30 * manyRooms, `qtag_spend (day, channel, chat, member, title, name, tokens, cost, estimated_tokens, estimated_cost, unpriced)
			SELECT DATE($2 / 1000, 'unixepoch', (i / 10000 - 29) || ' days'), 'eng', ` + id + `, 'u' || (i % 997), '项目 Team ' || (i % 10000), 'Alice', i % 9973, 0, 0, 0, 0`},
	} {
		_, err := db.Exec(b.Context(), `WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < $1) INSERT INTO `+table.insert+` FROM n`,
			table.rows, store.Millis(time.Now()))
		require.NoError(b, err)
	}
	fillJobs(b, db)
	fillAudit(b, db)
}

func largeRoom(n int) channelbase.Room {
	return channelbase.Room{Channel: "eng", Chat: channelbase.Chat{ID: channelbase.ChatID(roomID(n % manyRooms)), Kind: channelbase.ChatGroup}}
}

func fillJobs(b *testing.B, db *store.DB) {
	jobs, err := scheduler.New(b.Context(), scheduler.Config{Store: db})
	require.NoError(b, err)
	var adding errgroup.Group
	adding.SetLimit(64)
	for n := range manyRooms {
		adding.Go(func() error {
			_, err := jobs.Add(b.Context(), scheduler.Spec{Room: largeRoom(n), When: "@in 200h", Prompt: "List the open blockers"})
			return err
		})
	}
	require.NoError(b, adding.Wait())
}

func fillAudit(b *testing.B, db *store.DB) {
	const batch, month = 1000, 30 * 24 * time.Hour
	clock := clockwork.NewFakeClockAt(time.Now().Add(-month))
	audit, err := governor.NewAudit(b.Context(), governor.AuditConfig{Store: db, Clock: clock})
	require.NoError(b, err)
	kinds := []channelbase.EventKind{channelbase.EventRequested, channelbase.EventDecided, channelbase.EventToolCalled}
	for first := 0; first < manyAuditRows; first += batch {
		clock.Advance(month / (manyAuditRows / batch))
		require.NoError(b, db.Write(b.Context(), func(tx *store.Tx) (err error) {
			for n := first; n < first+batch && err == nil; n++ {
				event := channelbase.Event{
					Kind: kinds[n%3], Room: largeRoom(n / 3), TurnID: channelbase.TurnID(n/3 + 1),
					Member: channelbase.Member{ID: channelbase.UserID(fmt.Sprint("u", n/3%997)), Name: "Alice"},
					Tool:   &channelbase.ToolCall{Name: "run_shell_command", Command: fmt.Sprintf("git log --oneline -n %d origin/release", n)},
				}
				if n%20_011 == 0 {
					event.Kind = governor.EventPaused
				}
				err = audit.Record(tx, event)
			}
			return err
		}))
	}
}
