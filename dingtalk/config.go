package dingtalk

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/jonboulle/clockwork"

	"qtag/internal/adapterkit"
)

// Config describes one DingTalk app. Only its credentials are required.
type Config struct {
	// ClientID and ClientSecret are the app's credentials, once called AppKey
	// and AppSecret. The id is also the robot's code.
	ClientID     string
	ClientSecret string
	// APIHost replaces https://api.dingtalk.com, and OAPIHost replaces
	// https://oapi.dingtalk.com. A session webhook anywhere else is not used.
	APIHost  string
	OAPIHost string
	// HTTPClient carries every call and the socket. Nil means a client of the
	// adapter's own, which honours HTTPS_PROXY and NO_PROXY.
	HTTPClient *http.Client
	// AtSender starts an answer in a group by mentioning who asked. Only the
	// session webhook and cards can do that.
	AtSender bool
	// FlattenTables turns tables into lists, since phones often cannot show them.
	FlattenTables bool
	// AnswerTemplate and QuestionTemplate are the ids of card templates to use in
	// place of DingTalk's shared ones. They must have the same variables.
	AnswerTemplate   string
	QuestionTemplate string
	// DownloadHosts are further domains, such as files.example.com, that a link to
	// an attachment may name, beside DingTalk's own and the two hosts above.
	DownloadHosts []string
	// RobotName is the robot's display name. Rich text keeps the mention of the
	// robot as plain words, which are removed only if they match this.
	RobotName string
	// HostOwnsSocket makes [Adapter.Run] open no socket. Messages then come
	// through [Adapter.HandleCallback] or [Adapter.Deliver].
	HostOwnsSocket bool
	// Logger is [slog.Default] if nil.
	Logger *slog.Logger
	// Clock is the real one if nil.
	Clock clockwork.Clock
}

// checked returns the config with its defaults filled in.
func (c Config) checked() (Config, error) {
	c.ClientID = adapterkit.Trim(c.ClientID)
	c.ClientSecret = adapterkit.Trim(c.ClientSecret)
	c.RobotName = strings.TrimPrefix(adapterkit.Trim(c.RobotName), "@")
	c.AnswerTemplate = cmp.Or(adapterkit.Trim(c.AnswerTemplate), sharedAnswerTemplate)
	c.QuestionTemplate = cmp.Or(adapterkit.Trim(c.QuestionTemplate), sharedQuestionTemplate)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.Clock == nil {
		c.Clock = clockwork.NewRealClock()
	}
	c.DownloadHosts = slices.Clone(c.DownloadHosts)
	return c, errors.Join(
		fillDomains("DownloadHosts", c.DownloadHosts),
		adapterkit.Needed("dingtalk: Config.ClientID", c.ClientID),
		adapterkit.Needed("dingtalk: Config.ClientSecret", c.ClientSecret),
		adapterkit.FillHost("dingtalk: Config.APIHost", &c.APIHost, "https://api.dingtalk.com"),
		adapterkit.FillHost("dingtalk: Config.OAPIHost", &c.OAPIHost, "https://oapi.dingtalk.com"),
	)
}

func fillDomains(field string, domains []string) error {
	for i := range domains {
		address := strings.TrimPrefix(adapterkit.Trim(domains[i]), "*.")
		if err := adapterkit.FillHost(field, &address, ""); err != nil || hostOf(address) == "" {
			return fmt.Errorf("dingtalk: Config.%s[%d] must be a domain such as files.example.com", field, i)
		}
		domains[i] = hostOf(address)
	}
	return nil
}
