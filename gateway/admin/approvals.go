package admin

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"qtag/channelbase"
	"qtag/governor"
)

var (
	// ListApprovals lists the requests that are waiting for a person.
	ListApprovals = Operation[None, []governor.ApprovalRequest]{http.MethodGet, "/workspace/approvals", (*service).approvals}
	// Approve lets a request run, whatever the room's policy, or answers a question.
	Approve = Operation[Approval, Verdict]{http.MethodPost, "/workspace/approvals/{id}/approve", (*service).approve}
	// Deny refuses a request.
	Deny = Operation[Vote, Verdict]{http.MethodPost, "/workspace/approvals/{id}/deny", (*service).deny}
)

// Actor is who asks for a change, for the audit trail.
type Actor struct {
	By string `json:"by,omitempty"`
}

// member has an id that no platform's user can have.
func (a Actor) member() channelbase.Member {
	name := cmp.Or(a.By, "operator")
	return channelbase.Member{ID: channelbase.UserID("local:" + name), Name: name}
}

// Vote names a request, such as A42.
type Vote struct {
	Actor
	ID string `json:"id"`
}

// Approval is a vote in favour.
type Approval struct {
	Vote
	// Answer is for a request that is a question.
	Answer string `json:"answer,omitempty"`
}

// Verdict is a vote that counted.
type Verdict struct {
	ID     governor.ApprovalID `json:"id"`
	Choice channelbase.Reason  `json:"choice"`
}

func (s *service) approvals(ctx context.Context, _ None) ([]governor.ApprovalRequest, error) {
	waiting, err := s.Approvals.Waiting(ctx)
	return list(waiting), err
}

func (s *service) approve(ctx context.Context, in Approval) (Verdict, error) {
	if in.Answer == "" {
		return in.cast(ctx, governor.ReasonApproved, s.Approvals.Approve)
	}
	return in.cast(ctx, governor.ReasonAnswered, func(ctx context.Context, id governor.ApprovalID, by channelbase.Member) error {
		return s.Approvals.Answer(ctx, id, by, in.Answer)
	})
}

func (s *service) deny(ctx context.Context, in Vote) (Verdict, error) {
	return in.cast(ctx, governor.ReasonDenied, s.Approvals.Deny)
}

func (v Vote) cast(ctx context.Context, choice channelbase.Reason, vote func(context.Context, governor.ApprovalID, channelbase.Member) error) (Verdict, error) {
	verdict := Verdict{Choice: choice}
	if err := verdict.ID.UnmarshalText([]byte(v.ID)); err != nil {
		return verdict, invalid("%v", err)
	}
	err := vote(ctx, verdict.ID, v.member())
	if refusal, ok := errors.AsType[*channelbase.Refusal](err); ok && refusal.Reason == governor.ReasonNoSuchRequest {
		err = notFound("there is no request %s", verdict.ID)
	}
	return verdict, err
}
