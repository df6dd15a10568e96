package settings

import (
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"qtag/governor"
)

// File is the settings. Get one from [Load] or [Parse].
type File struct {
	Channels Channels `json:"channels,omitzero"`
	// Agent serves every channel that has none of its own.
	Agent Agent `json:"agent,omitzero"`
	// Env supplies variables that the environment lacks.
	Env map[string]string `json:"env,omitzero"`
	// Proxy carries the calls of the adapters and the agent.
	Proxy string `json:"proxy,omitzero" holds:"url" scheme:"http"`
	// Timezone is for channels that name none. The default is the host's.
	Timezone Zone  `json:"timezone,omitzero"`
	Store    Store `json:"store,omitzero"`

	// Budget is for all channels together.
	Budget *governor.Budget `json:"budget,omitzero"`
	Prices governor.Prices  `json:"prices,omitzero"`
	Audit  Audit            `json:"audit,omitzero"`
	// Calendar and Memory are for channels that have none of their own.
	Calendar string       `json:"calendar,omitzero" holds:"path"`
	Memory   SharedMemory `json:"memory,omitzero"`
	// WebhookListen is the host and port at which webhooks are received.
	WebhookListen string `json:"webhookListen,omitzero" holds:"argument"`
	Admin         Admin  `json:"admin,omitzero"`

	origin *origin
}

// Audit is the settings of the audit trail.
type Audit struct {
	// Retention is how long rows are kept. The default is for ever.
	Retention Duration `json:"retention,omitzero"`
}

// Memory is the settings of rooms' memory.
type Memory struct {
	// DistillEvery is a number of members' turns, and 0 is never.
	DistillEvery *int `json:"distillEvery,omitzero"`
}

// SharedMemory is the top-level "memory", where Qwen Code has keys too.
type SharedMemory Memory

func (*SharedMemory) foreign(_ *decoder, _ hujson.Value, _ place, nearMiss bool) bool {
	return !nearMiss
}

// Agent says how to reach the coding agent.
type Agent struct {
	// Command starts it. The default is "qwen --acp".
	Command []string `json:"command,omitzero" holds:"program"`
	// Env adds to its environment.
	Env map[string]string `json:"env,omitzero" holds:"variable"`
	// AskMode is the agent's name for the mode in which it asks before tools, if qtag does not know it.
	AskMode string `json:"askMode,omitzero"`
	// Daemon takes the place of the others.
	Daemon *Daemon `json:"daemon,omitzero"`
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
	d.failEach(at.Key("budget"), f.Budget.Validate())
	d.failEach(at.Key("prices"), f.Prices.Validate())
	d.checkCalendar(f.Calendar, at)
	f.checkDaemons(d)
	d.checkListen(f.WebhookListen, at.Key("webhookListen"), "127.0.0.1:8787")
	for _, name := range f.Channels.Names() {
		if len(f.Channels[name].Webhooks.Sources) > 0 && f.WebhookListen == "" {
			d.warn(at.Key("channels", name, "webhooks"), "no port receives these webhooks until webhookListen is set")
		}
	}
	if len(f.Channels) == 0 && len(d.problems) == 0 {
		d.fail(at.Key("channels"), "needs at least one channel of type dingtalk or feishu")
	}
}

// qwenKeys are the top-level keys of Qwen Code 0.24, and of its older, flat
// files where they are also keys of a channel.
const qwenKeys = `$schema $version advanced advisorModel agents artifact compactionModel context disableAllHooks dualOutput
	experimental fastModel general goals hooks ide imageModel mcp mcpServers model modelFallbacks modelPricing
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
