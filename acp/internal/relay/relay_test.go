package relay

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/tidwall/gjson"

	"qtag/channelbase"
)

type allowAll struct {
	text  string
	usage []channelbase.Usage
	call  channelbase.ToolCall
}

func (a *allowAll) Text(chunk string)              { a.text += chunk }
func (a *allowAll) Retract(n int)                  { a.text = a.text[:len(a.text)-n] }
func (a *allowAll) Tool(call channelbase.ToolCall) { a.call = call }
func (a *allowAll) Usage(usage channelbase.Usage)  { a.usage = append(a.usage, usage) }
func (a *allowAll) Permit(context.Context, channelbase.PermissionRequest) channelbase.Decision {
	return channelbase.Decision{Verdict: channelbase.Allow}
}

// play runs a turn of updates and a response.
func play(cfg Config, response string, updates ...string) *allowAll {
	events := &allowAll{}
	cfg.Events, cfg.Home = events, "/home/a"
	turn := NewTurn(context.Background(), cfg)
	defer turn.Close()
	for _, update := range updates {
		turn.Update(gjson.Parse(update))
	}
	turn.Deliver()
	turn.Finish(context.Background(), gjson.Parse(response))
	return events
}

func chunk(text, meta string) string {
	return `{"sessionUpdate":"agent_message_chunk","content":{"text":"` + text + `"},"_meta":{` + meta + `}}`
}

func TestUsageIsCountedOnce(t *testing.T) {
	response := `{"usage":{"inputTokens":10,"outputTokens":5,"cachedReadTokens":80,"cachedWriteTokens":5,"totalTokens":100}}`
	assert.Equal(t, []channelbase.Usage{{Input: 95, Output: 5, Cached: 80, Total: 100}}, play(Config{}, response).usage)

	got := play(Config{}, response, chunk("notice", `"source":"background_notification"`), chunk("mine", ""),
		chunk("theirs", `"parentToolCallId":"c","usage":{"inputTokens":9,"outputTokens":1,"cachedReadTokens":4,"totalTokens":10}`))
	assert.Equal(t, []channelbase.Usage{{Input: 9, Output: 1, Cached: 4, Total: 10}}, got.usage)
	assert.Equal(t, "mine", got.text)
}

func TestOnlyTheTranscriptRetracts(t *testing.T) {
	const prompt = `{"sessionUpdate":"user_message_chunk"},`
	call := func(input string) string { return chunk("ok ", `"usage":{"inputTokens":`+input+`}`) }
	for transcript, want := range map[string]string{
		prompt + call("9") + "," + call("9"):     "ok ",
		prompt + call("9") + "," + call("12"):    "ok ok ",
		prompt + chunk("ok ok ", ""):             "ok ok ",
		prompt + chunk("ok ", ""):                "ok ",
		prompt + chunk("other", ""):              "ok ok ",
		chunk("ok ", ""):                         "ok ok ", // its start may be on an earlier page
		prompt + chunk("ok ", "") + "," + prompt: "ok ok ", // an earlier turn's
	} {
		cfg := Config{Transcript: func(context.Context) ([]gjson.Result, error) { return gjson.Parse("[" + transcript + "]").Array(), nil }}
		assert.Equal(t, want, play(cfg, "{}", chunk("ok ", ""), chunk("ok ", "")).text, transcript)
	}
}

func TestPaths(t *testing.T) {
	for _, c := range []struct{ tool, input, want string }{
		{"glob", `{"pattern":"**/*.go"}`, "."},
		{"glob", `{"pattern":"../b/*","path":"src"}`, "src|src/../b/"},
		{"glob", `{"pattern":"{a,/etc}/*"}`, ".|a/|/etc/"},
		{"glob", `{"pattern":"*/../../x"}`, ".|/"},
		{"glob", `{"pattern":"[.][.]/*"}`, ".|../"},
		{"glob", `{"pattern":"` + strings.Repeat("{a,b}", 40) + `"}`, ".|/"},
		{"grep_search", `{"pattern":"/api/v1","glob":"../*.md"}`, ".|../"},
		{"grep_search", `{"pattern":"x","path":"~/.qwen"}`, "/home/a/.qwen"},
		{"read_file", `{"file_path":" /a\\ b"}`, ` /a\ b|/a b`},
	} {
		got := play(Config{}, "{}", `{"sessionUpdate":"tool_call","kind":"search","name":"`+c.tool+`","rawInput":`+c.input+`}`)
		assert.Equal(t, c.want, strings.Join(got.call.Paths, "|"), c.input)
	}
}

func TestCommandAsWordsIsQuoted(t *testing.T) {
	got := play(Config{}, "{}", `{"sessionUpdate":"tool_call","kind":"execute","rawInput":{"command":["sh","-c","ls; rm 'x'"],"workdir":"/w"}}`)
	assert.Equal(t, `sh -c 'ls; rm '\''x'\'''`, got.call.Command)
	assert.Equal(t, []string{"/w"}, got.call.Paths)
}

func TestOnlyOnceIsGranted(t *testing.T) {
	for options, want := range map[string]string{
		`{"optionId":"a","kind":"allow_always"},{"optionId":"b","kind":"allow_once"}`:             "b",
		`{"optionId":"a","kind":"allow_once"},{"optionId":"proceed_once","kind":"allow_once"}`:    "proceed_once",
		`{"optionId":"a","kind":"allow_once"},{"optionId":"b","kind":"allow_once"}`:               "",
		`{"optionId":"proceed_once","kind":"allow_always"},{"optionId":"n","kind":"reject_once"}`: "n",
	} {
		turn, got := NewTurn(t.Context(), Config{Events: &allowAll{}, Logger: slog.New(slog.DiscardHandler)}), Reply{}
		turn.Request(gjson.Parse(`{"options":[`+options+`]}`), func(reply Reply) { got = reply })
		turn.Deliver()
		assert.Equal(t, choose(want).Outcome, got.Outcome, options)
	}
}

func FuzzUpdate(f *testing.F) {
	f.Add(`{"sessionUpdate":"tool_call","kind":"search","rawInput":{"pattern":"{a,b}/[.]*","path":"~"}}`)
	f.Add(chunk("a", `"usage":{"inputTokens":-1,"totalTokens":1e99}`))
	f.Fuzz(func(t *testing.T, update string) {
		if !json.Valid([]byte(update)) {
			t.Skip()
		}
		got := play(Config{}, "{}", update)
		assert.NotContains(t, got.call.Paths, "")
		for _, usage := range got.usage {
			assert.GreaterOrEqual(t, min(usage.Input, usage.Output, usage.Total-usage.Input-usage.Output), int64(0))
		}
	})
}

func TestAnEditWithNoInputKeepsItsDiffs(t *testing.T) {
	const edit = `{"sessionUpdate":"tool_call","toolCallId":"c","kind":"edit","content":[{"type":"content"},
		{"type":"diff","path":"/w/a","oldText":null,"newText":"x\n"}]`
	const running = `{"sessionUpdate":"tool_call_update","toolCallId":"c","status":"in_progress"}`
	assert.Equal(t, []channelbase.Diff{{Path: "/w/a", New: "x\n"}}, play(Config{}, "{}", edit+"}", running).call.Diffs)
	assert.Empty(t, play(Config{}, "{}", edit+`,"rawInput":{"content":"x"}}`, running).call.Diffs)
}
