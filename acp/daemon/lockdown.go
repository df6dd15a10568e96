package daemon

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"qtag/acp/internal/launch"
	"qtag/channelbase"
)

const settingsVariable = "QWEN_CODE_SYSTEM_SETTINGS_PATH"

// Settings returns the content of [Config.SettingsFile]: the lock-down that
// package acp gives its own Qwen Code, and the way to qtag's tools. It holds the
// token of Tools, so write it with mode 0600.
func (c Config) Settings() ([]byte, error) {
	settings := object{}
	if address := strings.TrimSpace(c.Tools.URL); address != "" {
		settings["mcpServers"] = object{channelbase.ToolServer: object{
			"httpUrl": address, "headers": object{"Authorization": "Bearer " + strings.TrimSpace(c.Tools.Token)}, "alwaysLoadTools": true,
		}}
	}
	return launch.Settings(settings, launch.Options{})
}

// Environment returns the variables that the daemon must be started with,
// besides its token. One of them names [Config.SettingsFile].
func (c Config) Environment() map[string]string {
	variables := launch.Switches()
	variables[settingsVariable] = c.SettingsFile
	return variables
}

// lockdown compares a live daemon with the settings that it should have. No one
// route shows them all, so each is looked for where it leaves a trace.
type lockdown struct {
	settings gjson.Result
	file     string
}

func newLockdown(cfg Config) (lockdown, error) {
	data, err := cfg.Settings()
	return lockdown{gjson.ParseBytes(data), cmp.Or(cfg.SettingsFile, "the settings file that qtag writes for it")}, err
}

// probe is a route, and what is wrong with its reply, if anything.
type probe struct {
	path  string
	fault func(reply gjson.Result) string
}

// ofWorkspace needs no session, so nothing has run when it fails.
func (l lockdown) ofWorkspace(cwd string) []probe {
	return []probe{{workspacePath(cwd) + "/permissions", l.unasked}, {workspacePath(cwd) + "/settings", l.differing}}
}

// ofSession asks the process that runs the session, whatever the files say now.
func (l lockdown) ofSession(s *session) []probe {
	return []probe{
		{s.path + "/supported-commands", sharedMemory}, {s.path + "/hooks", activeHooks}, {workspacePath(s.cwd) + "/tools", l.forbidden},
	}
}

func (b *Bridge) verify(ctx context.Context, probes []probe) error {
	for _, p := range probes {
		reply, err := b.api.get(ctx, p.path)
		if err != nil {
			return fmt.Errorf("checking the lock-down: %w", err)
		}
		if fault := p.fault(reply); fault != "" {
			return fmt.Errorf("%w: the daemon %s; restart it with %s naming %s, unedited, and with the other variables that go with that file",
				channelbase.ErrAgentUnusable, fault, settingsVariable, b.lockdown.file)
		}
	}
	return nil
}

func names(list gjson.Result) (all []string) {
	for _, item := range list.Array() {
		all = append(all, item.Str)
	}
	return all
}

// unasked relies on "ask" beating "allow", wherever each is set.
func (l lockdown) unasked(permissions gjson.Result) string {
	guarded := slices.Concat(names(permissions.Get("merged.ask")), names(permissions.Get("merged.deny")))
	for _, tool := range names(l.settings.Get("permissions.ask")) {
		if !slices.Contains(guarded, tool) {
			return "would use " + tool + " without asking"
		}
	}
	return ""
}

// differing covers the few settings that the route shows. Memory, hooks and the
// approval mode are not among them.
func (l lockdown) differing(reply gjson.Result) string {
	const ownServer = "." + channelbase.ToolServer + ".httpUrl"
	for _, setting := range reply.Get("settings").Array() {
		key, live := setting.Get("key").Str, setting.Get("values.effective")
		if key == "mcpServers" {
			key, live = key+ownServer, live.Get(ownServer[1:])
		} else if !strings.HasPrefix(key, "tools.") && !strings.HasPrefix(key, "experimental.") && !strings.HasPrefix(key, "memory.") {
			continue
		}
		if want := l.settings.Get(key); want.Exists() && want.Type != gjson.JSON && want.String() != live.String() {
			return fmt.Sprintf("does not have %s set to %s", key, want.Raw)
		}
	}
	return ""
}

// sharedMemory goes by a command that exists only while auto-memory is on.
func sharedMemory(reply gjson.Result) string {
	switch commands := reply.Get("availableCommands"); {
	case !commands.IsArray():
		return "does not show whether its own memory is off"
	case slices.Contains(names(commands.Get(`#(name=="dream")#._meta.source`)), "builtin-command"):
		return "has its own memory on, which all rooms would share"
	}
	return ""
}

func activeHooks(reply gjson.Result) string {
	if !reply.Get("disabled").Bool() {
		return "has hooks on, and a hook can approve a tool"
	}
	return ""
}

func (l lockdown) forbidden(reply gjson.Result) string {
	if !reply.Get("acpChannelLive").Bool() {
		return "does not show its tools"
	}
	for _, tool := range names(reply.Get("tools.#(enabled==true)#.name")) {
		if slices.Contains(names(l.settings.Get("tools.disabled")), tool) {
			return "has the tool " + tool + ", which acts unasked or across rooms"
		}
	}
	return ""
}
