// Package launch prepares what an agent starts with: a minimal environment, and
// the files that lock Qwen Code down. The lock-down travels in environment
// variables alone, so it passes through any launcher and means nothing to other
// agents.
package launch

import (
	"cmp"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// Options are the parts of the bridge's configuration that matter here.
type Options struct {
	// Host is the environment of this process, and Env what the operator adds.
	Host []string
	Env  map[string]string
	// Dir is where the files go. It is absolute.
	Dir                                                    string
	Model                                                  string
	ExcludeTools, CoreTools, AllowMCPServers, VisibleTools []string
}

// Plan is how to start an agent.
type Plan struct {
	// Env is the agent's whole environment.
	Env  []string
	Home string
	// PrivateDirs hold the agent's login, settings and transcripts.
	PrivateDirs []string
	// Secrets are the credentials that the agent can see, longest first.
	Secrets []string

	files map[string][]byte
}

var (
	basicName = regexp.MustCompile(`(?i)^(PATH|HOME|USER|LOGNAME|TMPDIR|TZ|LANG|LANGUAGE|LC_\w+|(HTTPS?|ALL|NO)_PROXY|` +
		`SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|(REQUESTS|CURL)_CA_BUNDLE|` +
		`QWEN_HOME|QWEN_RUNTIME_DIR|CLAUDE_CONFIG_DIR|CODEX_HOME|` +
		// No program starts on Windows without these.
		`SYSTEMROOT|SYSTEMDRIVE|WINDIR|COMSPEC|PATHEXT|USERPROFILE|(LOCAL)?APPDATA|TE?MP)$`)
	modelName = regexp.MustCompile(`^((OPENAI|ANTHROPIC|GEMINI|GOOGLE|QWEN|DASHSCOPE|BAILIAN(_CODING_PLAN|_TOKEN_PLAN)?|` +
		`DEEPSEEK|MOONSHOT|MODELSCOPE|OPENROUTER|CODEX)_(API_KEY|AUTH_TOKEN|BASE_URL|MODEL)|` +
		`QWEN_DEFAULT_AUTH_TYPE|GOOGLE_CLOUD_(PROJECT|LOCATION)|GOOGLE_GENAI_USE_VERTEXAI|CLAUDE_CODE_OAUTH_TOKEN)$`)
	secretName = regexp.MustCompile(`(?i)(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL|(^|_)(PAT|PASS|AUTH))S?$|SECRET`)
)

// minSecret keeps placeholders such as "x" or "EMPTY" from being masked everywhere.
const minSecret = 8

// New reads the user's Qwen Code settings, changing nothing, and makes a plan.
func New(opts Options) (*Plan, error) {
	host := map[string]string{}
	for _, entry := range opts.Host {
		name, value, _ := strings.Cut(entry, "=")
		host[name] = value
	}
	maps.Copy(host, opts.Env)
	home := host["HOME"]
	if runtime.GOOS == "windows" {
		home = host["USERPROFILE"]
	}
	user := readUser(home, host)

	env := map[string]string{}
	for name, value := range host {
		if basicName.MatchString(name) || modelName.MatchString(name) || user.modelNames[name] {
			env[name] = value
		}
	}
	maps.Copy(env, opts.Env)

	plan := &Plan{Home: home, Secrets: user.keys, files: map[string][]byte{}}
	hidden := maps.Clone(user.keyNames) // from the agent's shell
	for _, variables := range append(user.variables, env) {
		for name, value := range variables {
			secrets := secretsIn(name, value, user.keyNames[name])
			plan.Secrets = append(plan.Secrets, secrets...)
			// What the operator adds, other than a model's key, is meant for the agent's tools.
			_, given := opts.Env[name]
			if secretName.MatchString(name) && (!given || modelName.MatchString(name) || user.modelNames[name]) {
				hidden[name] = true
			}
		}
	}
	plan.Secrets = slices.DeleteFunc(plan.Secrets, func(secret string) bool { return len(secret) < minSecret })
	slices.SortFunc(plan.Secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	plan.Secrets = slices.Compact(plan.Secrets)

	plan.PrivateDirs = append([]string{opts.Dir, host["CLAUDE_CONFIG_DIR"], host["CODEX_HOME"]}, user.dirs...)
	for _, name := range []string{".claude", ".codex", ".gemini"} {
		plan.PrivateDirs = append(plan.PrivateDirs, filepath.Join(home, name))
	}
	plan.PrivateDirs = slices.DeleteFunc(plan.PrivateDirs, func(dir string) bool { return !filepath.IsAbs(dir) })
	slices.Sort(plan.PrivateDirs)
	plan.PrivateDirs = slices.Compact(plan.PrivateDirs)

	if err := plan.lockDown(opts, host, env, slices.Sorted(maps.Keys(hidden))); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		plan.Env = append(plan.Env, name+"="+env[name])
	}
	return plan, nil
}

func secretsIn(name, value string, isKey bool) []string {
	if isKey || secretName.MatchString(name) {
		return []string{value}
	}
	if address, err := url.Parse(value); err == nil { // a proxy or a database
		if password, ok := address.User.Password(); ok {
			return []string{password, strings.TrimPrefix(address.User.String(), url.User(address.User.Username()).String()+":")}
		}
	}
	return nil
}
