package settings

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"qtag/channelbase"
	"qtag/governor"
	"qtag/internal/typed"
	"qtag/router"
	"qtag/scheduler"
)

// The types of channel.
const (
	DingTalk = "dingtalk"
	Feishu   = "feishu"
)

// Channels are the bot apps, by name.
type Channels map[string]Channel

// Names lists the channels in order.
func (c Channels) Names() []string { return slices.Sorted(maps.Keys(c)) }

// Channel is one bot app.
type Channel struct {
	Type         string `json:"type" enum:"dingtalk,feishu" need:"value"`
	ClientID     string `json:"clientId" holds:"argument" need:"value"`
	ClientSecret string `json:"clientSecret" holds:"credential" need:"value"`

	GroupPolicy  channelbase.Admission `json:"groupPolicy,omitzero" enum:"disabled,allowlist,pairing,open"`
	SenderPolicy channelbase.Admission `json:"senderPolicy,omitzero" enum:"allowlist,pairing,open"`
	DMPolicy     channelbase.Admission `json:"dmPolicy,omitzero" enum:"open,disabled"`
	SessionScope router.Scope          `json:"sessionScope,omitzero" enum:"user,thread,chat_thread,single"`
	// Room is what applies to direct chats, and to groups that say nothing else.
	Room
	// Groups are keyed by chat id, or by "*" for all.
	Groups map[channelbase.ChatID]Room `json:"groups,omitzero"`

	// Agent replaces the file's command, and adds to its variables.
	Agent           Agent                    `json:"agent,omitzero"`
	Model           string                   `json:"model,omitzero" holds:"id"`
	ApprovalMode    channelbase.ApprovalMode `json:"approvalMode,omitzero" enum:"default,plan,auto-edit,auto,yolo"`
	ExcludeTools    []string                 `json:"excludeTools,omitzero" holds:"id"`
	CoreTools       []string                 `json:"coreTools,omitzero" holds:"id"`
	MCPServers      map[string]MCPServer     `json:"mcpServers,omitzero"`
	AllowMCPServers []string                 `json:"allowMcpServers,omitzero" holds:"id"`
	AgentCommands   []string                 `json:"agentCommands,omitzero" holds:"id"`

	CommandPrefix      string    `json:"commandPrefix,omitzero"`
	DisabledCommands   []string  `json:"disabledCommands,omitzero" holds:"id"`
	MaxConcurrentTurns int       `json:"maxConcurrentTurns,omitzero" need:"positive"`
	TurnTimeout        Duration  `json:"turnTimeout,omitzero"`
	SendRate           *SendRate `json:"sendRate,omitzero"`
	MonthlyCallQuota   *int      `json:"monthlyCallQuota,omitzero"`

	MemberBudget *governor.Budget    `json:"memberBudget,omitzero"`
	JobBudget    *governor.Budget    `json:"jobBudget,omitzero"`
	Proactive    scheduler.Proactive `json:"proactive,omitzero"`
	Webhooks     scheduler.Webhooks  `json:"webhooks,omitzero"`
	Calendar     string              `json:"calendar,omitzero" holds:"path"`
	Memory       Memory              `json:"memory,omitzero"`

	// APIHost replaces the platform's own address.
	APIHost string `json:"apiHost,omitzero" holds:"url"`
	// AtSender starts an answer in a group by mentioning who asked.
	AtSender bool `json:"atSender,omitzero"`
	DingTalkKeys
	FeishuKeys
	QwenKeys
}

// Room is the settings that can differ between groups.
type Room struct {
	Instructions      string                   `json:"instructions,omitzero"`
	Cwd               string                   `json:"cwd,omitzero" holds:"path"`
	DispatchMode      channelbase.DispatchMode `json:"dispatchMode,omitzero" enum:"followup,collect,steer"`
	RequireMention    *bool                    `json:"requireMention,omitzero"`
	Admins            []channelbase.UserID     `json:"admins,omitzero"`
	AllowedUsers      []channelbase.UserID     `json:"allowedUsers,omitzero"`
	Progress          channelbase.Progress     `json:"progress,omitzero" enum:"off,reaction,card"`
	GroupHistoryLimit *int                     `json:"groupHistoryLimit,omitzero"`
	Timezone          Zone                     `json:"timezone,omitzero"`
	Language          channelbase.Language     `json:"language,omitzero" enum:"auto,en,zh"`

	Approval   governor.ApprovalSettings `json:"approval,omitzero"`
	Budget     *governor.Budget          `json:"budget,omitzero"`
	QuietHours *scheduler.QuietHours     `json:"quietHours,omitzero"`
}

