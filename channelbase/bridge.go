package channelbase

import (
	"context"
	"encoding/json"
	"errors"

	"qtag/router"
)

// Bridge connects channels to an agent. One bridge may serve several channels,
// and calls for different sessions run at once. Calls for one session never
// overlap.
type Bridge interface {
	// Open readies a session for a prompt: a new one, or spec.Resume. It is
	// called before every turn, so it is cheap for a session that is ready.
	// History that the agent replays is dropped. Errors are retried, apart from
	// those that this package names.
	Open(ctx context.Context, spec SessionSpec) (router.SessionID, error)
	// Prompt runs one turn. When ctx ends it cancels the turn, closes the
	// session if the agent ignores that, and returns [StopCancelled]; the
	// session is then free for another Open. No event comes after it returns.
	Prompt(ctx context.Context, id router.SessionID, prompt Prompt, events TurnEvents) (Result, error)
	// Close frees what the agent holds for a session, which stays resumable.
	Close(ctx context.Context, id router.SessionID) error
}

// Confidential is a [Bridge] that knows what of its agent's must be kept from the
// rooms. A channel adds that to [Config.PrivatePaths] and [Config.Secrets].
type Confidential interface {
	PrivateDirs() []string
	Secrets() []string
}

// What a [Bridge] wraps to steer the channel.
var (
	// ErrSessionGone says that the agent itself denies having spec.Resume. The
	// room gets a fresh session.
	ErrSessionGone = errors.New("the agent no longer has the session")
	// ErrSessionLimit says that the agent is full. The longest idle session is
	// closed, and Open is tried again.
	ErrSessionLimit = errors.New("the agent has too many open sessions")
	// ErrAgentDied says that the agent went away during Prompt. The turn is
	// recovered as after a crash, with [SessionSpec.Isolated] set.
	ErrAgentDied = errors.New("the agent stopped")
	// ErrAgentUnusable says that waiting will not help: the agent is not
	// installed, say, or has no credentials. The turn fails at once.
	ErrAgentUnusable = errors.New("the agent cannot be used")
)

// SessionSpec describes the session that a turn needs.
type SessionSpec struct {
	Route router.Key
	// Resume is the route's session. Empty asks for a new one.
	Resume router.SessionID
	// Cwd is the workspace: absolute, and existing.
	Cwd string
	// Mode is the approval mode for the coming turn. Open fails if the agent
	// cannot be put in it.
	Mode ApprovalMode
	// MCPServers are offered to the agent when the session is created or resumed.
	MCPServers []MCPServer
	// Isolated asks that this turn's death take no other with it. The session is
	// closed after the turn.
	Isolated bool
}

// ApprovalMode says which tools the agent runs unasked.
type ApprovalMode string

// The approval modes. The empty mode is [ModeAsk].
const (
	ModeAsk      ApprovalMode = "default"
	ModePlan     ApprovalMode = "plan"
	ModeAutoEdit ApprovalMode = "auto-edit"
	ModeAuto     ApprovalMode = "auto"
	ModeYolo     ApprovalMode = "yolo"
)

// MCPServer is a source of tools: a URL, or else a command.
type MCPServer struct {
	Name    string
	URL     string
	SSE     bool // the URL speaks the older SSE transport
	Headers map[string]string
	Command []string
	Env     map[string]string
}

// Prompt is what the agent is told in one turn.
type Prompt struct {
	Text string
	// Images are also named by path in Text, for agents that take none.
	Images []Image
	// Sent is set for a [Rejoiner], which calls it when the agent has accepted
	// the prompt, before any event. The receipt is stored for Rejoin.
	Sent func(receipt string)
}

// Image is a picture on disk.
type Image struct{ Path, MediaType string }

// TurnEvents receives what happens in a turn. A bridge calls it from one
// goroutine at a time, in the agent's order. It may block, for minutes in
// Permit, and that must hold up no other session.
type TurnEvents interface {
	// Text adds to the answer. Thoughts, notices and sub-agents' text are left out.
	Text(chunk string)
	// Retract takes back the last n bytes of Text, which the agent abandoned and
	// is about to write again.
	Retract(n int)
	// Tool reports a call when it is announced and when its status changes, with
	// all that is known of it so far.
	Tool(call ToolCall)
	// Usage reports what one model call spent.
	Usage(usage Usage)
	// Permit decides whether a call may run, this once. ctx ends with the turn.
	Permit(ctx context.Context, request PermissionRequest) Decision
}

