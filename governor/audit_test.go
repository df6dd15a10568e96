package governor_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jonboulle/clockwork"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/governor"
	"qtag/store"
	"qtag/store/storetest"
)

func TestAToolCallIsTheRunningMembersAlthoughAnotherQueuedLater(t *testing.T) {
	ledgerTest(t, governor.BudgetConfig{}, func(t *testing.T, b *ledgerBed) {
		b.ask(ledgerOps, "alice", "wait run deploy use 5")
		b.ask(ledgerOps, "bob", "hello")
		chatter := b.Message(ledgerOps, "bob", "lunch?")
		chatter.Addressed = false
		b.Deliver(chatter)
		b.posts(ledgerOps, func() { time.Sleep(time.Minute) })

		var trail []string
		for _, row := range slices.Backward(b.rows(governor.AuditFilter{})) {
			trail = append(trail, fmt.Sprint(row.Kind, " ", row.Turn, " ", row.Member, " ", row.Detail))
		}
		assert.Equal(t, []string{
			fmt.Sprintf("task.requested T1 {alice Alice} sha256:%x", sha256.Sum256([]byte("wait run deploy use 5"))),
			fmt.Sprintf("task.requested T2 {bob Bob} sha256:%x", sha256.Sum256([]byte("hello"))),
			"tool.decided T1 {alice Alice} allow: deploy",
			"tool.called T1 {alice Alice} deploy",
		}, trail)
		assert.Contains(t, string(b.rows(governor.AuditFilter{Kind: channelbase.EventDecided})[0].Facts), `"by":{"id":"root"}`)
	}, ledgerAllowTools)
}

func TestAToolDoesNotRunIfItsAuditRowCannotBeWritten(t *testing.T) {
	ledgerTest(t, governor.BudgetConfig{}, func(t *testing.T, b *ledgerBed) {
		allowed := make(chan bool, 1)
		b.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
			turn.Work(ctx, time.Second)
			allowed <- turn.Shell(ctx, "deploy")
			return nil
		})
		b.ask(ledgerOps, "alice", "go")
		b.exec(`DROP TABLE qtag_audit`)
		assert.NotEmpty(t, b.posts(ledgerOps, func() { assert.False(t, <-allowed) }), "the room is told")
	}, ledgerAllowTools)
}

func TestAuditRowsHoldNoSecretsPromptsOrFileContents(t *testing.T) {
	ledgerTest(t, governor.BudgetConfig{}, func(t *testing.T, b *ledgerBed) {
		b.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
			turn.Shell(ctx, "login \x00\xff"+ledgerSecret)
			turn.Shell(ctx, strings.Repeat("x", 16<<10-8)+ledgerSecret)
			turn.Call(ctx, channelbase.ToolCall{Name: "write_file", Kind: channelbase.ToolEdit, Paths: []string{"a.txt"}, Input: []byte(`{"content":"private"}`)})
			turn.Call(ctx, channelbase.ToolCall{Name: "web_fetch", Kind: channelbase.ToolFetch, Input: []byte(`{"url":"https://example.com/a","prompt":"private"}`)})
			turn.Text("private")
			return nil
		})
		b.ask(ledgerOps, "alice", "private")
		b.dispatch(channelbase.OriginJob, "job:a", "private")
		require.NoError(t, b.Config.Store.Write(t.Context(), func(tx *store.Tx) error {
			return b.Channel.Emit(tx, channelbase.Event{Kind: "host.custom", Room: ledgerRoom(ledgerOps), Detail: ledgerSecret})
		}))

		var export strings.Builder
		require.NoError(t, b.audit.Export(t.Context(), &export, governor.AuditFilter{}))
		for _, hidden := range []string{"s3cret", "private"} {
			assert.NotContains(t, export.String(), hidden)
		}
		for _, shown := range []string{"[redacted]", "write_file a.txt", "web_fetch https://example.com/a", "host.custom", "job:a: answered"} {
			assert.Contains(t, export.String(), shown)
		}
		_, err := b.audit.Verify(t.Context(), "")
		assert.NoError(t, err)
	}, ledgerAllowTools)
}

