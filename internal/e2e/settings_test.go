//go:build linux

package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheLargestSettingsFileStarts(t *testing.T) {
	s := newSite(t)
	s.File("etc/settings.json", padded(goodSettings(s)+"\n// ", "\n", 4*mib))
	qtag := s.run()
	s.Ask(room, "do:talk first", "done first")
	t.Logf("peak memory: %.0f MiB", mebibytes(memoryOf(t, qtag.PID).VmHWM))
}

func TestBadSettingsAreRefusedWithTheirCause(t *testing.T) {
	s := newSite(t)
	good := goodSettings(s)
	edit := func(from, to string) string {
		require.Contains(t, good, from)
		return strings.Replace(good, from, to, 1)
	}
	for name, c := range map[string]struct{ text, cause string }{
		"too large":      {padded(good+"\n// ", "\n", 4*mib+1), `4 MiB`},
		"empty":          {"", `empty`},
		"cut short":      {good[:len(good)-2], `line \d+`},
		"deeply nested":  {strings.Repeat("[", 4*mib), `nested`},
		"mistyped key":   {edit(`"groupPolicy"`, `"groupPolcy"`), `line \d+: channels.dingtalk.groupPolcy: .*"groupPolicy"`},
		"mistyped value": {edit(`"thread"`, `"thraed"`), `line \d+: channels.dingtalk.sessionScope: .*thread`},
		"wrong type":     {edit(`"perSecond": 0`, `"perSecond": "fast"`), `channels.dingtalk.sendRate.perSecond: .*number`},
		"unset variable": {edit(s.ClientSecret, "$NO_SUCH_SECRET"), `clientSecret: .*NO_SUCH_SECRET`},
		"path as a name": {edit(`"dingtalk": {`, `"../up": {`), `cannot name a channel`},
		"state in a cwd": {edit(`"progress"`, `"cwd": "~", "progress"`), `channels.dingtalk.cwd: `},
	} {
		t.Run(name, func(t *testing.T) {
			s.File("etc/settings.json", c.text)
			qtag := s.launch()
			assert.EqualError(t, qtag.Wait(), "exit status 1")
			assert.Regexp(t, c.cause, qtag.Log())
			assert.NotContains(t, qtag.Log(), s.ClientSecret)
			assert.NoFileExists(t, filepath.Join(s.State, "qtag.db"))
		})
	}
}

func goodSettings(s *site) string {
	s.configure(object{"channels": object{"dingtalk": s.Channel(nil)}})
	text, err := os.ReadFile(s.settings)
	require.NoError(s.t, err)
	return string(text)
}
