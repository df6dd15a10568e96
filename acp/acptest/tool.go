package acptest

import (
	"cmp"
	"runtime"
	"strconv"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
)

// Tool is a call of one of the agent's tools.
type Tool struct {
	Name  string
	Title string
	// Kind is ACP's class of tool, such as "read", "edit" or "execute". The default is "other".
	Kind  string
	Input map[string]any
	// Paths are sent as the call's locations.
	Paths []string
	// Unasked runs the tool without a request, whatever the mode.
	Unasked bool
	// Run, if set, is the tool's work. It is called once the tool is allowed.
	Run func()
}

// Shell is a call that runs a command. Nothing is really run.
func Shell(command string) Tool {
	return Tool{Name: "run_shell_command", Title: command, Kind: "execute", Input: object{"command": command}}
}

// Read is a call that reads a file.
func Read(path string) Tool {
	return Tool{Name: "read_file", Title: path, Kind: "read", Input: object{"file_path": path}, Paths: []string{path}}
}

// Write is a call that writes a file. Nothing is really written.
func Write(path, text string) Tool {
	return Tool{Name: "write_file", Title: path, Kind: "edit", Input: object{"file_path": path, "content": text}, Paths: []string{path}}
}

// Use calls a tool, asking first if the mode says so. A denial or a cancel ends the turn.
func (t *Turn) Use(tool Tool) {
	if !t.Try(tool) {
		runtime.Goexit()
	}
}

// Try is Use for an agent that carries on after a denial. It reports whether the tool ran.
func (t *Turn) Try(tool Tool) bool {
	unasked := tool.Unasked || t.Mode == "auto" || t.Mode == "yolo" || t.Mode == "auto-edit" && tool.Kind == "edit"
	_, ran := t.call(tool, !unasked)
	return ran
}

// Ask puts a question to the user and returns the answer. A denial ends the turn.
func (t *Turn) Ask(question string, options ...string) string {
	offered := []object{}
	for _, label := range options {
		offered = append(offered, object{"label": label, "description": ""})
	}
	reply, ok := t.call(Tool{Name: "ask_user_question", Title: question, Kind: "think", Input: object{
		"questions": []object{{"question": question, "header": "Question", "options": offered, "multiSelect": false}},
	}}, true)
	if !ok {
		runtime.Goexit()
	}
	return reply.Get("answers.0").Str
}

func (t *Turn) call(tool Tool, ask bool) (reply gjson.Result, ran bool) {
	id, locations := "call_"+uuid.NewString()[:8], []object{}
	for _, path := range tool.Paths {
		locations = append(locations, object{"path": path})
	}
	call := object{
		"toolCallId": id, "title": cmp.Or(tool.Title, tool.Name), "kind": cmp.Or(tool.Kind, "other"), "status": "pending",
		"rawInput": tool.Input, "locations": locations, "_meta": object{"toolName": tool.Name},
	}
	call["sessionUpdate"] = "tool_call"
	t.Update(call)
	delete(call, "sessionUpdate")
	progress := func(status string) {
		t.Update(object{"sessionUpdate": "tool_call_update", "toolCallId": id, "status": status})
	}
	if ask {
		if reply, ran = t.request(call); !ran {
			progress("failed")
			return reply, false
		}
	}
	progress("in_progress")
	if tool.Run != nil {
		tool.Run()
	}
	progress("completed")
	return reply, true
}

func (t *Turn) request(call object) (gjson.Result, bool) {
	reply, err := t.process.conn.Call(t.ctx, "session/request_permission", object{"sessionId": t.Session, "toolCall": call, "options": []object{
		{"optionId": "proceed_always_project", "name": "Always allow", "kind": "allow_always"},
		{"optionId": "proceed_once_and_switch_mode", "name": "Allow and change the mode", "kind": "allow_once"},
		{"optionId": "proceed_once", "name": "Allow", "kind": "allow_once"},
		{"optionId": "cancel", "name": "Reject", "kind": "reject_once"},
	}})
	if t.ctx.Err() != nil {
		runtime.Goexit()
	}
	option := reply.Get("outcome.optionId").Str
	if option != "proceed_once" && option != "cancel" && option != "" {
		t.process.agent.fault("the client chose the option " + strconv.Quote(option))
	}
	return reply, err == nil && option == "proceed_once"
}