func TestTheAuditCommandShowsTheRoomsOwnRows(t *testing.T) {
	ledgerTest(t, governor.BudgetConfig{}, func(t *testing.T, b *ledgerBed) {
		assert.Contains(t, b.ask(ledgerOps, "bob", "/audit"), "Nothing")
		b.ask(ledgerOps, "alice", "run `![x](y)")
		b.ask(ledgerDev, "bob", "run elsewhere")
		shown := b.ask(ledgerOps, "bob", "/audit ２")
		assert.Equal(t, 2, strings.Count(shown, "\n- "))
		assert.Contains(t, shown, "01-01 08:00:00 tool.called T2 Alice `alice` `` `![x](y) ``")
		assert.NotContains(t, shown, "elsewhere")
		assert.Contains(t, b.ask(ledgerOps, "bob", "/audit -1"), "from 1 to 50")
	}, ledgerAllowTools)
}

// auditTrail is an audit with no channel, and a clock that its rows move on by a second each.
type auditTrail struct {
	*governor.Audit
	db    *store.DB
	clock *clockwork.FakeClock
}

var auditEpoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func newAuditTrail(tb testing.TB, rows int, retention time.Duration) auditTrail {
	tb.Helper()
	trail := auditTrail{db: storetest.Open(tb), clock: clockwork.NewFakeClockAt(auditEpoch)}
	var err error
	trail.Audit, err = governor.NewAudit(tb.Context(), governor.AuditConfig{Store: trail.db, Clock: trail.clock, Retention: retention})
	require.NoError(tb, err)
	for batch := 0; batch < rows; batch += 10_000 {
		require.NoError(tb, trail.db.Write(tb.Context(), func(tx *store.Tx) (err error) {
			for seq := batch + 1; seq <= min(rows, batch+10_000) && err == nil; seq++ {
				trail.clock.Advance(time.Second)
				err = trail.Record(tx, auditEvent(seq))
			}
			return err
		}))
	}
	return trail
}

func auditEvent(seq int) channelbase.Event {
	event := channelbase.Event{
		Kind: []channelbase.EventKind{"task.requested", "tool.decided", "tool.called"}[seq%3], TurnID: channelbase.TurnID(seq / 3),
		Room:   channelbase.Room{Channel: "main", Chat: channelbase.Chat{ID: channelbase.ChatID(fmt.Sprint("room-", seq/3%2000))}},
		Member: channelbase.Member{ID: channelbase.UserID(fmt.Sprint("member-", seq/3%97))}, Detail: fmt.Sprintf("git show %064d", seq),
	}
	if seq%1500 == 0 {
		event.Kind, event.Room.Channel, event.Detail = "budget.alert", "quiet", "95% Used"
	}
	return event
}

func TestVerifyFindsAnEditedDeletedOrReorderedRow(t *testing.T) {
	for statement, names := range map[string]string{
		`UPDATE qtag_audit SET member = 'bob' WHERE seq = 5`:             "row 5 ",
		`UPDATE qtag_audit SET at = at + 1 WHERE seq = 300`:              "row 300 ",
		`UPDATE qtag_audit SET facts = '{' WHERE seq = 257`:              "row 257 ",
		`UPDATE qtag_audit SET name = member, member = '' WHERE seq = 9`: "row 9 ",
		`DELETE FROM qtag_audit WHERE seq = 1`:                           "row 1 ",
		`DELETE FROM qtag_audit WHERE seq = 257`:                         "row 257 ",
		`UPDATE qtag_audit SET seq = -1 WHERE seq = 300`:                 "row -1 ",
		`UPDATE qtag_audit SET seq = seq + 1000 WHERE seq IN (7, 8);` +
			`UPDATE qtag_audit SET seq = 1015 - seq WHERE seq > 1000`: "row 7 ",
	} {
		trail := newAuditTrail(t, 300, 0)
		for part := range strings.SplitSeq(statement, ";") {
			_, err := trail.db.Exec(t.Context(), part)
			require.NoError(t, err)
		}
		_, err := trail.Verify(t.Context(), "")
		assert.ErrorIs(t, err, governor.ErrAuditBroken, statement)
		assert.ErrorContains(t, err, names, statement)
		assert.NoError(t, trail.Export(t.Context(), &strings.Builder{}, governor.AuditFilter{}), statement)
	}
}

