package channelbase

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"qtag/internal/typed"
	"qtag/store"
)

// PairingKind says what is being paired.
type PairingKind string

// What can be paired.
const (
	PairUser  PairingKind = "user"
	PairGroup PairingKind = "group"
)

// Pairing is a user or a group that asked to be admitted.
type Pairing struct {
	Channel string      `json:"channel"`
	Kind    PairingKind `json:"kind"`
	// ID is the user's or the group's, and Name what it called itself.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Code and ExpiresAt are set while it waits, and ApprovedAt afterwards.
	Code       string    `json:"code,omitempty"`
	ExpiresAt  time.Time `json:"expiresAt,omitzero"`
	ApprovedAt time.Time `json:"approvedAt,omitzero"`
}

// ErrNoPairing is returned for a code or an id that matches nothing.
var ErrNoPairing = errors.New("no such pairing")

const (
	pairingLife = time.Hour
	// Strangers must be able neither to fill the store nor to spend the
	// platform's call quota, so codes and replies are bounded.
	maxOpenPairings = 100
	maxPairingTold  = 3
)

// offerPairing returns what to tell a stranger or a new group, if anything.
func (e *env) offerPairing(tx *store.Tx, a arrival) (Text, error) {
	kind, subject, name := PairUser, string(a.Sender.ID), a.Sender.Name
	if a.access.Room != "" {
		kind, subject, name = PairGroup, string(a.Chat.ID), a.Chat.Title
	}
	if err := tx.Do(`DELETE FROM qtag_pairings WHERE channel = $1 AND approved_at = 0 AND expires_at <= $2`, e.name, e.now()); err != nil {
		return Text{}, err
	}
	others, _, err := store.One(tx, store.Column[int], `SELECT COUNT(*) FROM qtag_pairings WHERE channel = $1 AND approved_at = 0 AND subject <> $2`, e.name, subject)
	if err != nil || others >= maxOpenPairings {
		return Text{}, err
	}
	code, tell, err := store.One(tx, store.Column[string], `
		INSERT INTO qtag_pairings (channel, kind, subject, name, code, told, expires_at) VALUES ($1, $2, $3, $4, $5, 1, $6)
		ON CONFLICT (channel, kind, subject) DO UPDATE SET told = qtag_pairings.told + 1
		WHERE qtag_pairings.told < $7 AND qtag_pairings.approved_at = 0 RETURNING code`,
		e.name, kind, subject, store.Text(name), newPairingCode(), store.Millis(e.clock.Now().Add(pairingLife)), maxPairingTold)
	if !tell {
		return Text{}, err
	}
	if kind == PairGroup {
		return say.pairGroup.With(code), nil
	}
	return say.pairUser.With(code), nil
}

// newPairingCode leaves out I and O, which get misread as digits.
func newPairingCode() string { return strings.NewReplacer("I", "8", "O", "9").Replace(rand.Text()[:8]) }

func scanPairing(row store.Row) (p Pairing, err error) {
	var expires, approved int64
	err = row.Scan(&p.Channel, &p.Kind, &p.ID, &p.Name, &p.Code, &expires, &approved)
	p.ExpiresAt, p.ApprovedAt = store.Time(expires), store.Time(approved)
	return p, err
}

const pairingColumns = ` channel, kind, subject, name, code, expires_at, approved_at `

// Pairings lists the codes that wait and the pairings that were approved.
func (r *Records) Pairings(ctx context.Context, channel string) ([]Pairing, error) {
	return store.All(r.db.Read(ctx), scanPairing, `SELECT`+pairingColumns+`FROM qtag_pairings
		WHERE $1 IN ('', channel) AND (approved_at > 0 OR expires_at > $2) ORDER BY approved_at, expires_at, subject`, channel, r.now())
}

// ApprovePairing admits whoever was given a code, from their next message on.
// The code may be typed in any case or width, with spaces or hyphens.
func (r *Records) ApprovePairing(ctx context.Context, channel, code string) (Pairing, error) {
	code = strings.ToUpper(strings.NewReplacer(" ", "", "-", "").Replace(typed.Fold(code)))
	var approved Pairing
	err := r.db.Write(ctx, func(tx *store.Tx) (err error) {
		var found bool
		approved, found, err = store.One(tx, scanPairing, `UPDATE qtag_pairings SET approved_at = $3, code = '', expires_at = 0
			WHERE $1 IN ('', channel) AND code = $2 AND approved_at = 0 AND expires_at > $3 RETURNING`+pairingColumns, channel, store.Text(code), r.now())
		if err == nil && !found {
			err = fmt.Errorf("code %q is wrong, used, or over an hour old: %w", code, ErrNoPairing)
		}
		return err
	})
	return approved, err
}

// RevokePairing withdraws the approval, or the code, of a user or a group.
func (r *Records) RevokePairing(ctx context.Context, channel, id string) error {
	removed, err := r.db.Exec(ctx, `DELETE FROM qtag_pairings WHERE $1 IN ('', channel) AND subject = $2`, channel, store.Text(id))
	if err == nil && removed == 0 {
		err = fmt.Errorf("id %q: %w", id, ErrNoPairing)
	}
	return err
}

// standing is the stored [Standing].
type standing struct {
	db      *store.DB
	channel string
}

func (s standing) Paired(ctx context.Context, kind PairingKind, id string) (bool, error) {
	_, paired, err := store.One(s.db.Read(ctx), store.Column[int],
		`SELECT 1 FROM qtag_pairings WHERE channel = $1 AND kind = $2 AND subject = $3 AND approved_at > 0`, s.channel, kind, id)
	return paired, err
}

func (s standing) Groups(ctx context.Context, user UserID) ([]ChatID, error) {
	return store.All(s.db.Read(ctx), store.Column[ChatID], `SELECT chat FROM qtag_members WHERE channel = $1 AND member = $2`, s.channel, user)
}
