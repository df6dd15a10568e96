package settings_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"qtag/channelbase"
	"qtag/gateway/settings"
	"qtag/governor"
)

var environ = []string{"HOME=" + os.TempDir(), "ID=ding123", "SECRET=from-the-environment", "BLANK="}

// channel is a file whose one channel has more keys, on line 3.
func channel(keys string) string { return withTop("", keys) }

// withTop also has top-level keys, on line 1.
func withTop(top, keys string) string {
	return "{" + top + "\n" + `"channels": {"eng": {"type": "dingtalk", "clientId": "$ID", "clientSecret": "${SECRET}",` + "\n" + keys + "\n}}}"
}

func parse(t *testing.T, text string) *settings.File {
	t.Helper()
	file, err := settings.Parse("s.json", []byte(text), environ)
	require.NoError(t, err)
	return file
}

func refusal(t *testing.T, text string) string {
	t.Helper()
	_, err := settings.Parse("s.json", []byte(text), environ)
	require.Error(t, err)
	return err.Error()
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	clean := channel(`// 注释`+"\n"+`"instructions": "你好 $5", /* more */ "turnTimeout": "5m",`) + " // end"
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		require.NoError(t, err)
		return text
	}
	want := parse(t, clean).Channels
	assert.Equal(t, "你好 $5", want["eng"].Instructions)
	for name, text := range map[string]string{
		"BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
	} {
		assert.Equal(t, want, parse(t, text).Channels, name)
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	got := parse(t, channel(`"groupPolicy": " Ａllowlist", "admins": [" u1\u200b"], "turnTimeout": "1H 30m", "maxConcurrentTurns": 1e1,
		"model": null, "groups": {" cidA== ": {"approval": {"policy": "Local-Only"}}}`)).Channels["eng"]
	assert.Equal(t, channelbase.AdmitAllowlist, got.GroupPolicy)
	assert.Equal(t, []channelbase.UserID{"u1"}, got.Admins)
	assert.Equal(t, settings.Duration(90*time.Minute), got.TurnTimeout)
	assert.Equal(t, 10, got.MaxConcurrentTurns)
	assert.Equal(t, governor.PolicyLocalOnly, got.Groups["cidA=="].Approval.Policy)
}

