package dingtalk

import (
	"context"
	"errors"
	"sync"

	"qtag/channelbase"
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
	started    chan struct{} // Closed by the first Run.

	mu      sync.Mutex
	intake  *intake // That of the latest Run.
	running bool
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
	return &Adapter{config: config, api: newAPI(config, webclient.New(config.HTTPClient)), started: make(chan struct{})}, nil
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
	if err := a.begin(intake); err != nil {
		return err
	}
	defer a.end()
	a.api.meter.attach(inbox)

	if a.config.HostOwnsSocket {
		inbox.ReportLink(nil)
		<-ctx.Done()
		intake.drain()
		return nil
	}
	return (&stream{adapter: a, intake: intake}).run(ctx)
}

func (a *Adapter) begin(next *intake) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.running {
		return errors.New("dingtalk: the adapter is already running")
	}
	if a.intake == nil {
		close(a.started)
	}
	a.intake, a.running = next, true
	return nil
}

func (a *Adapter) end() {
	a.api.web.CloseIdle()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.running = false
}
