package settings

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
	"strings"

	"qtag/acp/daemon"
	"qtag/channelbase"
)

// defaultToolsAddress is next to the daemon's own default port.
const defaultToolsAddress = "127.0.0.1:4171"

// Daemon is a running "qwen serve".
type Daemon struct {
	URL   string      `json:"url" holds:"url" scheme:"http" need:"value"`
	Token string      `json:"token" holds:"credential" need:"value"`
	Tools DaemonTools `json:"tools,omitzero"`
}

// DaemonTools is where a daemon reaches qtag's tools. Both keys have defaults
// that stay the same from run to run, since the daemon's own settings hold them.
type DaemonTools struct {
	Address string `json:"address,omitzero" holds:"argument"`
	Token   string `json:"token,omitzero" holds:"credential"`
}

// DaemonOf returns the daemon that serves a channel, or nil, and where it is set.
func (f *File) DaemonOf(channel string) (*Daemon, Path) {
	if own := f.Channels[channel].Agent.Daemon; own != nil {
		return own, Path("channels").Key(channel, "agent", "daemon")
	}
	return f.Agent.Daemon, "agent.daemon"
}

// check also fills in the defaults.
func (s *Daemon) check(d *decoder, at Path) {
	s.URL = strings.TrimRight(s.URL, "/")
	if s.URL != "" {
		d.failWith(at.Key("url"), daemon.CheckURL(s.URL))
	}
	if s.Token != "" {
		d.failWith(at.Key("token"), daemon.CheckToken(s.Token))
	}
	if s.Tools.Token == "" { // one way, so that the daemon's settings file does not give its token away
		derived := hmac.New(sha256.New, []byte(s.Token))
		derived.Write([]byte("qtag tools"))
		s.Tools.Token = hex.EncodeToString(derived.Sum(nil))
	}
	d.failWith(at.Key("tools", "token"), daemon.CheckToken(s.Tools.Token))
	s.Tools.Address = cmp.Or(s.Tools.Address, defaultToolsAddress)
	switch address, err := netip.ParseAddrPort(s.Tools.Address); {
	case err != nil || !address.Addr().IsLoopback() || address.Port() == 0:
		d.fail(at.Key("tools", "address"), "must be a loopback IP address and a fixed port, such as %q", defaultToolsAddress)
	case strings.HasSuffix(strings.Replace(s.URL, "//localhost:", "//127.0.0.1:", 1), "//"+s.Tools.Address):
		d.fail(at.Key("tools", "address"), "%s is where the daemon itself listens; choose another port for qtag's tools", s.Tools.Address)
	}
}

func (d *decoder) failWith(field Path, err error) {
	if err != nil {
		d.fail(field, "%v", err)
	}
}

// checkDaemons refuses what only an agent that qtag starts can be given.
func (f *File) checkDaemons(d *decoder) {
	refuse := func(field Path, set bool, instead string) {
		if set {
			d.fail(field, "a daemon cannot honour this; %s", instead)
		}
	}
	const inItsSettings = "put it in the daemon's own settings"
	refuseChild := func(a Agent, at Path) {
		refuse(at.Key("command"), a.Command != nil, "qtag does not start it, so remove either this or the daemon")
		refuse(at.Key("askMode"), a.AskMode != "", "a daemon's ask mode is known")
		refuse(at.Key("env"), len(a.Env) > 0, "start the daemon with these variables")
	}
	if f.Agent.Daemon != nil {
		refuseChild(f.Agent, "agent")
	}
	seen := map[Path]*Daemon{}
	for _, name := range f.Channels.Names() {
		serving, where := f.DaemonOf(name)
		if serving == nil {
			continue
		}
		c, at := f.Channels[name], Path("channels").Key(name)
		refuseChild(c.Agent, at.Key("agent"))
		refuse(at.Key("model"), c.Model != "", inItsSettings)
		refuse(at.Key("excludeTools"), len(c.ExcludeTools) > 0, "deny them with approval.rules")
		refuse(at.Key("coreTools"), len(c.CoreTools) > 0, inItsSettings)
		refuse(at.Key("mcpServers"), len(c.MCPServers) > 0, inItsSettings)
		refuse(at.Key("allowMcpServers"), c.AllowMCPServers != nil, inItsSettings)
		refuse(at.Key("approvalMode"), c.ApprovalMode == channelbase.ModeAuto || c.ApprovalMode == channelbase.ModeYolo,
			"it would call qtag's tools unasked, and their room would be unknown; choose a stricter mode, and allow tools with approval.rules")
		for _, other := range seen {
			if other.URL == serving.URL && *other != *serving {
				d.fail(where, "names the same daemon as another channel, so its token and tools must be the same too")
			} else if other.URL != serving.URL && other.Tools.Address == serving.Tools.Address {
				d.fail(where.Key("tools", "address"), "%s serves another daemon; each needs a port of its own", other.Tools.Address)
			}
		}
		seen[where] = serving
	}
}
