package governor

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"qtag/channelbase"
	"qtag/store"
)

const (
	// auditMaxText bounds one text of a row. What is cut is still named by a digest.
	auditMaxText = 16 << 10
	auditMaxList = 100
)

// auditNoise picks out what tells a reviewer nothing. Any other event is kept,
// so a feature's own need no registering.
func auditNoise(event channelbase.Event) bool {
	switch event.Kind {
	case channelbase.EventStarted, channelbase.EventUsage, channelbase.EventDelivered:
		return true
	case channelbase.EventFinished: // a member's request was answered, unless a row says otherwise
		return event.Turn.Attended() && event.Outcome.State == channelbase.StateAnswered
	case channelbase.EventRefused: // talk that was not meant for the bot, or in a room that it does not serve
		return slices.Contains([]channelbase.Reason{
			channelbase.ReasonMentionRequired, channelbase.ReasonGroupsDisabled, channelbase.ReasonNotAllowlisted,
			channelbase.ReasonPairingRequired, channelbase.ReasonRemoved, channelbase.ReasonNoChatID,
		}, event.Reason)
	default:
		return false
	}
}

// auditFacts is [AuditRow.Facts].
type auditFacts struct {
	Origin channelbase.Origin `json:"origin,omitempty"`
	Source string             `json:"source,omitempty"`
	// Members are all who asked, if the turn merged several members' messages.
	Members []channelbase.Member `json:"members,omitempty"`

	Message     string `json:"message,omitempty"`
	Prompt      string `json:"prompt,omitempty"`
	Payload     string `json:"payload,omitempty"`
	Attachments int    `json:"attachments,omitempty"`

	Call    string   `json:"call,omitempty"`
	Tool    string   `json:"tool,omitempty"`
	Kind    string   `json:"toolKind,omitempty"`
	Command string   `json:"command,omitempty"`
	Paths   []string `json:"paths,omitempty"`
	URL     string   `json:"url,omitempty"`
	Input   string   `json:"input,omitempty"`

	Verdict channelbase.Verdict `json:"verdict,omitempty"`
	By      channelbase.Member  `json:"by,omitzero"`

	State  channelbase.State `json:"state,omitempty"`
	Tokens int64             `json:"tokens,omitempty"`
}

// auditMask hides secrets in text.
type auditMask func(string) string

// text masks before it cuts, since half a secret would not be found.
func (mask auditMask) text(text string) string {
	if text = mask(text); len(text) > auditMaxText {
		text = strings.ToValidUTF8(text[:auditMaxText], "") + "… (cut; " + auditDigest(text) + ")"
	}
	return store.Text(text)
}

func (mask auditMask) member(m channelbase.Member) channelbase.Member {
	return channelbase.Member{ID: store.Text(m.ID), Name: mask.text(m.Name)}
}

func auditRowOf(event channelbase.Event, mask auditMask) AuditRow {
	var facts auditFacts
	var summary []string
	if turn := event.Turn; turn != nil {
		facts.ofTurn(turn, event.Kind == channelbase.EventRequested, mask)
		if event.Kind == channelbase.EventRequested || event.Kind == channelbase.EventFinished {
			summary = append(summary, facts.Source, facts.Prompt)
		}
	}
	if decision := event.Decision; decision != nil {
		facts.Verdict, facts.By = decision.Verdict, mask.member(decision.By)
		summary = append(summary, string(decision.Verdict))
	}
	if call := event.Tool; call != nil {
		facts.ofCall(call, mask)
		summary = append(summary, cmp.Or(facts.Command, strings.TrimSpace(facts.Tool+" "+cmp.Or(facts.URL, strings.Join(facts.Paths, " ")))))
	}
	if outcome := event.Outcome; outcome != nil {
		facts.State, facts.Tokens = outcome.State, outcome.Usage.Total
		summary = append(summary, string(outcome.State), outcome.Detail)
	}
	row := AuditRow{
		At: event.At, Kind: store.Text(event.Kind), Channel: store.Text(event.Room.Channel),
		Chat: store.Text(event.Room.ID), Member: mask.member(event.Member), Turn: event.TurnID,
		Reason: channelbase.Reason(mask.text(string(event.Reason))),
		Detail: mask.text(strings.Join(slices.DeleteFunc(append(summary, event.Detail), func(s string) bool { return s == "" }), ": ")),
	}
	if encoded, _ := json.Marshal(&facts); len(encoded) > len("{}") { // strings and numbers always encode
		row.Facts = encoded
	}
	return row
}

func (f *auditFacts) ofTurn(turn *channelbase.Turn, requested bool, mask auditMask) {
	f.Origin, f.Source = turn.Origin, mask.text(turn.Source)
	if senders := turn.Senders(); len(senders) > 1 {
		for _, sender := range senders {
			f.Members = append(f.Members, mask.member(sender))
		}
	}
	if requested {
		request := turn.Requests[0]
		f.Message, f.Attachments = mask.text(string(request.Message)), len(request.Attachments)
		f.Prompt, f.Payload = auditDigest(request.Text), auditDigest(request.Payload)
	}
}

// ofCall keeps what a call acts on. Its other arguments may be a file's
// contents or a prompt, and appear as a digest.
func (f *auditFacts) ofCall(call *channelbase.ToolCall, mask auditMask) {
	f.Call, f.Tool, f.Kind = mask.text(call.ID), mask.text(cmp.Or(call.Name, call.Title)), mask.text(string(call.Kind))
	f.Command, f.Input = mask.text(call.Command), auditDigest(string(call.Input))
	for _, path := range call.Paths[:min(len(call.Paths), auditMaxList)] {
		f.Paths = append(f.Paths, mask.text(path))
	}
	var fetch struct{ URL string }
	if call.Kind == channelbase.ToolFetch && json.Unmarshal(call.Input, &fetch) == nil {
		f.URL = mask.text(fetch.URL)
	}
}

func auditDigest(text string) string {
	if text == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return "sha256:" + hex.EncodeToString(sum[:])
}