func TestMistakesAreNamedByLineAndField(t *testing.T) {
	for keys, want := range map[string]string{
		`"groupPolcy": "open"`: `groupPolcy: unknown key; the nearest known one is "groupPolicy"`,
		`"Admins": []`:         `Admins: unknown key; the nearest known one is "admins"`,
		`"groups": {"*": {"require_mention": true}}`:                `groups."*".require_mention: unknown key; the nearest known one is "requireMention"`,
		`"groups": {"g": {"model": "m"}}`:                           `groups.g.model: cannot differ between groups; set it on the channel`,
		`"groups": {"g": null}`:                                     `groups.g: must be an object in { }, not null`,
		`"groups": ["g"]`:                                           `groups: must be an object in { }, not a list in [ ]`,
		`"clientId": "again"`:                                       `clientId: is set twice; the first is on line 2`,
		`"senderPolicy": "disabled"`:                                `senderPolicy: "disabled" is not one of: allowlist, pairing, open`,
		`"requireMention": "false"`:                                 `requireMention: must be true or false, not text in quotes`,
		`"admins": ["a", 123]`:                                      `admins[1]: must be text in quotes, not a number`,
		`"maxConcurrentTurns": 0`:                                   `maxConcurrentTurns: must be more than 0`,
		`"maxConcurrentTurns": 1.5`:                                 `maxConcurrentTurns: must be a whole number`,
		`"monthlyCallQuota": 1e999`:                                 `monthlyCallQuota: is too large`,
		`"sendRate": {"perSecond": -1}`:                             `sendRate.perSecond: cannot be negative`,
		`"turnTimeout": 30`:                                         `turnTimeout: must be a length of time above zero, such as "90s", "5m", "2h" or "30d", not "30"`,
		`"timezone": "Mars/Base"`:                                   `timezone: must be a time zone such as "Asia/Shanghai" or "UTC", not "Mars/Base"`,
		`"cwd": "$NOWHERE/src"`:                                     `cwd: the variable NOWHERE is not set, or is empty`,
		`"cwd": "${BLANK}/src"`:                                     `cwd: the variable BLANK is not set, or is empty`,
		`"cwd": "${oops"`:                                           `cwd: a variable is written $NAME or ${NAME}, and a dollar sign $$`,
		`"apiHost": "ftp://x"`:                                      `apiHost: must be an address such as https://example.com`,
		`"agent": {"command": []}`:                                  `agent.command: needs a program, as in ["qwen", "--acp"]`,
		`"mcpServers": {"x": {"args": []}}`:                         `mcpServers.x: needs exactly one of command, httpUrl and url`,
		`"mcpServers": {"qtag": {"command": "x"}}`:                  `mcpServers.qtag: is the name of qtag's own server`,
		`"budget": {"unit": "tokens", "limit": -1}`:                 `budget.limit: cannot be negative`,
		`"prices": {}`:                                              `prices: cannot differ between channels; set it at the top of the file`,
		`"quietHours": "22:00-25:00"`:                               `quietHours.end: "25:00" is not a time of day such as "22:00"`,
		`"quietHours": {"ends": "22:00"}`:                           `quietHours.ends: unknown key; the nearest known one is "end"`,
		`"memory": {"distilEvery": 1}`:                              `memory.distilEvery: unknown key; the nearest known one is "distillEvery"`,
		`"webhooks": {"sources": {"ci": {"secretEnv": "NOWHERE"}}}`: `webhooks.sources.ci.secretEnv: names a variable that is not set, or is empty`,
		`"approval": {"polcy": "consensus"}`:                        `approval.polcy: unknown key; the nearest known one is "policy"`,
		`"approval": {"approvers": ["a"], "quorum": 2}`:             `approval.quorum: 2 is more than the 1 approvers`,
	} {
		assert.Equal(t, "s.json: line 3: channels.eng."+want, refusal(t, channel(keys)), keys)
	}
}

func TestWholeFileMistakes(t *testing.T) {
	app := `{"type": "dingtalk", "clientId": "a", "clientSecret": "b"}`
	for text, want := range map[string]string{
		"":                                    "is empty",
		"[]":                                  "must be an object",
		"{}":                                  "channels: needs at least one channel",
		"{\n\"a\"：1}":                         "line 2, column 4",
		"{“a”: 1}":                            "must be the ASCII ones",
		"{\"a\": \"\xc4\xe3\"}":               "save it as UTF-8",
		`{"a": "C:\work"}`:                    "backslash doubled",
		withTop(`"budgt": 1,`, ""):            `line 1: budgt: unknown key; the nearest known one is "budget"`,
		withTop(`"Agent": {},`, ""):           `the nearest known one is "agent"`,
		withTop(`"groupPolicy": "open",`, ""): "set it inside a channel",
		`{"channels": {"a": {}}}`:             "channels.a.clientSecret: is required",
		`{"channels": {"a": {"type": "dingtlak"}}}`:          `"dingtlak" is not one of`,
		`{"channels": {"a/b": ` + app + `}}`:                 "cannot name a channel",
		`{"channels": {"a\u0000": ` + app + `}}`:             "cannot name a channel",
		`{"channels": {"a": ` + app + `, "b": ` + app + `}}`: `channels.b.clientId: is also that of the channel "a"`,
		`{"channels": {"a": ` + app + `, "A": ` + app + `}}`: "only in case",
		strings.Repeat("[", settings.MaxBytes):               "nested more than",
		channel("") + strings.Repeat(" ", settings.MaxBytes): "at most 4 MiB",
	} {
		assert.Contains(t, refusal(t, text), want, "%.80s", text)
	}
}

