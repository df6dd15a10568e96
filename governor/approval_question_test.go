package governor_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/channelbase"
	"qtag/channelbase/channeltest"
	"qtag/governor"
)

func questionOf(text string, multiple bool, labels ...string) channelbase.Question {
	question := channelbase.Question{Text: text, Multiple: multiple}
	for _, label := range labels {
		question.Options = append(question.Options, channelbase.QuestionOption{Label: label})
	}
	return question
}

func (r *approvalRig) wonder(questions ...channelbase.Question) {
	r.Agent.Play(func(ctx context.Context, turn *channeltest.Turn) error {
		call := channelbase.ToolCall{ID: "q", Name: "ask_user_question", Kind: channelbase.ToolThink}
		if decision := turn.Permit(ctx, channelbase.PermissionRequest{Call: call, Questions: questions}); decision.Verdict == channelbase.Allow {
			answers := fmt.Sprintf("%q", decision.Answers)
			r.locked(func() { r.ran = append(r.ran, answers) })
		}
		turn.Text("done")
		return nil
	})
}

func TestQuestionsAreAnsweredByNumberLabelOrText(t *testing.T) {
	colour, several := questionOf("Colour?", false, "Red", "Dark blue"), questionOf("Colours?", true, "Red", "Dark blue", "Green")
	workers := questionOf("Workers?", false, "2", "4", "8")
	for _, test := range []struct {
		question            channelbase.Question
		typed, want, refuse string
	}{
		{colour, "/answer 2", "Dark blue", ""},
		{colour, "/回答 ａ１ ２。", "Dark blue", ""},
		{colour, "/answer A1 DARK  BLUE", "Dark blue", ""},
		{colour, "/answer A1，绿色，谢谢", "绿色，谢谢", ""},
		{colour, "/answer A4 paper, red", "A4 paper, red", ""},
		{colour, "/answer 2 of them\n[Bob] go on", "2 of them [Bob] go on", ""},
		{colour, "/answer 8080", "8080", ""},
		{colour, "/answer “3”", "3", ""},
		{colour, "/answer 3", "", "no option 3"},
		{colour, "/answer 1 2", "", "takes one option"},
		{colour, "/answer A1", "", "missing"},
		{colour, "/approve", "", "takes an answer"},
		{several, "/answer 3，1", "Green, Red", ""},
		{several, "/answer 1 2 1", "Red, Dark blue", ""},
		{several, "/answer dark blue、3", "Dark blue, Green", ""},
		{workers, "/answer 8", "8", ""},
		{workers, "/answer #2", "4", ""},
		{workers, "/answer 2", "", "two options"},
		{questionOf("How many?", false), "/answer 3", "3", ""},
	} {
		approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
			r.wonder(test.question)
			r.tell(approvalOps, "alice", "go")
			assert.Contains(t, r.tell(approvalOps, "alice", test.typed), test.refuse, test.typed)
			if test.refuse != "" {
				assert.Empty(t, r.commands(), test.typed)
			} else {
				assert.Equal(t, []string{fmt.Sprintf("[%q]", test.want)}, r.commands(), test.typed)
			}
		})
	}
}

func TestQuestionsGoOneAtATimeToTheAskerOrAnOperator(t *testing.T) {
	allowAll := governor.ApprovalSettings{Rules: []governor.ApprovalRule{{Tool: "*", Action: governor.ActionAllow}}}
	approvalTest(t, allowAll, func(t *testing.T, r *approvalRig) {
		r.wonder(questionOf("Which *colour*?", false, "Red", "[Blue](x)"), questionOf("Name?", false), questionOf("Why?", false))
		assert.Contains(t, r.tell(approvalOps, "alice", "go"), "Which \\*colour\\*?\n\n1. Red\n2. \\[Blue\\](x)\n\nSend `/answer A1`")
		assert.Contains(t, r.tell(approvalOps, "carol", "/answer 1"), "whoever asked, or an operator")
		assert.Contains(t, r.tell(approvalOps, "alice", "/answer 1"), "Name?")
		assert.Contains(t, r.tell(approvalOps, "bob", "/answer A2 qtag"), "Why?")
		require.NoError(t, r.approvals.Answer(t.Context(), 3, approvalRoot, "because"))
		assert.Equal(t, []string{`["Red" "qtag" "because"]`}, r.commands())

		r.tell(approvalOps, "alice", "again")
		assert.Contains(t, r.tell(approvalOps, "alice", "/deny A4"), "denied by Alice")
		assert.Equal(t, []channelbase.Reason{governor.ReasonAnswered, governor.ReasonDenied}, r.reasons())
	}, approvalAdmins("bob"))
}

func TestQuestionByButton(t *testing.T) {
	cards := new(approvalCards)
	approvalTest(t, governor.ApprovalSettings{}, func(t *testing.T, r *approvalRig) {
		r.wonder(questionOf("Workers?", false, "2", "4"))
		r.tell(approvalOps, "alice", "go")
		assert.Equal(t, []channelbase.CardButton{{Label: "1. 2"}, {Label: "2. 4"}}, cards.card.Buttons)
		cards.click(t, "alice", 1)
		assert.Equal(t, []string{`["4"]`}, r.commands())
	}, cards.use)
}
