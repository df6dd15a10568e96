package dingtalk

import (
	"context"
	"errors"
	"fmt"

	"qtag/channelbase"
	"qtag/internal/adapterkit"
	"qtag/internal/webclient"
)

// ErrCredentials is returned by [Adapter.Run] when DingTalk does not accept the
// app's id and secret.
var ErrCredentials = errors.New("DingTalk rejected the client id or secret; " +
	"copy both again from the app's Credentials page (凭证与基础信息)")

// Adapter is one DingTalk robot. It is safe for concurrent use.
type Adapter struct {
	config     Config
	api        *api
	unanswered unanswered
	runs       *adapterkit.Runs[intake]
}

var (
	_ channelbase.Adapter    = (*Adapter)(nil)
	_ channelbase.Reactor    = (*Adapter)(nil)
	_ channelbase.Downloader = (*Adapter)(nil)
	_ channelbase.FileSender = (*Adapter)(nil)
	_ channelbase.CardPoster = (*Adapter)(nil)
)

// New checks the config. It makes no call to DingTalk.
func New(config Config) (*Adapter, error) {
	config, err := config.checked()
	if err != nil {
		return nil, err
	}
	return &Adapter{config: config, api: newAPI(config, webclient.New(config.HTTPClient)), runs: adapterkit.NewRuns[intake]()}, nil
}

// Capabilities gives the limits of DingTalk's free plan.
func (a *Adapter) Capabilities() channelbase.Capabilities {
	return channelbase.Capabilities{
		CanColdSend:      true,
		MaxBytes:         maxText,
		Measure:          measure,
		MaxFileBytes:     maxFile,
		FrameInterval:    frameInterval,
		SendRate:         channelbase.SendRate{PerSecond: 15, PerChatPerMinute: 20},
		MonthlyCallQuota: 5000,
		Progress:         channelbase.ProgressReaction,
		Secrets:          []string{a.config.ClientSecret},
	}
}

// Run receives messages until ctx ends, and then gives those already received a
// few seconds to be stored and acknowledged. It fails, with [ErrCredentials],
// only if the credentials are refused before it has ever connected. It may be
// called again once it has returned.
func (a *Adapter) Run(ctx context.Context, inbox channelbase.Inbox) error {
	intake := newIntake(ctx, inbox, a.config)
	if err := a.runs.Begin(intake); err != nil {
		return fmt.Errorf("dingtalk: %w", err)
	}
	defer a.runs.End()
	defer a.api.web.CloseIdle()
	a.api.meter.Attach(inbox)

	if a.config.HostOwnsSocket {
		inbox.ReportLink(nil)
		<-ctx.Done()
		intake.Drain()
		return nil
	}
	return (&stream{adapter: a, intake: intake}).run(ctx)
}