func TestBracketsInTextAndCommentsAreNotNesting(t *testing.T) {
	many := strings.Repeat("[", 2000)
	file := parse(t, channel("// "+many+"\n/*/"+many+`*/ "instructions": "\"`+many+`"`))
	assert.Equal(t, `"`+many, file.Channels["eng"].Instructions)
	assert.Contains(t, refusal(t, `{"a": "\\", /* " */ "b": `+many), "nested more than")
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	_, err := settings.Parse("s.json", []byte(withTop(`"timezone": 8,`, "\"cwd\": 1,\n\"progres\": 2")), nil)
	var all *settings.Error
	require.ErrorAs(t, err, &all)
	var places []string
	for _, problem := range all.Problems {
		places = append(places, fmt.Sprint(problem.Line, " ", problem.Field))
	}
	assert.Equal(t, []string{"1 timezone", "2 channels.eng.clientId", "2 channels.eng.clientSecret", "3 channels.eng.cwd", "4 channels.eng.progres"}, places)
}

func TestErrorsHoldNoCredential(t *testing.T) {
	for _, value := range []string{`hunter2`, `"hunter2\q"`, `"ab$hunter2"`, `["hunter2"]`, `"hunter2`} {
		assert.NotContains(t, refusal(t, strings.Replace(channel(""), `"${SECRET}"`, value, 1)), "hunter2")
	}
	assert.NotContains(t, refusal(t, withTop(`"proxy": "http://u:hunter2@bad host",`, "")), "hunter2")
}

func TestVariablesAndPaths(t *testing.T) {
	here, err := os.Getwd()
	require.NoError(t, err)
	file := parse(t, withTop(`"proxy": "proxy.test:3128", "env": {"DIR": "src", "ID": "loses"}, "agent": {"command": ["sh", "-c", "echo $X"]},`,
		`"cwd": "$DIR/$$5/{room}", "groups": {"g": {"cwd": "~/g", "instructions": "$ID"}}, "agent": {"command": ["./run"], "env": {"A": "$ID"}}`))
	got := file.Channels["eng"]
	assert.Equal(t, "ding123", got.ClientID)
	assert.Equal(t, filepath.Join(here, "src", "$5", "{room}"), got.Cwd)
	assert.Equal(t, filepath.Join(os.TempDir(), "g"), got.Groups["g"].Cwd)
	assert.Equal(t, "$ID", got.Groups["g"].Instructions)
	assert.Equal(t, settings.Agent{Command: []string{filepath.Join(here, "run")}, Env: map[string]string{"A": "ding123"}}, got.Agent)
	assert.Equal(t, []string{"sh", "-c", "echo $X"}, file.Agent.Command)
	assert.Equal(t, "http://proxy.test:3128", file.Proxy)
}

func TestAFileWithACredentialInItIsPrivate(t *testing.T) {
	for text, private := range map[string]bool{
		withTop(`"env": {"LEVEL": "3"}, "modelProviders": {"x": [{"envKey": "MY_KEY"}]},`, ""):            false,
		channel(`"mcpServers": {"x": {"url": "x.test", "headers": {"Authorization": "Bearer $SECRET"}}}`): false,
		channel(`"mcpServers": {"x": {"url": "x.test", "headers": {"Authorization": "Bearer written"}}}`): true,
		strings.Replace(channel(""), "${SECRET}", "written", 1):                                           true,
		strings.Replace(withTop(`"env": {"S": "written"},`, ""), "${SECRET}", "$S", 1):                    true,
		withTop(`"security": {"auth": {"apiKey": "written"}},`, ""):                                       true,
		withTop(`"proxy": "http://u:written@proxy.test",`, ""):                                            true,
		channel(`"agent": {"env": {"GH_TOKEN": "written"}}`):                                              true,
	} {
		path := filepath.Join(t.TempDir(), "s.json")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		file, err := settings.Load(path, environ)
		require.NoError(t, err)
		if private {
			assert.Equal(t, []string{path}, file.PrivatePaths(), text)
			assert.Contains(t, file.Secrets(), "written", text)
		} else {
			assert.Empty(t, file.PrivatePaths(), text)
		}
	}
}

