package governor

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"qtag/channelbase"
)

func TestApprovalPhrasesExistInBothLanguages(t *testing.T) {
	verb := regexp.MustCompile(`%(\[\d\])?[a-z]`)
	for field, value := range reflect.ValueOf(approvalSay).Fields() {
		en, zh := value.FieldByName("EN").String(), value.FieldByName("ZH").String()
		assert.NotEmpty(t, en, field.Name)
		assert.Regexp(t, `\p{Han}|[：，]`, zh, field.Name)
		assert.Equal(t, verb.FindAllString(en, -1), verb.FindAllString(zh, -1), field.Name)
	}
}

func TestApprovalIDIsFoundInAQuoteOfItsRequest(t *testing.T) {
	for _, heading := range []channelbase.Text{approvalSay.request, approvalSay.question} {
		text := heading.With(ApprovalID(12), "A3")
		assert.Equal(t, "A12", quotedApprovalID.FindStringSubmatch(text.EN)[1])
		assert.Equal(t, "A12", quotedApprovalID.FindStringSubmatch(text.ZH)[1])
	}
}

func FuzzQuestionAnswer(f *testing.F) {
	f.Add("A1，2、red", "Red")
	f.Add(", ,#", "")
	f.Fuzz(func(t *testing.T, text, label string) {
		_, rest := cutApprovalID(text)
		assert.Contains(t, text, rest)
		question := channelbase.Question{Multiple: true, Options: []channelbase.QuestionOption{{Label: "1"}, {Label: label}}}
		if answer, err := readAnswer(question, rest); err == nil && !strings.Contains(label, "\n") {
			assert.NotContains(t, answer, "\n")
		}
	})
}
