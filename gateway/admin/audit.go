package admin

import (
	"context"
	"io"
	"net/http"
	"time"

	"qtag/channelbase"
	"qtag/governor"
)

var (
	// SearchAudit returns a page of the audit trail, newest first.
	SearchAudit = Operation[AuditQuery, AuditPage]{http.MethodGet, "/workspace/audit", (*service).searchAudit}
	// ExportAudit gives every row that matches as a line of JSON, oldest first.
	ExportAudit = Download[AuditQuery]{"/workspace/audit/export", "application/jsonl", (*service).exportAudit}
	// VerifyAudit checks the trail's hash chain, and fails with status 409 if it is broken.
	VerifyAudit = Operation[AuditCheck, governor.AuditProof]{http.MethodGet, "/workspace/audit/verify", (*service).verifyAudit}
)

// AuditPage is rows, and the titles of their rooms by "channel/chat id".
type AuditPage struct {
	governor.AuditPage
	Titles map[string]string `json:"titles,omitempty"`
}

// AuditQuery is a [governor.AuditFilter] as an operator gives it.
type AuditQuery struct {
	Place
	Member string `json:"member,omitempty"`
	// Turn is a reference such as T42.
	Turn   string    `json:"turn,omitempty"`
	Kind   string    `json:"kind,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	Until  time.Time `json:"until,omitzero"`
	Text   string    `json:"text,omitempty"`
	Before int64     `json:"before,omitempty"`
	Limit  int       `json:"limit,omitempty"`
}

// AuditCheck may hold a head that was noted earlier, to catch a cut tail.
type AuditCheck struct {
	Head string `json:"head,omitempty"`
}

func (s *service) auditFilter(ctx context.Context, in AuditQuery) (filter governor.AuditFilter, err error) {
	turn, ok := channelbase.ParseTurnID(in.Turn)
	switch {
	case in.Turn != "" && !ok:
		return filter, invalid("turn: %q is not a reference such as T42", in.Turn)
	case in.Limit < 0 || in.Limit > governor.MaxAuditRows:
		return filter, invalid("limit must be from 1 to %d; export the trail to have it all", governor.MaxAuditRows)
	}
	room, err := s.locate(ctx, in.Place)
	return governor.AuditFilter{
		Channel: room.Channel, Chat: room.ID, Member: channelbase.UserID(in.Member), Turn: turn, Kind: channelbase.EventKind(in.Kind),
		Since: in.Since, Until: in.Until, Text: in.Text, Before: in.Before, Limit: in.Limit,
	}, err
}

func (s *service) searchAudit(ctx context.Context, in AuditQuery) (page AuditPage, err error) {
	filter, err := s.auditFilter(ctx, in)
	if err != nil {
		return page, err
	}
	if page.AuditPage, err = s.Audit.Search(ctx, filter); err != nil {
		return page, err
	}
	page.Rows, page.Titles = list(page.Rows), map[string]string{}
	for _, row := range page.Rows {
		key := row.Channel + "/" + string(row.Chat)
		if _, known := page.Titles[key]; known || row.Chat == "" {
			continue
		}
		if page.Titles[key], err = s.records.Title(ctx, row.Channel, row.Chat); err != nil {
			break
		}
	}
	return page, err
}

func (s *service) exportAudit(ctx context.Context, w io.Writer, in AuditQuery) error {
	filter, err := s.auditFilter(ctx, in)
	if err != nil {
		return err
	}
	return s.Audit.Export(ctx, w, filter)
}

func (s *service) verifyAudit(ctx context.Context, in AuditCheck) (governor.AuditProof, error) {
	proof, err := s.Audit.Verify(ctx, in.Head)
	return proof, withStatus(http.StatusConflict, err, governor.ErrAuditBroken)
}