func TestAQwenCodeFileStartsUnchanged(t *testing.T) {
	file := parse(t, `{
		"$version": 4, "agents": {}, "model": {"name": "m"}, "mcpServers": {"x": {"command": "$UNSET"}}, "memory": {"enableManagedAutoMemory": true},
		"channels": {
			"tg": {"type": "telegram", "token": "$UNSET", "anything": 1},
			"eng": {"type": "dingtalk", "clientId": "$APP", "clientSecret": "$SECRET", "blockStreaming": "on",
				"identity": {"id": "x"}, "encryptKey": "$UNSET"}
		},
		"env": {"APP": "ding456"}
	}`)
	assert.Equal(t, []string{"eng"}, file.Channels.Names())
	assert.Equal(t, "ding456", file.Channels["eng"].ClientID)
	var warned []settings.Path
	for _, warning := range file.Warnings() {
		warned = append(warned, warning.Field)
	}
	assert.Equal(t, []settings.Path{"channels.tg", "channels.eng.blockStreaming", "channels.eng.identity", "channels.eng.encryptKey"}, warned)
}

func TestApprovalFallsBackKeyByKey(t *testing.T) {
	file := parse(t, channel(`"approval": {"policy": "designated", "approvers": ["a", "b"]},
		"groups": {"*": {"approval": {"policy": "consensus"}}, "g": {"approval": {"quorum": 2}}}`))
	assert.Equal(t, governor.ApprovalSettings{Policy: governor.PolicyConsensus, Approvers: []channelbase.UserID{"a", "b"}, Quorum: 2},
		file.ApprovalIn(group("g")))
	assert.Equal(t, governor.PolicyDesignated, file.ApprovalIn(direct("g")).Policy)
}

func TestNoSlipInAPolicyKeyPasses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.SampledFrom([]string{"channels", "budget", "timezone", "agent", "audit"}).Draw(t, "key")
		i := rapid.IntRange(0, len(key)-1).Draw(t, "at")
		slip := key[:i] + rapid.SampledFrom([]string{"", "z", "z" + key[i:i+1], strings.ToUpper(key[i : i+1])}).Draw(t, "typed") + key[i+1:]
		if slip == key {
			t.Skip()
		}
		for _, text := range []string{withTop(`"`+slip+`": {},`, ""), channel(`"` + slip + `": {}`)} {
			_, err := settings.Parse("s.json", []byte(text), environ)
			require.ErrorContains(t, err, slip+": unknown key")
		}
	})
}

func TestInstructionsArriveUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.String().Draw(t, "instructions")
		quoted, err := json.Marshal(want)
		require.NoError(t, err)
		file, err := settings.Parse("s.json", []byte(channel(`"instructions": `+string(quoted))), environ)
		require.NoError(t, err)
		assert.Equal(t, want, file.Channels["eng"].Instructions)
	})
}

func FuzzParse(f *testing.F) {
	f.Add(withTop(`"env": {"A": "$B"}, "budget": {"limit": 1},`, `"groups": {"*": {"approval": {"rules": [{"kind": "read"}]}}}, "turnTimeout": "2d"`))
	f.Add(`{"env": [], "channels": {"a": {"type": 1}, "b": [], "c": {"type": "feishu", "mcpServers": {"x": {"url": null}}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if file, err := settings.Parse("s.json", []byte(text), environ); err == nil {
			assert.NotEmpty(t, file.Channels)
		}
	})
}

func BenchmarkParseManyGroups(b *testing.B) {
	var groups strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&groups, "\"cid%d==\": {\"admins\": [\"a\"], \"language\": \"zh\"},\n", i)
	}
	data := []byte(channel(`"groups": {` + groups.String() + `}`))
	for b.Loop() {
		_, err := settings.Parse("s.json", data, environ)
		require.NoError(b, err)
	}
}

func ExampleParse() {
	_, err := settings.Parse("settings.json", []byte(`{
		"channels": {"eng": {
			"type": "dingtalk", "clientId": "ding123", "clientSecret": "$DINGTALK_CLIENT_SECRET",
			"groupPolcy": "allowlist",
		}},
	}`), nil)
	fmt.Println(err)
	// Output:
	// settings.json: line 3: channels.eng.clientSecret: the variable DINGTALK_CLIENT_SECRET is not set, or is empty
	// settings.json: line 4: channels.eng.groupPolcy: unknown key; the nearest known one is "groupPolicy"
}
