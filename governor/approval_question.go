package governor

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"qtag/channelbase"
	"qtag/internal/markdown"
	"qtag/internal/typed"
)

// questionMaxButtons is how many options fit a card.
const questionMaxButtons = 4

// askQuestions asks the agent's questions one at a time, so that each answer is a
// single word or a click.
func (a *Approvals) askQuestions(ctx context.Context, turn *channelbase.RunningTurn, request channelbase.PermissionRequest, settings ApprovalSettings) (decision channelbase.Decision, err error) {
	var answers []string
	for _, question := range request.Questions {
		r := newApprovalRow(turn, request.Call, settings.policy(), settings)
		r.Question = maskQuestion(question, turn.Channel().Mask)
		r.Needed, r.Summary, r.Detail = 1, markdown.Excerpt(r.Question.Text, 120), describeQuestion(*r.Question)
		if decision, err = a.ask(ctx, turn, r, settings); err != nil || decision.Verdict != channelbase.Allow {
			return decision, err
		}
		answers = append(answers, decision.Answers...)
	}
	decision.Answers = answers
	return decision, nil
}

func maskQuestion(question channelbase.Question, mask func(string) string) *channelbase.Question {
	question.Text, question.Options = mask(question.Text), slices.Clone(question.Options)
	for i, option := range question.Options {
		question.Options[i] = channelbase.QuestionOption{Label: mask(option.Label), Description: mask(option.Description)}
	}
	return &question
}

func describeQuestion(question channelbase.Question) string {
	lines := []string{markdown.Escape(markdown.Excerpt(question.Text, 2000)), ""}
	for i, option := range question.Options {
		line := fmt.Sprintf("%d. %s", i+1, markdown.Escape(markdown.Excerpt(option.Label, 200)))
		if option.Description != "" {
			line += ": " + markdown.Escape(markdown.Excerpt(option.Description, 400))
		}
		lines = append(lines, line)
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

func (r *approvalRow) questionPoll(turn *channelbase.RunningTurn, settings ApprovalSettings) *channelbase.Poll {
	answer, deny := "answer "+r.ID.String(), "deny "+r.ID.String()
	how := approvalSay.howToChoose
	var buttons []channelbase.Button
	switch options := r.Question.Options; {
	case len(options) == 0:
		how = approvalSay.howToAnswer
	case r.Question.Multiple:
		how = approvalSay.howToChooseSeveral
	case len(options) <= questionMaxButtons:
		for i, option := range options {
			buttons = append(buttons, channelbase.Button{
				Label: channelbase.Verbatim(fmt.Sprintf("%d. %s", i+1, markdown.Excerpt(option.Label, 20))), Command: fmt.Sprintf("%s #%d", answer, i+1),
			})
		}
	}
	name := turn.Channel().CommandName
	return turn.Poll(channelbase.Paragraphs(approvalSay.question.With(r.ID, describeAskers(turn.Turn)), channelbase.Verbatim(r.Detail),
		channelbase.Lines(how.With(name(answer), name(deny)), approvalSay.deadline.With(describeWait(settings.timeout())))), buttons...)
}

func (a *Approvals) answerCommand(ctx context.Context, call *channelbase.Invocation) error {
	var id ApprovalID
	answer := call.Args
	// "2" is an option, and "A4" may be a size of paper.
	if named, rest := cutApprovalID(call.Args); named != 0 && strings.HasPrefix(strings.TrimLeft(typed.Fold(call.Args), "#[(`"), "a") {
		_, found, err := findApprovalIn(a.db.Read(ctx), call.Room, named)
		if err != nil {
			return err
		}
		if found {
			id, answer = named, rest
		}
	}
	return a.voteInChat(ctx, call, "answer", id, ApprovalVote{Choice: ReasonAnswered, Answer: answer})
}

// readAnswer turns options' numbers and labels into their labels. Anything else,
// or anything in quotes, is the answer itself. It is made one line, so that no
// part of it can pass for another member's message.
func readAnswer(question channelbase.Question, text string) (string, error) {
	text = markdown.Excerpt(text, len(text))
	if text == "" {
		return "", voteRefusal(ReasonVoteUnclear, approvalSay.noAnswer)
	}
	if quoted, rest, ok := typed.Quoted(text); ok && rest == "" && quoted != "" {
		return quoted, nil
	}
	folded := strings.TrimRight(typed.Fold(text), ".。")
	separates := func(r rune) bool { return strings.ContainsRune(",;、", r) }
	for _, items := range [][]string{
		{folded},
		strings.FieldsFunc(folded, separates),
		strings.FieldsFunc(folded, func(r rune) bool { return separates(r) || unicode.IsSpace(r) }),
	} {
		labels, err := chosenOptions(question.Options, items)
		switch {
		case err != nil:
			return "", err
		case len(labels) > 1 && !question.Multiple:
			return "", voteRefusal(ReasonVoteUnclear, approvalSay.chooseOne)
		case len(labels) > 0:
			return strings.Join(labels, ", "), nil
		}
	}
	return text, nil
}

// chosenOptions returns nothing unless every item is a label or a small number.
func chosenOptions(options []channelbase.QuestionOption, items []string) (labels []string, unclear error) {
	for _, item := range items {
		item = strings.TrimSpace(item)
		chosen := slices.IndexFunc(options, func(o channelbase.QuestionOption) bool {
			return strings.TrimRight(typed.Fold(o.Label), ".。") == item
		})
		number, err := strconv.Atoi(strings.TrimPrefix(item, "#"))
		numbered := err == nil && number >= 1 && number <= len(options)
		switch {
		case numbered && chosen >= 0 && chosen != number-1 && item[0] != '#':
			unclear = voteRefusal(ReasonVoteUnclear, approvalSay.numberOrLabel.With(number))
		case numbered:
			chosen = number - 1
		case chosen >= 0:
		case err == nil && number >= 0 && number < 10 && len(options) > 0:
			unclear = voteRefusal(ReasonVoteUnclear, approvalSay.noSuchOption.With(number))
		default:
			return nil, nil
		}
		if chosen >= 0 && !slices.Contains(labels, options[chosen].Label) {
			labels = append(labels, options[chosen].Label)
		}
	}
	return labels, unclear
}
