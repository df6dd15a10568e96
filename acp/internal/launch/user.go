package launch

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"
)

// user is what Qwen Code will find in the user's own files.
type user struct {
	dirs []string
	// modelNames are the variables that the model settings refer to, and
	// keyNames those among them that hold a key.
	modelNames, keyNames map[string]bool
	// variables are those that Qwen Code adds to its own environment.
	variables []map[string]string
	keys      []string
}

var (
	reference  = regexp.MustCompile(`\$\{?(\w+)`)
	envKey     = regexp.MustCompile(`"envKey"\s*:\s*"(\w+)"`)
	assignment = regexp.MustCompile(`(?m)^\s*(?:export\s+)?(\w+)\s*[=:][ \t]*(?:"([^"]*)"|'([^']*)'|([^#\r\n]*))`)
)

// readUser skips files that it cannot read: Qwen Code reports those itself, and
// other agents do not care.
func readUser(home string, host map[string]string) user {
	u := user{modelNames: map[string]bool{}, keyNames: map[string]bool{}}
	resolve := func(path string) string {
		if path == "~" || strings.HasPrefix(path, "~/") {
			return filepath.Join(home, path[1:])
		}
		if path != "" {
			path, _ = filepath.Abs(path)
		}
		return path
	}
	usual := filepath.Join(home, ".qwen")
	u.variables = []map[string]string{readDotEnv(usual), readDotEnv(home)}
	qwenHome := resolve(cmp.Or(host["QWEN_HOME"], u.variables[0]["QWEN_HOME"], u.variables[1]["QWEN_HOME"], usual))
	u.variables = append(u.variables, readDotEnv(qwenHome))
	// It also looks upwards from where it was started.
	for dir, last := resolve("."), ""; dir != last; dir, last = filepath.Dir(dir), dir {
		u.variables = append(u.variables, readDotEnv(dir), readDotEnv(filepath.Join(dir, ".qwen")))
	}

	data, _ := readSettings(filepath.Join(qwenHome, "settings.json"))
	settings := gjson.ParseBytes(data)
	u.dirs = []string{qwenHome, resolve(host["QWEN_RUNTIME_DIR"])}
	// A relative one lies in each workspace.
	if dir := settings.Get("advanced.runtimeOutputDir").Str; filepath.IsAbs(dir) || strings.HasPrefix(dir, "~") {
		u.dirs = append(u.dirs, resolve(dir))
	}
	// The same file may refer to chat credentials, which stay behind.
	models := settings.Get("modelProviders").Raw + settings.Get("model").Raw + settings.Get("security.auth").Raw
	for _, match := range reference.FindAllStringSubmatch(models, -1) {
		u.modelNames[match[1]] = true
	}
	for _, match := range envKey.FindAllStringSubmatch(models, -1) {
		u.modelNames[match[1]], u.keyNames[match[1]] = true, true
	}
	if key := settings.Get("security.auth.apiKey").Str; !strings.HasPrefix(key, "$") {
		u.keys = []string{key}
	}
	declared := map[string]string{}
	for name, value := range settings.Get("env").Map() {
		declared[name] = value.Str
	}
	u.variables = append(u.variables, declared)
	return u
}

// readSettings returns a settings file as plain JSON.
func readSettings(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return hujson.Standardize(append(bytes.TrimPrefix(data, []byte("\ufeff")), '\n'))
}

func readDotEnv(dir string) map[string]string {
	data, _ := os.ReadFile(filepath.Join(dir, ".env"))
	variables := map[string]string{}
	for _, match := range assignment.FindAllStringSubmatch(strings.TrimPrefix(string(data), "\ufeff"), -1) {
		variables[match[1]] = match[2] + match[3] + strings.TrimSpace(match[4])
	}
	return variables
}
