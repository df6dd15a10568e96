package governor

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"

	"qtag/internal/typed"
	"qtag/store"
)

// ErrAuditBroken is returned for a trail that is not as it was written.
var ErrAuditBroken = errors.New("the audit trail has been altered")

const (
	auditColumns = `seq, at, turn, kind, channel, chat, member, name, reason, detail, facts, hash`
	// auditSpan is how many rows one line of qtag_audit_spans sums up.
	auditSpan = 1024
	// auditPage is how many rows a long job holds at once.
	auditPage = 256
)

// auditLink is a place in the chain. The zero one comes before the first row.
type auditLink struct {
	seq  int64
	hash string
}

func scanAuditLink(row store.Row) (link auditLink, err error) {
	err = row.Scan(&link.seq, &link.hash)
	return link, err
}

func auditHead(r store.Reader) (auditLink, error) {
	head, _, err := store.One(r, scanAuditLink, `SELECT seq, hash FROM qtag_audit ORDER BY seq DESC LIMIT 1`)
	return head, err
}

func scanAuditRow(row store.Row) (r AuditRow, err error) {
	var at int64
	err = row.Scan(&r.Seq, &at, (*int64)(&r.Turn), (*string)(&r.Kind), &r.Channel, (*string)(&r.Chat), (*string)(&r.Member.ID), &r.Member.Name,
		(*string)(&r.Reason), &r.Detail, (*[]byte)(&r.Facts), &r.Hash)
	r.At = store.Time(at).UTC()
	return r, err
}

// sum puts each text's length ahead of it, so that no two rows encode alike.
func (r *AuditRow) sum(previous string) string {
	encoded := make([]byte, 0, 1024)
	for _, number := range [...]int64{r.Seq, store.Millis(r.At), int64(r.Turn)} {
		encoded = binary.BigEndian.AppendUint64(encoded, uint64(number))
	}
	for _, text := range [...]string{
		previous, string(r.Kind), r.Channel, string(r.Chat), string(r.Member.ID), r.Member.Name, string(r.Reason), r.Detail, string(r.Facts),
	} {
		encoded = append(binary.BigEndian.AppendUint64(encoded, uint64(len(text))), text...)
	}
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])
}

// auditAppend reads the head each time, since another process may have moved it.
func auditAppend(tx *store.Tx, r AuditRow) error {
	head, err := auditHead(tx)
	if err != nil {
		return err
	}
	r.Seq = head.seq + 1
	err = tx.Do(`INSERT INTO qtag_audit (`+auditColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`,
		r.Seq, store.Millis(r.At), int64(r.Turn), string(r.Kind), r.Channel, string(r.Chat), string(r.Member.ID), r.Member.Name,
		string(r.Reason), r.Detail, string(r.Facts), r.sum(head.hash))
	if err != nil || r.Seq%auditSpan != 0 {
		return err
	}
	// The span is there already only if the tail was cut.
	if err := tx.Do(`DELETE FROM qtag_audit_spans WHERE last_seq >= $1`, r.Seq); err != nil {
		return err
	}
	return tx.Do(`INSERT INTO qtag_audit_spans (last_seq, kind, channel, min_at, max_at, min_turn, max_turn)
		SELECT CAST($1 AS BIGINT), kind, channel, MIN(at), MAX(at), COALESCE(MIN(NULLIF(turn, 0)), 0), MAX(turn)
		FROM qtag_audit WHERE seq > $2 GROUP BY kind, channel`, r.Seq, r.Seq-auditSpan)
}

// AuditProof describes the stretch of the trail that was found whole.
type AuditProof struct {
	// Rows is how many were checked. Pruned is how many retention had removed.
	Rows   int64 `json:"rows"`
	Pruned int64 `json:"pruned"`
	// Head is the last row's hash. Keep it somewhere else, for the next check.
	Head string `json:"head"`
}

// Head returns the last row's hash, unchecked, or nothing if there is no row.
func (a *Audit) Head(ctx context.Context) (string, error) {
	head, err := auditHead(a.config.Store.Read(ctx))
	return head.hash, err
}

// Verify checks the chain in constant memory. It returns [ErrAuditBroken],
// naming the row, if one was edited, removed or moved.
//
// A chain with its tail cut off, or hashed afresh, is consistent in itself. To
// find that too, pass as earlier a head that was noted before; it may be empty.
func (a *Audit) Verify(ctx context.Context, earlier string) (proof AuditProof, err error) {
	earlier = typed.Fold(earlier)
	if sum, err := hex.DecodeString(earlier); earlier != "" && (err != nil || len(sum) != sha256.Size) {
		return proof, fmt.Errorf("%q is not a head: that is 64 hexadecimal digits", earlier)
	}
	reader := a.config.Store.Read(ctx)
	at, err := auditCut(reader)
	proof.Pruned = at.seq
	found := earlier == "" || earlier == at.hash
	for after, more := int64(math.MinInt64), true; more && err == nil; after = at.seq {
		read := 0
		err = store.Each(reader, func(stored store.Row) error {
			row, err := scanAuditRow(stored)
			switch {
			case err != nil:
				return fmt.Errorf("%w: the row after %d cannot be read: %w", ErrAuditBroken, at.seq, err)
			case row.Seq != at.seq+1:
				return fmt.Errorf("%w: row %d is missing, and row %d is in its place", ErrAuditBroken, at.seq+1, row.Seq)
			case row.sum(at.hash) != row.Hash:
				return fmt.Errorf("%w: row %d does not match its hash", ErrAuditBroken, row.Seq)
			}
			at, found = auditLink{row.Seq, row.Hash}, found || row.Hash == earlier
			read++
			return nil
		}, `SELECT `+auditColumns+` FROM qtag_audit WHERE seq > $1 ORDER BY seq LIMIT $2`, after, auditPage)
		proof.Rows, more = proof.Rows+int64(read), read == auditPage
		if errors.Is(err, ErrAuditBroken) { // or retention has just overtaken the check
			if cut, cutErr := auditCut(reader); cutErr == nil && cut.seq > at.seq {
				at, proof, found, more, err = cut, AuditProof{Pruned: cut.seq}, found || earlier == cut.hash, true, nil
			}
		}
	}
	if proof.Head = at.hash; err != nil || found {
		return proof, err
	}
	doubt := ""
	if proof.Pruned > 0 {
		doubt = ", unless that row is older than retention"
	}
	return proof, fmt.Errorf("%w: no row has the hash %s, so the tail was cut or the chain rewritten%s", ErrAuditBroken, earlier, doubt)
}