func TestAnEarlierHeadRevealsACutTail(t *testing.T) {
	trail := newAuditTrail(t, 10, 0)
	head, err := trail.Head(t.Context())
	require.NoError(t, err)
	require.NoError(t, trail.Append(t.Context(), channelbase.Event{Kind: "state.backed_up", Member: ledgerOperator}))
	proof, err := trail.Verify(t.Context(), " "+strings.ToUpper(head)+"\r\n")
	require.NoError(t, err)
	assert.EqualValues(t, 11, proof.Rows)

	_, err = trail.db.Exec(t.Context(), `DELETE FROM qtag_audit WHERE seq >= 10`)
	require.NoError(t, err)
	require.NoError(t, trail.Append(t.Context(), channelbase.Event{Kind: "state.backed_up"}))
	_, err = trail.Verify(t.Context(), head)
	assert.ErrorIs(t, err, governor.ErrAuditBroken)
	_, err = trail.Verify(t.Context(), head[:10])
	assert.ErrorContains(t, err, "not a head")
}

func TestRetentionKeepsTheChainVerifiable(t *testing.T) {
	trail := newAuditTrail(t, 2100, 599*time.Second)
	head, err := trail.Head(t.Context())
	require.NoError(t, err)
	removed, err := trail.Prune(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 1500, removed)
	proof, err := trail.Verify(t.Context(), head)
	require.NoError(t, err)
	assert.Equal(t, [2]int64{1500, 602}, [2]int64{proof.Pruned, proof.Rows})

	trail.clock.Advance(time.Hour)
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		assert.NoError(t, trail.clock.BlockUntilContext(ctx, 1))
	}()
	require.NoError(t, trail.Run(ctx))
	proof, err = trail.Verify(t.Context(), proof.Head)
	require.NoError(t, err)
	assert.EqualValues(t, 1, proof.Rows)
}

func TestRetentionHidesNoTampering(t *testing.T) {
	for _, statement := range []string{`DELETE FROM qtag_audit WHERE seq = 6`, `UPDATE qtag_audit SET at = 1 WHERE seq = 6`} {
		trail := newAuditTrail(t, 10, 4*time.Second)
		_, err := trail.Prune(t.Context())
		require.NoError(t, err)
		_, err = trail.db.Exec(t.Context(), statement)
		require.NoError(t, err)
		trail.clock.Advance(2 * time.Second)
		_, err = trail.Prune(t.Context())
		assert.ErrorIs(t, err, governor.ErrAuditBroken)
		_, err = trail.Verify(t.Context(), "")
		assert.ErrorContains(t, err, "row 6 ")
	}
}

func TestAuditQueriesAndExportsAgreeWithAPlainScan(t *testing.T) {
	const rows = 3200
	trail := newAuditTrail(t, rows, 0)
	at := func(seq int) time.Time { return auditEpoch.Add(time.Duration(seq) * time.Second) }
	rapid.Check(t, func(t *rapid.T) {
		since := rapid.IntRange(0, rows).Draw(t, "since")
		until, like := since+rapid.IntRange(1, 300).Draw(t, "length"), auditEvent(since)
		filter := rapid.SampledFrom([]governor.AuditFilter{
			{Since: at(since), Until: at(until)}, {Since: at(since), Until: at(until), Kind: "tool"}, {Turn: like.TurnID + 1},
			{Channel: "quiet"}, {Kind: "budget.alert", Since: at(since)}, {Channel: "main", Chat: like.Room.ID},
			{Member: like.Member.ID, Kind: "tool.called"}, {Text: "% used"},
		}).Draw(t, "filter")
		var want, exported, paged []int64
		for seq := 1; seq <= rows; seq++ {
			e := auditEvent(seq)
			if !at(seq).Before(filter.Since) && (filter.Until.IsZero() || seq < until) && strings.HasPrefix(string(e.Kind), string(filter.Kind)) &&
				(filter.Turn == 0 || filter.Turn == e.TurnID) && (filter.Chat == "" || filter.Chat == e.Room.ID) && strings.HasPrefix(e.Room.Channel, filter.Channel) &&
				(filter.Member == "" || filter.Member == e.Member.ID) && strings.Contains(strings.ToLower(e.Detail), filter.Text) {
				want = append(want, int64(seq))
			}
		}
		var export strings.Builder
		require.NoError(t, trail.Export(t.Context(), &export, filter))
		for line := range strings.Lines(export.String()) {
			var row governor.AuditRow
			require.NoError(t, json.Unmarshal([]byte(line), &row))
			exported = append(exported, row.Seq)
		}
		for more := true; more; {
			page, err := trail.Query(t.Context(), filter)
			require.NoError(t, err)
			for _, row := range page {
				paged, filter.Before = append(paged, row.Seq), row.Seq
			}
			more = len(page) > 0
		}
		slices.Reverse(paged)
		require.Equal(t, want, exported)
		require.Equal(t, want, paged)
	})
}
