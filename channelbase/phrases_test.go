package channelbase

import (
	"reflect"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryPhraseIsInBothLanguages(t *testing.T) {
	verbs, table := regexp.MustCompile(`%(\[\d\])?[a-z]`), reflect.ValueOf(say)
	for field, text := range table.Fields() {
		en, zh := text.Field(0).String(), text.Field(1).String()
		assert.NotEmpty(t, en, field.Name)
		assert.NotEmpty(t, zh, field.Name)
		assert.Equal(t, verbs.FindAllString(en, -1), verbs.FindAllString(zh, -1), field.Name)
	}
}
