package main

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInitWritesADaemonsSettings(t *testing.T) {
	o := newOperator(t, nil)
	t.Setenv("QWEN_SERVER_TOKEN", "")
	assert.Contains(t, o.refused("init", "--daemon"), "set QWEN_SERVER_TOKEN first")
	t.Setenv("QWEN_SERVER_TOKEN", "daemon-token-0123")
	assert.Contains(t, o.refused("init", "--daemon-url", "http://127.0.0.1:1?x"), "agent.daemon.url")
	assert.Contains(t, o.refused("init", "--daemon", "--config", o.config), "names no daemon")
	assert.NoDirExists(t, o.State)

	setup, path := decoded[daemonSetup](o, "init", "--daemon-url", "127.0.0.1:1"), filepath.Join(o.State, "daemon.json")
	assert.Contains(t, setup.Written, path)
	assert.Equal(t, "http://127.0.0.1:1", setup.Daemons[0].URL)
	assert.Equal(t, path, setup.Daemons[0].Environment["QWEN_CODE_SYSTEM_SETTINGS_PATH"])
	written, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Contains(t, string(written), "http://127.0.0.1:4171/mcp")
	assert.NotContains(t, string(written), "daemon-token-0123")

	t.Setenv("DINGTALK_CLIENT_ID", "id")
	t.Setenv("DINGTALK_CLIENT_SECRET", "secret")
	require.NoError(t, os.Remove(path))
	require.NoError(t, os.WriteFile(path, []byte("{}"), 0o644))
	assert.Contains(t, o.qtag("init", "--daemon"), "export QWEN_CODE_SYSTEM_SETTINGS_PATH=")
	again, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, written, again)
	if info, err := os.Stat(path); assert.NoError(t, err) && runtime.GOOS != "windows" {
		assert.EqualValues(t, 0o600, info.Mode().Perm())
	}
	assert.Contains(t, o.refused("init", "--daemon-url", "127.0.0.1:2"), "exists already")
}
