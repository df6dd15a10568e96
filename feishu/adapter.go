package feishu

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
)

// ErrCredentials is returned by [Adapter.Run] when Feishu does not accept the
// app's id and secret.
var ErrCredentials = errors.New("the app id or secret was rejected; copy both again from the app's Credentials page (凭证与基础信息), " +
	"and check that the app is enabled and that the API host is the right one of Feishu and Lark")

// Adapter is one Feishu bot. It is safe for concurrent use.
type Adapter struct {
	config    Config
	api       *api
	self      *identity
	directory *directory
	runs      *adapterkit.Runs[intake]
	// ours says of recent messages whether the bot wrote them, which saves
	// fetching the one that a reply answers.
	ours *recent[bool]
	// handled holds the ids of the webhook events that were taken.
	handled *recent[struct{}]
}

var (
	_ channelbase.Adapter    = (*Adapter)(nil)
	_ channelbase.Reactor    = (*Adapter)(nil)
	_ channelbase.CardPoster = (*Adapter)(nil)
	_ channelbase.Downloader = (*Adapter)(nil)
	_ channelbase.FileSender = (*Adapter)(nil)
	_ http.Handler           = (*Adapter)(nil)
)

// New checks the config. It makes no call to Feishu.
func New(config Config) (*Adapter, error) {
	config, err := config.checked()
	if err != nil {
		return nil, err
	}
	api := newAPI(config)
	return &Adapter{
		config: config, api: api, self: newIdentity(api), directory: newDirectory(api),
		runs: adapterkit.NewRuns[intake](), ours: newRecent[bool](), handled: newRecent[struct{}](),
	}, nil
}

// Capabilities gives Feishu's limits.
func (a *Adapter) Capabilities() channelbase.Capabilities {
	return channelbase.Capabilities{
		CanColdSend:   true,
		MaxBytes:      maxText,
		Measure:       measure,
		MaxFileBytes:  maxFile,
		FrameInterval: time.Second,
		SendRate:      channelbase.SendRate{PerSecond: 16}, // Each API takes 1,000 calls a minute.
		Progress:      channelbase.ProgressCard,
		Secrets:       a.config.secrets(),
	}
}

// Run receives events until ctx ends, and then gives those already received a
// few seconds to be stored and acknowledged. It fails if the webhook's address
// cannot be had, or if Feishu refuses the app for good, as with [ErrCredentials].
// It may be called again once it has returned.
func (a *Adapter) Run(ctx context.Context, inbox channelbase.Inbox) error {
	group, ctx := errgroup.WithContext(ctx)
	in := newIntake(ctx, a, inbox)
	if err := a.runs.Begin(in); err != nil {
		return fmt.Errorf("feishu: %w", err)
	}
	defer a.runs.End()
	defer a.api.web.CloseIdle()
	a.api.meter.Attach(inbox)

	group.Go(func() error { return a.self.learn(ctx, in.health.reportIdentity) })
	group.Go(func() error {
		switch {
		case a.config.HostOwnsSocket:
			in.health.reportLink(nil)
			<-ctx.Done()
			in.Drain()
			return nil
		case a.config.WebhookAddr != "":
			return a.serve(ctx, in)
		}
		return a.stream(ctx, in)
	})
	return group.Wait()
}
