package settings_test

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"qtag/gateway/settings"
)

func TestTheManualNamesEveryKeyAndItsExampleLoads(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join("..", "..", "docs", "settings.md"))
	require.NoError(t, err)
	for _, keys := range []reflect.Type{reflect.TypeFor[settings.File](), reflect.TypeFor[settings.Channel]()} {
		for _, field := range reflect.VisibleFields(keys) {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if key != "" {
				assert.True(t, regexp.MustCompile("`"+key+"[`.]").Match(manual), "%s is missing", key)
			}
		}
	}
	example := regexp.MustCompile("(?s)```jsonc(.*?)```").FindSubmatch(manual)[1]
	file, err := settings.Parse("manual", example, []string{"DINGTALK_CLIENT_ID=a", "DINGTALK_CLIENT_SECRET=b"})
	require.NoError(t, err)
	assert.Empty(t, file.Warnings())
}