// Result is how a prompt ended.
type Result struct{ Stop StopReason }

// StopReason is the agent's reason for ending a turn.
type StopReason string

// The stop reasons of ACP.
const (
	StopEndTurn     StopReason = "end_turn"
	StopCancelled   StopReason = "cancelled"
	StopMaxTokens   StopReason = "max_tokens"
	StopMaxRequests StopReason = "max_turn_requests"
	StopRefusal     StopReason = "refusal"
)

// Usage is tokens that the agent reported. Cached ones are part of Input.
type Usage struct {
	// Model is empty if the agent did not say.
	Model  string `json:"model,omitempty"`
	Input  int64  `json:"input"`
	Output int64  `json:"output"`
	Cached int64  `json:"cached"`
	Total  int64  `json:"total"`
}

// ToolCall is one use of a tool by the agent.
type ToolCall struct {
	ID string
	// Name is the agent's own name for the tool, or empty if it gave none.
	Name string
	// Title is display text, chosen by the agent.
	Title  string
	Kind   ToolKind
	Status ToolStatus
	// Command is the shell line of a [ToolExecute] call.
	Command string
	// Paths are the files and folders that the call names, the folder of a
	// search pattern and a command's own directory included. Relative ones are
	// relative to the workspace.
	Paths []string
	// Input is the call's whole arguments.
	Input json.RawMessage
	// Diffs are the changes that it would make to files, from an agent that
	// describes them so and gives no Input.
	Diffs []Diff
}

// Diff is a file's text, or a part of it, before and after an edit.
type Diff struct{ Path, Old, New string }

// ToolKind is ACP's class of tool. Unknown kinds count as having side effects.
type ToolKind string

// The kinds of tool.
const (
	ToolRead    ToolKind = "read"
	ToolSearch  ToolKind = "search"
	ToolThink   ToolKind = "think"
	ToolEdit    ToolKind = "edit"
	ToolDelete  ToolKind = "delete"
	ToolMove    ToolKind = "move"
	ToolExecute ToolKind = "execute"
	ToolFetch   ToolKind = "fetch"
	ToolOther   ToolKind = "other"
)

// HasSideEffects reports whether running such a tool twice could do harm.
func (k ToolKind) HasSideEffects() bool { return k != ToolRead && k != ToolSearch && k != ToolThink }

// ToolStatus is how far a call has got.
type ToolStatus string

// The stages of a call.
const (
	ToolPending   ToolStatus = "pending"
	ToolRunning   ToolStatus = "in_progress"
	ToolCompleted ToolStatus = "completed"
	ToolFailed    ToolStatus = "failed"
)

// PermissionRequest is the agent asking to run a tool, or asking the user.
type PermissionRequest struct {
	Call ToolCall
	// Questions are set if the call is the agent's own question to the user.
	Questions []Question
	// Routine is set by the channel for a call that runs unless a hook denies
	// it: a read inside the room's own workspace or files, or a harmless [Tool].
	Routine bool
}

// Question is something that the agent wants to know.
type Question struct {
	Text     string
	Options  []QuestionOption
	Multiple bool
}

// QuestionOption is one suggested answer.
type QuestionOption struct{ Label, Description string }

// Verdict is the answer to a [PermissionRequest].
type Verdict string

// The verdicts. A bridge treats everything but Allow as a denial.
const (
	Abstain Verdict = ""
	Allow   Verdict = "allow"
	Deny    Verdict = "deny"
)

// Decision is a verdict and its grounds.
type Decision struct {
	Verdict Verdict
	// Reason is a short code for the record, such as "vote" or "timeout".
	Reason Reason
	// By is who decided, if a person did.
	By Member
	// Answers go with an allowed request's Questions, one each.
	Answers []string
	// Why explains a denial to the room, at the end of the turn.
	Why Text
}
