package settings

import (
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// File is the settings. Get one from [Load] or [Parse].
type File struct {
	Channels Channels `json:"channels"`
	// Agent serves every channel that has none of its own.
	Agent Agent `json:"agent"`
	// Env supplies variables that the environment lacks.
	Env map[string]string `json:"env"`
	// Proxy carries the calls of the adapters and the agent.
	Proxy string `json:"proxy" holds:"url" scheme:"http"`
	// Timezone is for channels that name none. The default is the host's.
	Timezone Zone `json:"timezone"`

	Budget Unenforced `json:"budget"`
	Audit  Unenforced `json:"audit"`
	Admin  Unenforced `json:"admin"`

	origin *origin
}

// Agent says how to reach the coding agent.
type Agent struct {
	// Command starts it. The default is "qwen --acp".
	Command []string `json:"command" holds:"program"`
	// Env adds to its environment.
	Env    map[string]string `json:"env" holds:"variable"`
	Daemon Unenforced        `json:"daemon"`
}

func (a *Agent) check(d *decoder, at Path) {
	if a.Command != nil && (len(a.Command) == 0 || a.Command[0] == "") && !d.faulty[at.Key("command").Index(0)] {
		d.fail(at.Key("command"), `needs a program, as in ["qwen", "--acp"]`)
	}
	for name := range a.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			d.fail(at.Key("env"), `a variable's name cannot be empty, or hold "=" or NUL`)
		}
	}
}

func (f *File) check(d *decoder, at Path) {
	if len(f.Channels) == 0 && len(d.problems) == 0 {
		d.fail(at.Key("channels"), "needs at least one channel of type dingtalk or feishu")
	}
}

// qwenKeys are the top-level keys of Qwen Code 0.24, and of its older, flat
// files where they are also keys of a channel.
const qwenKeys = `$schema $version advanced advisorModel agents artifact compactionModel context disableAllHooks dualOutput
	experimental fastModel general goals hooks ide imageModel mcp mcpServers memory model modelFallbacks modelPricing
	modelProviders omni outboundCorrelation output permissions plansDirectory policy privacy providerProtocol review
	security serve skills slashCommands stopHookBlockingCap telemetry tools ui visionBridgeTimeoutMs visionModel
	voiceModel worktree approvalMode coreTools excludeTools`

func (*File) foreign(d *decoder, value hujson.Value, at place, nearMiss bool) bool {
	d.noteSecrets(value, at.key)
	switch {
	case slices.Contains(strings.Fields(qwenKeys), at.key):
	case nearMiss:
		return false
	case slices.Contains(d.keysOf(reflect.TypeFor[Channel]()), at.key):
		d.fail(at.path, "has no effect here; set it inside a channel")
	default:
		d.warn(at.path, "ignored: qtag has no use for this key")
	}
	return true
}

// noteSecrets finds the credentials in a part of the file that is otherwise
// ignored, which the agent must not read either.
func (d *decoder) noteSecrets(node hujson.Value, key string) {
	switch value := node.Value.(type) {
	case *hujson.Object:
		for _, member := range value.Members {
			d.noteSecrets(member.Value, member.Name.Value.(hujson.Literal).String())
		}
	case *hujson.Array:
		for _, item := range value.Elements {
			d.noteSecrets(item, key)
		}
	case hujson.Literal:
		// Qwen Code's envKey and secretEnv hold a variable's name.
		if value.Kind() == '"' && secretName.MatchString(key) && key != "envKey" && key != "secretEnv" {
			if text, written, err := d.expand(value.String(), true); err == nil {
				d.keepSecret(text, written)
			}
		}
	}
}