// SendRate paces messages. A limit that is left out stays the platform's, and 0 is none.
type SendRate struct {
	PerSecond        *float64 `json:"perSecond,omitzero"`
	PerChatPerMinute *int     `json:"perChatPerMinute,omitzero"`
}

// MCPServer is a source of tools, written as in Qwen Code.
type MCPServer struct {
	// Type is needed only to say that URL is not SSE.
	Type    string            `json:"type,omitzero" enum:"stdio,http,sse"`
	Command string            `json:"command,omitzero" holds:"program"`
	Args    []string          `json:"args,omitzero" holds:"argument"`
	Env     map[string]string `json:"env,omitzero" holds:"variable"`
	HTTPURL string            `json:"httpUrl,omitzero" holds:"url"`
	URL     string            `json:"url,omitzero" holds:"url"`
	Headers map[string]string `json:"headers,omitzero" holds:"variable"`

	Description Unused `json:"description,omitzero"`
	Timeout     Unused `json:"timeout,omitzero"`
	Trust       Unused `json:"trust,omitzero"`
}

func (s *MCPServer) check(d *decoder, at Path) {
	given := slices.DeleteFunc([]string{"command", "httpUrl", "url"}, func(key string) bool { return d.lines[at.Key(key)] == 0 })
	if len(given) != 1 || s.Command+s.HTTPURL+s.URL == "" && !d.faulty[at.Key(given[0])] {
		d.fail(at, "needs exactly one of command, httpUrl and url")
	}
}

func (c *Channel) check(d *decoder, at Path) {
	if _, taken := c.MCPServers["qtag"]; taken {
		d.fail(at.Key("mcpServers", "qtag"), "is the name of qtag's own server")
	}
	c.Room.check(d, at)
	c.checkApprovals(d, at)
	c.checkWebhooks(d, at)
	c.FeishuKeys.check(d, at)
	d.failEach(at.Key("memberBudget"), c.MemberBudget.Validate())
	d.failEach(at.Key("jobBudget"), c.JobBudget.Validate())
	d.failEach(at, c.Proactive.Validate())
	d.checkCalendar(c.Calendar, at)
	if _, blank := c.Groups[""]; blank {
		d.fail(at.Key("groups", ""), `a group's key is its chat id, or "*"`)
	}
}

// decodeChannels skips the channels of other platforms whole: their keys and
// variables are no concern of qtag's.
func (d *decoder) decodeChannels(node hujson.Value, into *Channels, at place) {
	*into = Channels{}
	apps, folders := map[[3]string]string{}, map[string]string{}
	for value, inner := range d.members(node, at) {
		d.platform = ""
		if kind := value.Find("/type"); kind != nil && kind.Value.Kind() == '"' {
			d.platform = typed.Fold(kind.Value.(hujson.Literal).String())
		}
		if _, ours := typed.Nearest(d.platform, []string{DingTalk, Feishu, "lark", "钉钉", "飞书"}); d.platform != "" && !ours {
			d.warn(inner.path, "ignored: qtag has no adapter for the type %s", quote(d.platform))
			d.noteSecrets(value, "")
			continue
		}
		var channel Channel
		d.decode(value, reflect.ValueOf(&channel).Elem(), inner)
		if err := channelbase.CheckName(inner.key); err != nil {
			d.fail(inner.path, "%v", err)
		}
		app, folder := [3]string{channel.Type, channel.APIHost, channel.ClientID}, strings.ToLower(inner.key)
		if other, taken := apps[app]; taken && channel.ClientID != "" {
			d.fail(inner.path.Key("clientId"), "is also that of the channel %q, and the platform would deal messages between the two at random", other)
		}
		if other, taken := folders[folder]; taken {
			d.fail(inner.path, "differs from the channel %q only in case, and on some disks they would share a folder", other)
		}
		apps[app], folders[folder], (*into)[inner.key] = inner.key, inner.key, channel
	}
}
