package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jonboulle/clockwork"
)

// Config describes a daemon. It must see the same files as qtag, at the same paths.
type Config struct {
	// URL is where the daemon listens, such as "http://127.0.0.1:4170".
	URL string
	// Token is the daemon's QWEN_SERVER_TOKEN. It is always needed.
	Token string
	// Tools is where the daemon reaches qtag's tools. Without it the agent has none.
	Tools Endpoint
	// SettingsFile is where [Config.Settings] is kept. No room may read it.
	SettingsFile string
	// HostEnv stands for the daemon's environment, from which its home and the
	// keys to mask are found. The default is [os.Environ].
	HostEnv []string
	// HTTPClient replaces the bridge's own. It must have no Timeout, and no
	// limit on connections, as each running or recent turn holds one.
	HTTPClient *http.Client
	// Logger is slog.Default() by default.
	Logger *slog.Logger
	// Clock is the real one by default.
	Clock clockwork.Clock
}

// Endpoint is an MCP server and its bearer token.
type Endpoint struct{ URL, Token string }

// checked returns a copy with the defaults filled in.
func (c Config) checked() (Config, error) {
	c.URL, c.Token = strings.TrimRight(strings.TrimSpace(c.URL), "/"), strings.TrimSpace(c.Token)
	c.Tools = Endpoint{strings.TrimSpace(c.Tools.URL), strings.TrimSpace(c.Tools.Token)}
	if err := (Endpoint{c.URL, c.Token}).check(); err != nil {
		return c, fmt.Errorf("Config.%w", err)
	}
	if err := c.Tools.check(); err != nil && c.Tools != (Endpoint{}) {
		return c, fmt.Errorf("Config.Tools.%w", err)
	}
	if c.SettingsFile != "" {
		var err error
		if c.SettingsFile, err = filepath.Abs(c.SettingsFile); err != nil {
			return c, fmt.Errorf("Config.SettingsFile: %w", err)
		}
	}
	if c.HostEnv == nil {
		c.HostEnv = os.Environ()
	}
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.Clock == nil {
		c.Clock = clockwork.NewRealClock()
	}
	return c, nil
}

func (e Endpoint) check() error {
	if err := CheckURL(e.URL); err != nil {
		return fmt.Errorf("URL: %w", err)
	}
	if err := CheckToken(e.Token); err != nil {
		return fmt.Errorf("Token: %w", err) //nolint:staticcheck // It is a field's name.
	}
	return nil
}

// CheckURL says what is wrong with a daemon's address, if anything.
func CheckURL(text string) error {
	address, err := url.Parse(text)
	switch {
	case err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "":
		return errors.New("an address such as http://127.0.0.1:4170 is required")
	case address.User != nil || strings.ContainsAny(text, "?#"):
		return errors.New("it cannot hold a login, a query or a fragment")
	}
	return nil
}

// CheckToken says what is wrong with a bearer token, if anything.
func CheckToken(token string) error {
	switch {
	case token == "":
		return errors.New("a token is required")
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("it must be printable ASCII, without spaces")
	}
	return nil
}
