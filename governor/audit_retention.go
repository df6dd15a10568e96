package governor

import (
	"context"
	"fmt"
	"time"

	"qtag/channelbase"
	"qtag/internal/lanes"
	"qtag/store"
)

// EventAuditPruned is the row that retention leaves. It names the last row
// removed, so the chain itself vouches for where it starts.
const EventAuditPruned channelbase.EventKind = "audit.pruned"

const (
	auditCutFormat = "removed up to row %d with hash %s"
	// auditPruneBatch keeps each write short, since messages wait behind it.
	auditPruneBatch = 1024
)

// auditCut returns the last link that retention removed.
func auditCut(r store.Reader) (cut auditLink, err error) {
	detail, found, err := store.One(r, store.Column[string], `SELECT detail FROM qtag_audit WHERE kind = 'audit.pruned' ORDER BY seq DESC LIMIT 1`)
	if !found {
		return cut, err
	}
	if _, err := fmt.Sscanf(detail, auditCutFormat, &cut.seq, &cut.hash); err != nil {
		return cut, fmt.Errorf("%w: the record of retention cannot be read", ErrAuditBroken)
	}
	return cut, nil
}

// Run prunes now and every hour, until ctx ends.
func (a *Audit) Run(ctx context.Context) error {
	prune := func(ctx context.Context) error {
		_, err := a.Prune(ctx)
		return err
	}
	lanes.Every(ctx, a.config.Clock, time.Hour, prune, func(err error) { a.config.Logger.Error("cannot remove expired audit rows", "error", err) })
	return nil
}

// Prune removes the oldest rows, up to the first that is within retention. It
// checks them first and stops at one that was altered, or backdating a row would
// be a way to have it removed.
func (a *Audit) Prune(ctx context.Context) (removed int, err error) {
	if a.config.Retention == 0 {
		return 0, nil
	}
	expiry := a.config.Clock.Now().Add(-a.config.Retention)
	for batch := auditPruneBatch; batch == auditPruneBatch; removed += batch {
		if batch, err = a.pruneBatch(ctx, expiry); err != nil {
			return removed, err
		}
	}
	return removed, nil
}

func (a *Audit) pruneBatch(ctx context.Context, expiry time.Time) (removed int, err error) {
	reader := a.config.Store.Read(ctx)
	start, err := auditCut(reader)
	if err != nil {
		return 0, err
	}
	rows, err := store.All(reader, scanAuditRow, `SELECT `+auditColumns+` FROM qtag_audit ORDER BY seq LIMIT $1`, auditPruneBatch)
	if err != nil || len(rows) == 0 || !rows[0].At.Before(expiry) {
		return 0, err
	}
	end := start
	var broken error
	for _, row := range rows {
		if !row.At.Before(expiry) {
			break
		}
		if row.sum(end.hash) != row.Hash {
			broken = fmt.Errorf("%w: row %d is kept, since it does not follow from the one before", ErrAuditBroken, row.Seq)
			break
		}
		end = auditLink{row.Seq, row.Hash}
	}
	err = a.config.Store.Write(ctx, func(tx *store.Tx) error {
		if now, err := auditCut(tx); err != nil || now != start { // another process is pruning
			return err
		}
		if broken != nil {
			return broken
		}
		err := auditAppend(tx, AuditRow{At: a.config.Clock.Now(), Kind: EventAuditPruned, Detail: fmt.Sprintf(auditCutFormat, end.seq, end.hash)})
		if err == nil {
			err = tx.Do(`DELETE FROM qtag_audit_spans WHERE last_seq <= $1`, end.seq)
		}
		if err != nil {
			return err
		}
		removed = int(end.seq - start.seq)
		return tx.Do(`DELETE FROM qtag_audit WHERE seq <= $1`, end.seq)
	})
	return removed, err
}
