package relay

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
)

// Reply is the result of session/request_permission.
type Reply struct {
	Outcome Outcome `json:"outcome"`
	// Answers is Qwen Code's addition, keyed by the question's index.
	Answers map[string]string `json:"answers,omitempty"`
}

// Outcome is the option that was chosen, if any.
type Outcome struct {
	Outcome  string `json:"outcome"`
	OptionID string `json:"optionId,omitempty"`
}

// Cancelled is the reply that chooses nothing, and so allows nothing.
func Cancelled() Reply { return choose("") }

func choose(option string) Reply {
	if option == "" {
		return Reply{Outcome: Outcome{Outcome: "cancelled"}}
	}
	return Reply{Outcome: Outcome{Outcome: "selected", OptionID: option}}
}

type request struct {
	ctx           context.Context // ends with the turn, or when the request is withdrawn
	call          channelbase.ToolCall
	allow, reject string // the ids of the "once" options
	reply         func(Reply)
}

// Request takes the parameters of session/request_permission. reply is called
// once, on either side of the turn. withdraw is for a request that someone else
// has answered.
func (t *Turn) Request(params gjson.Result, reply func(Reply)) (withdraw func()) {
	options := params.Get("options").Array()
	ctx, withdraw := context.WithCancel(t.ctx)
	r := &request{
		ctx:    ctx,
		call:   readCall(params.Get("toolCall")),
		allow:  pick(options, "allow_once", "proceed_once", "allow_once", "allow-once", "allow", "once", "approved"),
		reject: pick(options, "reject_once", "cancel", "reject_once", "reject-once", "reject", "deny", "denied"),
		reply:  reply,
	}
	r.call.Status = channelbase.ToolPending // whatever the agent says, it is waiting
	if !t.push(event{request: r}, sizeOf(r.call)) {
		reply(Cancelled())
	}
	return withdraw
}

// Announce takes the call in a request's parameters, and asks nothing.
func (t *Turn) Announce(params gjson.Result) {
	call := readCall(params.Get("toolCall"))
	call.Status = channelbase.ToolPending
	t.push(event{call: &call}, sizeOf(call))
}

// pick returns the only option of a kind. Where there are several, the others
// do more than they say (Qwen Code has one that also changes the mode), so only
// a well-known id will do.
func pick(options []gjson.Result, kind string, wellKnown ...string) string {
	var ids []string
	for _, option := range options {
		if option.Get("kind").Str == kind {
			ids = append(ids, own(option.Get("optionId")))
		}
	}
	if len(ids) == 1 {
		return ids[0]
	}
	for _, id := range wellKnown {
		if slices.Contains(ids, id) {
			return id
		}
	}
	return ""
}

func (t *Turn) permit(r *request) {
	reply := Cancelled()
	defer func() { r.reply(reply) }() // even if Events panics
	if t.ctx.Err() != nil {
		return
	}
	call := t.report(r.call)
	if r.ctx.Err() != nil {
		return
	}
	if excluded := slices.Contains(t.cfg.Excluded, call.Name); excluded || r.allow == "" {
		t.cfg.Logger.Warn("refused a tool that is excluded or cannot be allowed just once",
			"tool", cmp.Or(call.Name, string(call.Kind)), "excluded", excluded)
		t.report(channelbase.ToolCall{ID: call.ID, Status: channelbase.ToolFailed})
		reply = choose(r.reject)
		return
	}
	questions := questionsOf(call)
	decision := t.cfg.Events.Permit(r.ctx, channelbase.PermissionRequest{Call: call, Questions: questions})
	switch {
	case r.ctx.Err() != nil:
	case decision.Verdict != channelbase.Allow:
		reply = choose(r.reject)
	default:
		reply = choose(r.allow)
		reply.Answers = map[string]string{}
		for i := range min(len(questions), len(decision.Answers)) {
			reply.Answers[strconv.Itoa(i)] = decision.Answers[i]
		}
	}
}

// questionsOf goes by the tool's name, so that no other tool can pass for a
// harmless question by its arguments.
func questionsOf(call channelbase.ToolCall) []channelbase.Question {
	if call.Name != "ask_user_question" {
		return nil
	}
	var questions []channelbase.Question
	for _, item := range gjson.GetBytes(call.Input, "questions").Array() {
		question := channelbase.Question{Text: item.Get("question").Str, Multiple: item.Get("multiSelect").Bool()}
		for _, option := range item.Get("options").Array() {
			question.Options = append(question.Options,
				channelbase.QuestionOption{Label: option.Get("label").Str, Description: option.Get("description").Str})
		}
		questions = append(questions, question)
	}
	return questions
}
