package governor

import (
	"encoding/json"
	"slices"
	"time"

	"qtag/channelbase"
	"qtag/store"
)

var approvalSchema = store.Schema{Name: "approvals", Steps: []string{`
CREATE TABLE qtag_approvals (
	id        {{serial}},
	channel   TEXT NOT NULL,
	chat      TEXT NOT NULL,
	turn      BIGINT NOT NULL,
	replica   TEXT NOT NULL,
	closed_at BIGINT NOT NULL DEFAULT 0,
	reason    TEXT NOT NULL DEFAULT '',
	body      TEXT NOT NULL,
	detail    TEXT NOT NULL -- may be huge, so votes neither read nor write it; emptied on closing
);
CREATE INDEX qtag_approvals_room ON qtag_approvals (channel, chat, closed_at);
CREATE INDEX qtag_approvals_closed ON qtag_approvals (closed_at);
`}}

// keepApprovals is how long a late vote can be told what became of its request.
const keepApprovals = 48 * time.Hour

// approvalRow is a row of qtag_approvals. What has a JSON name is its body.
type approvalRow struct {
	ApprovalRequest
	// Unreported says that the last vote was cast where no channel could raise
	// its event, which the waiting turn then does before it acts.
	Unreported bool `json:"unreported,omitempty"`

	closedAt time.Time
	reason   channelbase.Reason // empty while it is open
}

func newApprovalRow(turn *channelbase.RunningTurn, call channelbase.ToolCall, policy ApprovalPolicy, settings ApprovalSettings) *approvalRow {
	call.Command = turn.Channel().Mask(call.Command) // before a cut can halve a secret
	return &approvalRow{ApprovalRequest: ApprovalRequest{
		Room: turn.Room, Turn: turn.ID, Askers: turn.Senders(), Summary: turn.Channel().Mask(call.Summary()),
		Policy: policy, Needed: settings.needed(policy), SelfApproval: settings.allowsSelf(),
	}}
}

// outcome is why the request is over, or nothing. The time-out is the row's own
// rather than a timer's, so that every replica and every vote agrees on it.
func (r *approvalRow) outcome(now time.Time) channelbase.Reason {
	switch {
	case r.reason != "" || now.Before(r.ExpiresAt):
		return r.reason
	case r.ShownAt.IsZero():
		return ReasonNeverShown
	}
	return ReasonVoteTimeout
}

func (r *approvalRow) askedBy(member channelbase.UserID) bool {
	return member != "" && slices.ContainsFunc(r.Askers, func(m channelbase.Member) bool { return m.ID == member })
}

func (r *approvalRow) voteOf(member channelbase.UserID) (vote ApprovalVote, voted bool) {
	i := slices.IndexFunc(r.Votes, func(v ApprovalVote) bool { return v.By.ID == member })
	if i < 0 {
		return vote, false
	}
	return r.Votes[i], true
}

func (r *approvalRow) lastVote() ApprovalVote { return r.Votes[len(r.Votes)-1] }

const selectApprovals = `SELECT id, closed_at, reason, body, '' FROM qtag_approvals WHERE `

func scanApproval(row store.Row) (*approvalRow, error) {
	var (
		r        approvalRow
		id       ApprovalID
		closedAt int64
		body     []byte
	)
	if err := row.Scan(&id, &closedAt, &r.reason, &body, &r.Detail); err != nil {
		return nil, err
	}
	err := json.Unmarshal(body, &r)
	r.ID, r.closedAt = id, store.Time(closedAt)
	return &r, err
}

// loadApproval returns a [*channelbase.Refusal] for an unknown id.
func loadApproval(reader store.Reader, id ApprovalID) (*approvalRow, error) {
	r, found, err := store.One(reader, scanApproval, selectApprovals+`id = $1`, int64(id))
	if err == nil && !found {
		err = voteRefusal(ReasonNoSuchRequest, approvalSay.unknown.With(id))
	}
	return r, err
}

func (r *approvalRow) body() (string, error) {
	brief := *r
	brief.Detail = ""
	body, err := json.Marshal(brief)
	return string(body), err
}

func (a *Approvals) insert(tx *store.Tx, r *approvalRow) error {
	body, err := r.body()
	if err != nil {
		return err
	}
	if err := tx.Do(`DELETE FROM qtag_approvals WHERE closed_at > 0 AND closed_at < $1`, store.Millis(r.OpenedAt.Add(-keepApprovals))); err != nil {
		return err
	}
	r.ID, _, err = store.One(tx, store.Column[ApprovalID],
		`INSERT INTO qtag_approvals (channel, chat, turn, replica, body, detail) VALUES ($1, $2, $3, $4, $5, $6) RETURNING id`,
		r.Room.Channel, r.Room.ID, r.Turn, a.db.Replica(), body, r.Detail)
	return err
}

// save stores a change to a request, and closes it if it has a reason.
func (a *Approvals) save(tx *store.Tx, r *approvalRow) error {
	body, err := r.body()
	if err != nil {
		return err
	}
	tx.Notify(r.ID.topic(), "")
	if r.reason == "" {
		return tx.Do(`UPDATE qtag_approvals SET body = $2 WHERE id = $1`, int64(r.ID), body)
	}
	return tx.Do(`UPDATE qtag_approvals SET body = $2, reason = $3, closed_at = $4, detail = '' WHERE id = $1`,
		int64(r.ID), body, r.reason, store.Millis(a.clock.Now()))
}

// topic is where changes to a request are made known, to every replica.
func (id ApprovalID) topic() string { return "approval " + id.String() }
