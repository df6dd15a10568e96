package governor

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/jonboulle/clockwork"

	"qtag/channelbase"
	"qtag/internal/secret"
	"qtag/store"
)

// AuditConfig describes an [Audit]. Only Store is required.
type AuditConfig struct {
	Store *store.DB
	// Retention is how long [Audit.Run] and [Audit.Prune] keep rows. Zero is for ever.
	Retention time.Duration
	// Secrets are masked in every row, along with those of the row's channel.
	Secrets []string
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Clock defaults to the real one.
	Clock clockwork.Clock
}

// Audit is the [channelbase.Feature] that keeps a hash-chained trail of who did
// what, and answers /audit. A row is stored in the same write as what it tells
// of. Its methods need no running channel.
type Audit struct {
	config AuditConfig
	masker *secret.Masker
}

// AuditRow is one entry in the trail.
type AuditRow struct {
	// Seq counts rows from 1, with no gaps.
	Seq     int64                 `json:"seq"`
	At      time.Time             `json:"at"`
	Kind    channelbase.EventKind `json:"kind"`
	Channel string                `json:"channel,omitempty"`
	Chat    channelbase.ChatID    `json:"chat,omitempty"`
	// Member is whose doing it was: for a tool, the member whose turn was running.
	Member channelbase.Member `json:"member,omitzero"`
	Turn   channelbase.TurnID `json:"turn,omitempty"`
	Reason channelbase.Reason `json:"reason,omitempty"`
	// Detail says what happened, in plain text.
	Detail string `json:"detail,omitempty"`
	// Facts is an object with the particulars of a turn or a tool call, if any.
	Facts json.RawMessage `json:"facts,omitempty"`
	// Hash covers this row and, through the hash before it, all earlier ones.
	Hash string `json:"hash"`
}

// Each index costs every row a page of the log, so there are only two.
// qtag_audit_spans stands in for those on time, turn, channel and kind.
var auditSchema = store.Schema{Name: "audit", Steps: []string{`
	CREATE TABLE qtag_audit (
		seq     {{serial}},
		at      BIGINT NOT NULL,
		turn    BIGINT NOT NULL,
		kind    TEXT NOT NULL,
		channel TEXT NOT NULL,
		chat    TEXT NOT NULL,
		member  TEXT NOT NULL,
		name    TEXT NOT NULL,
		reason  TEXT NOT NULL,
		detail  TEXT NOT NULL,
		facts   TEXT NOT NULL,
		hash    TEXT NOT NULL
	);
	CREATE INDEX qtag_audit_room ON qtag_audit (chat, seq);
	CREATE INDEX qtag_audit_member ON qtag_audit (member, seq);
	CREATE INDEX qtag_audit_cuts ON qtag_audit (seq) WHERE kind = 'audit.pruned';

	CREATE TABLE qtag_audit_spans (
		last_seq BIGINT NOT NULL,
		kind     TEXT NOT NULL,
		channel  TEXT NOT NULL,
		min_at   BIGINT NOT NULL,
		max_at   BIGINT NOT NULL,
		min_turn BIGINT NOT NULL,
		max_turn BIGINT NOT NULL,
		PRIMARY KEY (last_seq, kind, channel)
	)`,
}}

// NewAudit checks a config and brings the tables up to date.
func NewAudit(ctx context.Context, config AuditConfig) (*Audit, error) {
	switch {
	case config.Store == nil:
		return nil, errors.New("audit: Store is required")
	case config.Retention < 0:
		return nil, errors.New("audit: Retention is negative")
	}
	if config.Clock == nil {
		config.Clock = clockwork.NewRealClock()
	}
	if config.Logger == nil {
		config.Logger = slog.Default()
	}
	if err := config.Store.Migrate(ctx, auditSchema); err != nil {
		return nil, err
	}
	return &Audit{config, secret.NewMasker(config.Secrets...)}, nil
}

// Attach implements [channelbase.Feature].
func (a *Audit) Attach(channel *channelbase.ChannelBase) channelbase.Hooks {
	mask := func(text string) string { return channel.Mask(a.masker.Mask(text)) }
	return channelbase.Hooks{
		Record: func(tx *store.Tx, event channelbase.Event) error {
			if auditNoise(event) {
				return nil
			}
			return auditAppend(tx, auditRowOf(event, mask))
		},
		Commands: []channelbase.Command{{
			Name: "audit", Aliases: []string{"审计"}, Usage: "[count]", Help: auditSay.help, Repeatable: true, Run: a.command,
		}},
	}
}

// Append stores an action that no channel saw, such as an operator's from the
// command line. The event needs a Kind.
func (a *Audit) Append(ctx context.Context, event channelbase.Event) error {
	return a.config.Store.Write(ctx, func(tx *store.Tx) error { return a.Record(tx, event) })
}

// Record is [Audit.Append] as part of a write.
func (a *Audit) Record(tx *store.Tx, event channelbase.Event) error {
	if event.Kind == "" || event.Kind == EventAuditPruned {
		return errors.New("audit: the event needs a Kind of its own")
	}
	event.At = a.config.Clock.Now()
	return auditAppend(tx, auditRowOf(event, a.masker.Mask))
}
