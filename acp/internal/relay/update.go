package relay

import (
	"strings"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
)

// Update takes the "update" object of a session/update notification. Like Text,
// it reports whether Wake is owed. Unknown updates are ignored.
func (t *Turn) Update(update gjson.Result) (wake bool) {
	switch update.Get("sessionUpdate").Str {
	case "agent_message_chunk":
		meta := update.Get("_meta")
		if text := answerText(update, meta); text != "" {
			wake = t.Text([]byte(text))
		}
		if frame := meta.Get("usage"); frame.IsObject() {
			t.push(event{usage: new(readUsage(frame, t.cfg.Model))}, 0)
		}
	case "tool_call", "tool_call_update":
		if !Tentative(update) {
			call := readCall(update)
			t.push(event{call: &call}, sizeOf(call))
		}
	}
	return wake
}

// Tentative reports whether an update tells of a call that may never be one.
// Qwen Code announces a call while the model is still writing it, and withdraws
// it if that stream breaks.
func Tentative(update gjson.Result) bool {
	meta := update.Get("_meta")
	return meta.Get("phase").Str == "preparing" || meta.Get("preparationDiscarded").Bool()
}

// answerText is the text of a message chunk, unless that is a sub-agent's or a
// notice. The output of a slash command is all the answer that it has.
func answerText(update, meta gjson.Result) string {
	if meta.Exists() {
		source := meta.Get("source").Str
		if source != "" && source != "slash_command" || meta.Get("parentToolCallId").Str != "" || meta.Get("backgroundTurn").Exists() {
			return ""
		}
	}
	return update.Get("content.text").Str
}

// readUsage evens out the two ways of counting: some agents include cached and
// thought tokens in input and output, others list them beside. The total tells which.
func readUsage(usage gjson.Result, model string) channelbase.Usage {
	count := func(name string) int64 { return min(max(usage.Get(name).Int(), 0), 1<<40) }
	u := channelbase.Usage{
		Model: model, Input: count("inputTokens"), Output: count("outputTokens"),
		Cached: count("cachedReadTokens"), Total: count("totalTokens"),
	}
	cache, thought := u.Cached+count("cachedWriteTokens"), count("thoughtTokens")
	if rest := u.Total - u.Input - u.Output; u.Cached > u.Input || rest == cache || rest == cache+thought {
		u.Input += cache
	}
	if u.Total-u.Input-u.Output == thought {
		u.Output += thought
	}
	u.Total = max(u.Total, u.Input+u.Output)
	return u
}

// own copies a borrowed string.
func own(value gjson.Result) string { return strings.Clone(value.Str) }

// QwenModel returns the name in one of Qwen Code's model ids, which look like
// "name(openai)" or "$runtime|openai|name(openai)".
func QwenModel(id string) string {
	if open := strings.LastIndexByte(id, '('); open > 0 && strings.HasSuffix(id, ")") {
		id = id[:open]
	}
	return id[strings.LastIndexByte(id, '|')+1:]
}
