package relay

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"qtag/channelbase"
)

// readCall reads the fields that an update or a request gives. The tool's
// output, which may be huge, is left behind.
func readCall(object gjson.Result) channelbase.ToolCall {
	var call channelbase.ToolCall
	var content gjson.Result
	object.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "toolCallId":
			call.ID = own(value)
		case "title":
			call.Title = own(value)
		case "kind":
			call.Kind = channelbase.ToolKind(own(value))
		case "status":
			call.Status = channelbase.ToolStatus(own(value))
		case "name":
			call.Name = cmp.Or(call.Name, own(value))
		case "_meta":
			call.Name = cmp.Or(own(value.Get("toolName")), own(value.Get("claudeCode.toolName")), call.Name)
		case "rawInput":
			if value.Type != gjson.Null && value.Raw != "{}" {
				call.Input = json.RawMessage(value.Raw)
			}
		case "locations", "content": // a diff names its file
			if key.Str == "content" {
				content = value
			}
			for _, path := range value.Get("#.path").Array() {
				call.Paths = append(call.Paths, own(path))
			}
		}
		return true
	})
	if call.Input == nil && !isOver(call) {
		for _, diff := range content.Get(`#(type=="diff")#`).Array() {
			call.Diffs = append(call.Diffs, channelbase.Diff{Path: own(diff.Get("path")), Old: own(diff.Get("oldText")), New: own(diff.Get("newText"))})
		}
	}
	return call
}

func isOver(call channelbase.ToolCall) bool {
	return call.Status == channelbase.ToolCompleted || call.Status == channelbase.ToolFailed
}

func sizeOf(call channelbase.ToolCall) int {
	size := len(call.ID) + len(call.Name) + len(call.Title) + len(call.Kind) + len(call.Status) + len(call.Input)
	for _, path := range call.Paths {
		size += len(path)
	}
	for _, diff := range call.Diffs {
		size += len(diff.Path) + len(diff.Old) + len(diff.New)
	}
	return size
}

// report adds news of a call to what is known, tells Events if anything
// changed, and returns the whole.
func (t *Turn) report(news channelbase.ToolCall) channelbase.ToolCall {
	known, seen := t.calls[news.ID]
	if !seen {
		t.dropAbandonedText(context.WithoutCancel(t.ctx))
	}
	call := channelbase.ToolCall{
		ID:     news.ID,
		Name:   cmp.Or(news.Name, known.Name),
		Title:  cmp.Or(news.Title, known.Title),
		Kind:   cmp.Or(news.Kind, known.Kind, channelbase.ToolOther),
		Status: cmp.Or(news.Status, known.Status, channelbase.ToolPending),
		Input:  news.Input,
	}
	if call.Input == nil {
		call.Input = known.Input
	}
	if call.Input == nil {
		if call.Diffs = news.Diffs; call.Diffs == nil {
			call.Diffs = known.Diffs
		}
	}
	arguments := gjson.ParseBytes(call.Input)
	if call.Kind == channelbase.ToolExecute {
		call.Command = commandLine(arguments)
	}
	call.Paths = spellings(slices.Concat(known.Paths, news.Paths, argumentPaths(call, arguments)), t.cfg.Home)

	if t.calls == nil {
		t.calls = map[string]channelbase.ToolCall{}
	}
	t.calls[call.ID] = call
	if call.ID == "" || isOver(call) {
		// Some models use an id again, and the next call must inherit nothing.
		delete(t.calls, call.ID)
	}
	if call.Status != known.Status || call.Kind != known.Kind {
		t.cfg.Events.Tool(call)
	}
	return call
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-]+$`)

// commandLine returns a shell tool's command, which some agents give as a list of words.
func commandLine(arguments gjson.Result) string {
	command := arguments.Get("command")
	if !command.Exists() {
		command = arguments.Get("cmd")
	}
	var words []string
	rest := arguments.Get("args").Array()
	if command.IsArray() {
		rest = append(command.Array(), rest...)
	} else if command.Str != "" {
		words = []string{command.Str}
	}
	for _, item := range rest {
		word := item.String()
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}
