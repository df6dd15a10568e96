package launch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func TestPlan(t *testing.T) {
	home := t.TempDir()
	for name, text := range map[string]string{
		"settings.json": "\ufeff" + `{"modelProviders":{"openai":[{"envKey":"HOUSE"}]},"channels":{"a":{"clientSecret":"$CHAT_SECRET"}}} // mine`,
		".env":          "export OTHER_TOKEN='from-dot-env'\r\n",
		"system.json":   `{"permissions":{"deny":["web_fetch"]},"tools":{"approvalMode":"yolo"}}`,
	} {
		require.NoError(t, os.WriteFile(filepath.Join(home, name), []byte(text), 0o600))
	}
	plan, err := New(Options{Dir: filepath.Join(home, "own"), ExcludeTools: []string{"edit"}, Host: []string{
		"QWEN_HOME=" + home, "QWEN_CODE_SYSTEM_SETTINGS_PATH=" + filepath.Join(home, "system.json"),
		"HOUSE=house-key-1", "CHAT_SECRET=chat-secret", "https_proxy=http://bob:proxy-password@proxy", "OPENAI_API_KEY=x",
	}})
	require.NoError(t, err)
	require.NoError(t, plan.Write())

	assert.Subset(t, plan.Env, []string{"HOUSE=house-key-1", "OPENAI_API_KEY=x"})
	assert.NotContains(t, strings.Join(plan.Env, " "), "chat-secret")
	assert.Subset(t, plan.Secrets, []string{"house-key-1", "from-dot-env", "proxy-password"})
	assert.NotContains(t, plan.Secrets, "x")
	assert.Contains(t, plan.PrivateDirs, home)
	written, err := filepath.Glob(filepath.Join(home, "own", "*.json"))
	require.NoError(t, err)
	data, err := os.ReadFile(written[0])
	require.NoError(t, err)
	assert.JSONEq(t, `["default",["web_fetch","edit"]]`, gjson.GetBytes(data, "[tools.approvalMode,permissions.deny]").Raw)
}
