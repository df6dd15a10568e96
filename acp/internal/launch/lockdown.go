package launch

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// lockdown becomes Qwen Code's system settings, which outrank the user's and
// the workspace's. Lists of rules are joined instead, and there "ask" beats
// "allow". Reads ask too: left alone, a glob can list any folder, and the search
// tools can read all of ~/.qwen.
//
//go:embed lockdown.json
var lockdown []byte

type object = map[string]any

func (p *Plan) lockDown(opts Options, host, env map[string]string, hidden []string) error {
	// The machine's own system settings are displaced, so they are carried over.
	systemPath := cmp.Or(host["QWEN_CODE_SYSTEM_SETTINGS_PATH"], systemSettingsPath())
	settings := object{}
	system, err := readSettings(systemPath)
	if err == nil {
		err = json.Unmarshal(system, &settings)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("reading Qwen Code's system settings %s: %w", systemPath, err)
	}
	data, err := Settings(settings, opts)
	if err != nil {
		return err
	}
	maps.Copy(env, map[string]string{
		"QWEN_CODE_SYSTEM_SETTINGS_PATH": p.addFile(opts.Dir, "qwen-settings-%x.json", data),
		"QWEN_CODE_SYSTEM_DEFAULTS_PATH": cmp.Or(host["QWEN_CODE_SYSTEM_DEFAULTS_PATH"],
			filepath.Join(filepath.Dir(systemPath), "system-defaults.json")),
		"BASH_ENV": p.addFile(opts.Dir, "shell-%x.sh", shellScript(hidden, opts.Env["BASH_ENV"])),
	})
	maps.Copy(env, Switches())
	// This saves a launcher process of about 190 MB.
	env["QWEN_CODE_NO_RELAUNCH"] = cmp.Or(env["QWEN_CODE_NO_RELAUNCH"], "true")
	return nil
}

// Settings returns the lock-down, laid over other settings.
func Settings(base map[string]any, opts Options) ([]byte, error) {
	var ours object
	if err := json.Unmarshal(lockdown, &ours); err != nil {
		return nil, err
	}
	return json.MarshalIndent(merge(merge(base, ours), chosen(opts)), "", "  ")
}

// Switches returns the part of the lock-down that lies in the environment.
func Switches() map[string]string {
	return map[string]string{
		// Variables outrank settings, and a workspace's .env may set any that are unset.
		"QWEN_CODE_SIMPLE":              "0",
		"QWEN_CODE_SAFE_MODE":           "0",
		"QWEN_TELEMETRY_ENABLED":        "0",
		"QWEN_USAGE_STATISTICS_ENABLED": "0",
		"QWEN_CODE_DISABLE_CRON":        "1",
		"QWEN_DISABLE_AUTO_TITLE":       "1",
		// Otherwise a first prompt races the discovery of MCP tools, and may go without them.
		"QWEN_CODE_LEGACY_MCP_BLOCKING": "1",
	}
}

// chosen returns the settings that depend on the options.
func chosen(opts Options) object {
	// Behind Qwen Code's tool search, the model is not told that MCP tools exist.
	tools := object{"toolSearch": object{"enabled": len(opts.VisibleTools) > 0}, "visible": list(opts.VisibleTools)}
	settings := object{"tools": tools, "permissions": object{"deny": list(opts.ExcludeTools)}}
	if len(opts.CoreTools) > 0 {
		tools["core"] = opts.CoreTools // as a []string it replaces the machine's list
	}
	if opts.AllowMCPServers != nil {
		settings["mcp"] = object{"allowed": opts.AllowMCPServers}
	}
	if opts.Model != "" {
		settings["model"] = object{"name": opts.Model}
	}
	return settings
}

func list(names []string) []any {
	items := []any{}
	for _, name := range names {
		items = append(items, name)
	}
	return items
}

// merge lays over on base, and joins lists.
func merge(base, over object) object {
	merged := object{}
	maps.Copy(merged, base)
	for key, value := range over {
		switch value := value.(type) {
		case object:
			inner, _ := merged[key].(object)
			merged[key] = merge(inner, value)
		case []any:
			items, _ := merged[key].([]any)
			merged[key] = append(append([]any{}, items...), value...)
		default:
			merged[key] = value
		}
	}
	return merged
}

func systemSettingsPath() string {
	switch runtime.GOOS {
	case "darwin":
		return "/Library/Application Support/QwenCode/settings.json"
	case "windows":
		return `C:\ProgramData\qwen-code\settings.json`
	}
	return "/etc/qwen-code/settings.json"
}

var shellName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// shellScript is what bash reads before each command. Qwen Code marks the
// shells of its tool with QWEN_CODE_AGENT_ID; a wrapper script that launches the
// agent has no such mark, and keeps the keys.
func shellScript(hidden []string, next string) []byte {
	hidden = slices.DeleteFunc(hidden, func(name string) bool { return !shellName.MatchString(name) })
	script := fmt.Appendf(nil, "if [ -n \"${QWEN_CODE_AGENT_ID+set}\" ]; then unset -v BASH_ENV %s; fi\n", strings.Join(hidden, " "))
	if next != "" {
		script = fmt.Appendf(script, ". '%s'\n", strings.ReplaceAll(next, "'", `'\''`))
	}
	return script
}

// addFile names a file by its content, so that bridges may share a folder.
func (p *Plan) addFile(dir, format string, data []byte) string {
	sum := sha256.Sum256(data)
	path := filepath.Join(dir, fmt.Sprintf(format, sum[:6]))
	p.files[path] = data
	return path
}

// Write puts the plan's files in place, unless they are there and unchanged.
// Qwen Code reads them for each session, and says nothing if they are missing.
func (p *Plan) Write() error {
	for path, data := range p.files {
		if present, _ := os.ReadFile(path); bytes.Equal(present, data) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		temp, err := os.CreateTemp(filepath.Dir(path), "new-*")
		if err != nil {
			return err
		}
		_, err = temp.Write(data)
		if err = errors.Join(err, temp.Close()); err == nil {
			err = os.Rename(temp.Name(), path)
		}
		if err != nil {
			return errors.Join(err, os.Remove(temp.Name()))
		}
	}
	return nil
}
