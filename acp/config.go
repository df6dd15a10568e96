package acp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jonboulle/clockwork"

	"qtag/channelbase"
)

// ownServer is the MCP server that carries qtag's tools.
const ownServer = "qtag"

// Config describes an agent.
type Config struct {
	// Command starts the agent, in this process's working directory. The default
	// is "qwen --acp".
	Command []string
	// Serve, instead of Command, runs an agent inside this process, such as an
	// acptest.Agent. It is called for each start, and returns when stdin or ctx ends.
	Serve func(ctx context.Context, stdin io.Reader, stdout io.Writer) error
	// Env adds to the agent's environment, which otherwise holds only PATH, HOME
	// and the variables for locale, proxy, certificates and models.
	Env map[string]string
	// HostEnv is where those are taken from. The default is [os.Environ].
	HostEnv []string
	// Dir is a private folder for the bridge's own files, outside every
	// workspace. It is created if need be. Only Serve can do without it.
	Dir string
	// Model is the model to use. Empty leaves the choice to the agent.
	Model string
	// Modes gives the agent's id for an approval mode, if the bridge does not know it.
	Modes map[channelbase.ApprovalMode]string
	// ExcludeTools are taken from Qwen Code. Another agent is refused them when it asks.
	ExcludeTools []string
	// CoreTools, if set, limits Qwen Code's built-in file, shell and web tools to these.
	CoreTools []string
	// AllowMCPServers, unless nil, names the only MCP servers that the agent gets
	// besides qtag's own.
	AllowMCPServers []string
	// VisibleTools, if set, are the only MCP tools that Qwen Code shows its model,
	// by names such as "mcp__qtag__recall"; the model has to search for the rest.
	// Empty shows them all.
	VisibleTools []string
	// Logger also gets the agent's standard error. The default is slog.Default().
	Logger *slog.Logger
	// Clock is the real one by default.
	Clock clockwork.Clock
}

// checked returns a copy with the defaults filled in.
func (c Config) checked() (Config, error) {
	switch {
	case c.Serve != nil && len(c.Command) > 0:
		return c, errors.New("Config.Command: cannot be set together with Serve")
	case c.Serve == nil && c.Dir == "":
		return c, errors.New("Config.Dir: a folder is required")
	case len(c.Command) > 0 && strings.TrimSpace(c.Command[0]) == "":
		return c, errors.New("Config.Command: the program's name is empty")
	case c.Serve == nil && len(c.Command) == 0:
		c.Command = []string{"qwen", "--acp"}
	}
	for name, value := range c.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0) {
			name, _, _ = strings.Cut(name, "=") // what follows may be a secret
			return c, fmt.Errorf("Config.Env: %q: a name cannot be empty or hold \"=\", and nothing can hold NUL", name)
		}
	}
	if c.HostEnv == nil {
		c.HostEnv = os.Environ()
	}
	for mode := range c.Modes {
		if modeNames(mode) == nil {
			return c, fmt.Errorf("Config.Modes: %q is not an approval mode", mode)
		}
	}
	if c.Dir != "" {
		var err error
		if c.Dir, err = filepath.Abs(c.Dir); err != nil {
			return c, fmt.Errorf("Config.Dir: %w", err)
		}
	}
	if c.AllowMCPServers != nil {
		c.AllowMCPServers = append([]string{ownServer}, c.AllowMCPServers...)
	}
	c.Command, c.ExcludeTools, c.Modes = slices.Clone(c.Command), slices.Clone(c.ExcludeTools), maps.Clone(c.Modes)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.Clock == nil {
		c.Clock = clockwork.NewRealClock()
	}
	return c, nil
}
