package scheduler

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/jonboulle/clockwork"

	"qtag/channelbase"
	"qtag/store"
)

// Limits past which a job or a webhook is refused.
const (
	// MaxJobs is the most jobs in one room, disabled ones included.
	MaxJobs = 50
	// MaxPrompt is the longest prompt of a job, in characters.
	MaxPrompt = 8000
	// MaxWebhookBytes is the largest body of a webhook.
	MaxWebhookBytes = 4 << 20
)

// Config describes a [Scheduler]. Only Store is required.
type Config struct {
	// Store is the one that the channels use.
	Store *store.DB
	// Settings returns a room's settings or, for a room with no chat, its
	// channel's. It is asked at each use, so a reload only has to change what it
	// returns. It is also called inside writes, and must be quick.
	Settings func(room channelbase.Room) Settings
	// MayApprove says whether a member may give a job commands to run unasked.
	// Pass the method of the approvals in use. By default nobody may.
	MayApprove func(ctx context.Context, room channelbase.Room, member channelbase.UserID) (bool, error)
	// CheckPattern says what is wrong with one of those commands' patterns. By
	// default any that is not blank will do.
	CheckPattern func(pattern string) error
	// Dispatcher returns what starts a channel's jobs and webhooks, for a host that
	// wants to vet or reword them. By default it is the channel itself.
	Dispatcher func(channel *channelbase.ChannelBase) channelbase.Dispatcher
	// Record stands in for a channel's Record hooks when a job is changed while
	// its channel is not attached, so that the audit trail still hears of it.
	Record func(tx *store.Tx, event channelbase.Event) error
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// Clock defaults to the real one.
	Clock clockwork.Clock
}

func (c Config) withDefaults() Config {
	if c.Settings == nil {
		c.Settings = func(channelbase.Room) Settings { return Settings{} }
	}
	if c.MayApprove == nil {
		c.MayApprove = func(context.Context, channelbase.Room, channelbase.UserID) (bool, error) { return false, nil }
	}
	if c.Dispatcher == nil {
		c.Dispatcher = func(channel *channelbase.ChannelBase) channelbase.Dispatcher { return channel }
	}
	if c.Clock == nil {
		c.Clock = clockwork.NewRealClock()
	}
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

func (c Config) checkPattern(pattern string) error {
	switch {
	case strings.TrimSpace(pattern) == "":
		return errors.New("it is empty")
	case c.CheckPattern != nil:
		return c.CheckPattern(pattern)
	}
	return nil
}
