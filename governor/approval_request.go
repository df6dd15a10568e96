package governor

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"qtag/channelbase"
	"qtag/internal/typed"
)

// ApprovalID numbers the requests of a store.
type ApprovalID int64

// String gives the id as chats show it, such as "A42".
func (id ApprovalID) String() string { return "A" + strconv.FormatInt(int64(id), 10) }

// MarshalText implements [encoding.TextMarshaler].
func (id ApprovalID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ApprovalID) UnmarshalText(text []byte) error {
	parsed, ok := ParseApprovalID(string(text))
	if !ok {
		return fmt.Errorf("%q is not the id of a request, such as A42", text)
	}
	*id = parsed
	return nil
}

// ParseApprovalID reads an id as people type it: A42, a42, #42, [A42] or 42.
func ParseApprovalID(text string) (ApprovalID, bool) {
	bare := strings.Trim(typed.Fold(text), "#[]()<>【】`*\"'“”.,:;!。、")
	id, err := strconv.ParseUint(strings.TrimPrefix(bare, "a"), 10, 63)
	return ApprovalID(id), err == nil && id > 0
}

// ApprovalRequest is a tool call, or a question of the agent's, that is waiting
// for a person.
type ApprovalRequest struct {
	ID     ApprovalID           `json:"id,omitempty"`
	Room   channelbase.Room     `json:"room"`
	Turn   channelbase.TurnID   `json:"turn"`
	Askers []channelbase.Member `json:"askers"`
	// Summary is one short line. Detail is all of what would run, as markdown that
	// is also safe on a terminal: secrets are masked and hidden characters spelled out.
	Summary string `json:"summary"`
	Detail  string `json:"detail,omitempty"`
	// Question is set if the request takes [Approvals.Answer] rather than approval.
	Question *channelbase.Question `json:"question,omitempty"`
	// TooLong says that Detail could not be posted, so chat cannot approve it.
	TooLong bool `json:"tooLong,omitempty"`

	Policy       ApprovalPolicy `json:"policy"`
	Needed       int            `json:"needed"`
	SelfApproval bool           `json:"selfApproval"`
	Votes        []ApprovalVote `json:"votes,omitempty"`

	OpenedAt time.Time `json:"openedAt"`
	// ShownAt is zero until the platform has taken the request.
	ShownAt   time.Time `json:"shownAt,omitzero"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// ApprovalVote is one person's word on a request.
type ApprovalVote struct {
	By channelbase.Member `json:"by"`
	// Choice is [ReasonApproved], [ReasonDenied] or [ReasonAnswered].
	Choice channelbase.Reason `json:"choice"`
	Answer string             `json:"answer,omitempty"`
	// Local says that it came through the Go API rather than from chat.
	Local bool `json:"local,omitempty"`
	// At is when it was counted, and SentAt when it was typed, by the platform's clock.
	At     time.Time `json:"at"`
	SentAt time.Time `json:"sentAt,omitzero"`
}
