package daemontest

import (
	"net/http"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"

	"qtag/internal/paths"
)

func (d *Daemon) routeWorkspaces() {
	d.route("GET /capabilities", d.capabilities)
	d.route("GET /daemon/status", func(*http.Request, gjson.Result) reply {
		return ok(object{"daemon": object{"runId": d.life, "qwenCodeVersion": "0.24.4"}, "security": object{"tokenConfigured": d.cfg.Token != ""}})
	})
	d.route("POST /workspaces", d.register)
	for pattern, handle := range map[string]func(cwd string) reply{
		"DELETE /workspaces/{cwd}":                  d.unregister,
		"GET /workspaces/{cwd}/permissions":         func(string) reply { return ok(object{"merged": d.settings.Get("permissions").Value()}) },
		"GET /workspaces/{cwd}/settings":            d.shownSettings,
		"GET /workspaces/{cwd}/tools":               d.tools,
		"GET /workspaces/{cwd}/sessions/live-state": func(cwd string) reply { return ok(object{"sessions": d.live(cwd)}) },
	} {
		d.route(pattern, func(r *http.Request, _ gjson.Result) reply {
			if _, known := d.workspaces[r.PathValue("cwd")]; !known {
				return mismatch()
			}
			return handle(r.PathValue("cwd"))
		})
	}
}

func mismatch() reply {
	return refuse(http.StatusBadRequest, "workspace_mismatch", "Workspace mismatch")
}

func (d *Daemon) capabilities(*http.Request, gjson.Result) reply {
	var workspaces []object
	for cwd, name := range d.workspaces {
		workspaces = append(workspaces, object{"cwd": cwd, "displayName": name})
	}
	return ok(object{"v": 1, "workspaceCwd": d.cfg.Workspace, "workspaces": workspaces, "policy": object{"permission": "first-responder"}, "features": []string{
		"daemon_status", "session_scope_override", "session_resume", "non_blocking_prompt", "session_permission_vote", "session_turn_status",
		"session_approval_mode_control", "session_transcript_pagination", "workspace_settings", "workspace_permissions",
	}})
}

func (d *Daemon) register(_ *http.Request, body gjson.Result) reply {
	cwd := body.Get("cwd").Str
	if !filepath.IsAbs(cwd) {
		return refuse(http.StatusBadRequest, "invalid_path", "The path must be absolute")
	}
	if _, known := d.workspaces[cwd]; known {
		return refuse(http.StatusConflict, "workspace_exists", "Workspace already registered")
	}
	for other := range d.workspaces {
		if paths.Within(other, cwd) || paths.Within(cwd, other) {
			return refuse(http.StatusConflict, "workspace_nested", "Workspace path nests with an existing workspace")
		}
	}
	if len(d.workspaces) >= d.cfg.MaxWorkspaces {
		return refuse(http.StatusConflict, "workspace_limit_reached", "Workspace registration limit reached")
	}
	d.workspaces[cwd] = body.Get("displayName").Str
	return reply{http.StatusCreated, object{"cwd": cwd}}
}

func (d *Daemon) unregister(cwd string) reply {
	if cwd == d.cfg.Workspace || len(d.live(cwd)) > 0 {
		return refuse(http.StatusConflict, "workspace_busy", "Workspace has active runtime resources")
	}
	delete(d.workspaces, cwd)
	return ok(object{"removed": true})
}

func (d *Daemon) live(cwd string) (sessions []object) {
	for _, s := range d.sessions {
		if s.cwd == cwd {
			sessions = append(sessions, s.status())
		}
	}
	return sessions
}

// shownSettings leaves out memory and hooks, as the real route does.
func (d *Daemon) shownSettings(string) reply {
	return ok(object{"settings": []object{
		{"key": "experimental.cron", "values": object{"effective": d.on("experimental.cron")}},
		{"key": "mcpServers", "values": object{"effective": d.settings.Get("mcpServers").Value()}},
	}})
}

// on reads a switch that is on by default.
func (d *Daemon) on(key string) bool { return d.settings.Get(key).Type != gjson.False }

func (d *Daemon) tools(cwd string) reply {
	var tools []object
	for _, name := range []string{"agent", "read_file", "run_shell_command", "send_message"} {
		if !slices.ContainsFunc(d.settings.Get("tools.disabled").Array(), func(off gjson.Result) bool { return off.Str == name }) {
			tools = append(tools, object{"name": name, "enabled": true})
		}
	}
	if len(d.live(cwd)) == 0 {
		return ok(object{"acpChannelLive": false, "tools": []object{}})
	}
	return ok(object{"acpChannelLive": true, "tools": tools})
}

func (d *Daemon) commands() reply {
	builtin := object{"source": "builtin-command"}
	commands := []object{{"name": "status", "_meta": builtin}}
	if d.on("memory.enableManagedAutoMemory") {
		commands = append(commands, object{"name": "dream", "_meta": builtin})
	}
	return ok(object{"availableCommands": commands})
}

// mcpServers are those of the settings. A session cannot have its own.
func (d *Daemon) mcpServers() []object {
	servers := []object{}
	for name, server := range d.settings.Get("mcpServers").Map() {
		var headers []object
		for header, value := range server.Get("headers").Map() {
			headers = append(headers, object{"name": header, "value": value.Str})
		}
		servers = append(servers, object{"type": "http", "name": name, "url": server.Get("httpUrl").Str, "headers": headers})
	}
	return servers
}
