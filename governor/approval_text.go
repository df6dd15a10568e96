package governor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
	"qtag/internal/markdown"
)

const (
	// approvalMaxParts is the most messages that a request's detail may take.
	// Nobody reads more, and a room's rate limit would hold up its other messages.
	approvalMaxParts = 4
	approvalMaxBytes = 64 << 10
)

// describeCall gives all that a call would do, as markdown in which nothing is
// markup and nothing is hidden.
func describeCall(call channelbase.ToolCall, mask func(string) string) string {
	var shown, values []string
	show := func(name, value string) {
		const inline = 100
		values = append(values, value)
		name, value = markdown.Code(mask(name)), mask(value)
		if len(value) > inline || strings.ContainsAny(value, "\r\n\t") || strings.Contains(value, "  ") {
			shown = append(shown, name+":", markdown.Block(value))
		} else {
			shown = append(shown, name+": "+markdown.Code(value))
		}
	}
	if call.Command != "" {
		shown = append(shown, markdown.Block(mask(call.Command)))
	}
	input := gjson.ParseBytes(call.Input)
	switch {
	case input.IsObject():
		for key, value := range input.ForEach {
			if key.Str != "command" || call.Command == "" || value.Str != call.Command {
				show(key.Str, approvalArgument(value))
			}
		}
	case len(call.Input) > 0:
		show("input", string(call.Input))
	case call.Command == "" && call.Title != "":
		show("title", call.Title)
	}
	for _, diff := range call.Diffs {
		show("path", diff.Path)
		before, after := changedLines(diff)
		if before != "" {
			show("old", before)
		}
		if after != "" {
			show("new", after)
		}
	}
	for _, path := range call.Paths {
		if !slices.Contains(values, path) {
			show("path", path)
		}
	}
	return strings.Join(append([]string{markdown.Code(mask(cmp.Or(call.Name, string(call.Kind))))}, shown...), "\n\n")
}

// changedLines leaves out the distant lines that an edit keeps, since a diff may
// hold the whole file.
func changedLines(diff channelbase.Diff) (before, after string) {
	const context = 3
	from, to := strings.SplitAfter(diff.Old, "\n"), strings.SplitAfter(diff.New, "\n")
	most, head, tail := min(len(from), len(to)), 0, 0
	for head < most && from[head] == to[head] {
		head++
	}
	for head+tail < most && from[len(from)-1-tail] == to[len(to)-1-tail] {
		tail++
	}
	head, tail = max(0, head-context), max(0, tail-context)
	return strings.Join(from[head:len(from)-tail], ""), strings.Join(to[head:len(to)-tail], "")
}

func approvalArgument(value gjson.Result) string {
	const indentable = 4 << 10 // indenting is quadratic in depth
	var indented bytes.Buffer
	switch {
	case value.Type == gjson.String:
		return value.Str
	case len(value.Raw) < indentable && json.Indent(&indented, []byte(value.Raw), "", "  ") == nil:
		return indented.String()
	}
	return value.Raw
}

func approvalFits(detail string, caps channelbase.Capabilities) bool {
	// A fence that is too wide to reopen in each part would let the rest be markup.
	if len(detail) > approvalMaxBytes || strings.Contains(detail, strings.Repeat("`", 64)) {
		return false
	}
	_, cut := markdown.Messages(detail, caps.MaxBytes, caps.Measure, approvalMaxParts)
	return !cut
}

// poll words a stored request for its room.
func (r *approvalRow) poll(turn *channelbase.RunningTurn, settings ApprovalSettings) *channelbase.Poll {
	if r.Question != nil {
		return r.questionPoll(turn, settings)
	}
	approve := channelbase.Button{Label: approvalSay.approveButton, Command: "approve " + r.ID.String()}
	deny := channelbase.Button{Label: approvalSay.denyButton, Command: "deny " + r.ID.String(), Danger: true}
	name := turn.Channel().CommandName
	detail, buttons := channelbase.Verbatim(r.Detail), []channelbase.Button{approve, deny}
	how := approvalSay.howToVote.With(name(approve.Command), name(deny.Command), r.describeVoters())
	if r.TooLong {
		detail, buttons = approvalSay.tooLong.With(markdown.Code(r.Summary), (len(r.Detail)+1023)>>10), buttons[1:]
		how = approvalSay.howToDeny.With(r.ID, name(deny.Command))
	}
	if r.Policy == PolicyLocalOnly {
		how, buttons = approvalSay.howLocally.With(r.ID), nil
	}
	return turn.Poll(channelbase.Paragraphs(approvalSay.request.With(r.ID, describeAskers(turn.Turn)), detail,
		channelbase.Lines(how, approvalSay.deadline.With(describeWait(settings.timeout())))), buttons...)
}

func (r *approvalRow) describeVoters() channelbase.Text {
	voters := approvalSay.anOperator
	switch {
	case r.Needed > 1:
		voters = approvalSay.someApprovers.With(r.Needed)
	case r.Policy.listsApprovers():
		voters = approvalSay.anApprover
	}
	if !r.SelfApproval {
		return approvalSay.notTheAsker.With(voters)
	}
	return voters
}

// describeAskers gives ids too, since anyone can take any name.
func describeAskers(turn *channelbase.Turn) channelbase.Text {
	var names []string
	for _, member := range turn.Senders() {
		if member != (channelbase.Member{}) {
			names = append(names, approvalMarkdownName(member)+" ("+markdown.Code(string(member.ID))+")")
		}
	}
	people := strings.Join(names, ", ")
	if turn.Attended() {
		return channelbase.Verbatim(people)
	}
	task := approvalSay.task.With(markdown.Code(markdown.Excerpt(cmp.Or(turn.Label, turn.Source, string(turn.Origin)), 60)))
	if people == "" {
		return task
	}
	return approvalSay.taskOf.With(task, people)
}

func approvalPlainName(member channelbase.Member) string {
	return markdown.Excerpt(cmp.Or(member.Name, string(member.ID)), 40)
}

func approvalMarkdownName(member channelbase.Member) string {
	return markdown.Escape(approvalPlainName(member))
}

func describeWait(d time.Duration) channelbase.Text {
	if d%time.Minute == 0 {
		return approvalSay.minutes.With(int64(d / time.Minute))
	}
	return approvalSay.seconds.With(d.Seconds())
}

func (r *approvalRow) describeOutcome(reason channelbase.Reason, name func(channelbase.Member) string) channelbase.Text {
	var names []string
	for _, vote := range r.Votes {
		if vote.Choice == reason {
			names = append(names, name(vote.By))
		}
	}
	switch by := strings.Join(names, ", "); reason {
	case ReasonApproved:
		return approvalSay.outcomeApproved.With(by)
	case ReasonDenied:
		return approvalSay.outcomeDenied.With(by)
	case ReasonAnswered:
		return approvalSay.outcomeAnswered.With(by)
	case ReasonVoteTimeout:
		return approvalSay.outcomeTimeout.With(describeWait(r.ExpiresAt.Sub(r.ShownAt)))
	case ReasonNeverShown:
		return approvalSay.outcomeNeverShown
	default:
		return approvalSay.outcomeVoid
	}
}
