package feishu

import (
	"cmp"
	"errors"
	"log/slog"
	"net"
	"net/http"

	"github.com/jonboulle/clockwork"

	"qtag/internal/adapterkit"
)

// The values of [Config.APIHost] for the two editions of the platform.
const (
	Feishu = "https://open.feishu.cn"
	Lark   = "https://open.larksuite.com"
)

// Config describes one Feishu or Lark app. Only its credentials are required.
type Config struct {
	// ClientID and ClientSecret are the App ID and the App Secret.
	ClientID     string
	ClientSecret string
	// APIHost is [Feishu] if empty.
	APIHost string
	// HTTPClient carries every call and the socket. Nil means a client of the
	// adapter's own, which honours HTTPS_PROXY and NO_PROXY.
	HTTPClient *http.Client
	// AtSender starts an answer in a group by mentioning who asked.
	AtSender bool
	// WebhookAddr, such as "127.0.0.1:9000", makes [Adapter.Run] serve the
	// webhook there, on every path, and open no long connection.
	WebhookAddr string
	// VerificationToken and EncryptKey prove that a webhook request is Feishu's.
	// A webhook needs at least one, and each that is set is checked.
	VerificationToken string
	EncryptKey        string
	// HostOwnsSocket makes [Adapter.Run] neither dial nor listen. Events then
	// come through [Adapter.HandleEvent] or [Adapter.ServeHTTP].
	HostOwnsSocket bool
	// Logger is [slog.Default] if nil.
	Logger *slog.Logger
	// Clock is the real one if nil.
	Clock clockwork.Clock
}

// checked returns the config with its defaults filled in.
func (c Config) checked() (Config, error) {
	for _, field := range []*string{&c.ClientID, &c.ClientSecret, &c.WebhookAddr, &c.VerificationToken, &c.EncryptKey} {
		*field = adapterkit.Trim(*field)
	}
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.Clock == nil {
		c.Clock = clockwork.NewRealClock()
	}
	err := errors.Join(
		adapterkit.Needed("feishu: Config.ClientID", c.ClientID),
		adapterkit.Needed("feishu: Config.ClientSecret", c.ClientSecret),
		adapterkit.FillHost("feishu: Config.APIHost", &c.APIHost, Feishu),
		c.checkWebhook(),
	)
	return c, err
}

func (c Config) checkWebhook() error {
	switch _, _, err := net.SplitHostPort(c.WebhookAddr); {
	case c.WebhookAddr == "":
		return nil
	case err != nil:
		return errors.New("feishu: Config.WebhookAddr must be a host and a port, such as 127.0.0.1:9000")
	case c.HostOwnsSocket:
		return errors.New("feishu: Config.WebhookAddr cannot be used with Config.HostOwnsSocket")
	case c.VerificationToken == "" && c.EncryptKey == "":
		return errors.New("feishu: Config.WebhookAddr needs Config.VerificationToken or Config.EncryptKey, or anyone could forge events")
	}
	return nil
}

// secrets are what must reach neither a chat nor a log.
func (c Config) secrets() (secrets []string) {
	for _, secret := range []string{c.ClientSecret, c.VerificationToken, c.EncryptKey} {
		if secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}
