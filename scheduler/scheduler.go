package scheduler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"qtag/channelbase"
	"qtag/store"
)

// Scheduler keeps and fires the jobs of every channel that has it as a feature.
// It is safe for concurrent use.
type Scheduler struct {
	config   Config
	db       *store.DB
	channels channels
	woken    chan struct{}
}

// New checks a config and brings the store's tables up to date. No job fires
// until [Scheduler.Run].
func New(ctx context.Context, config Config) (*Scheduler, error) {
	if config.Store == nil {
		return nil, errors.New("scheduler: Store is required")
	}
	if err := config.Store.Migrate(ctx, schema); err != nil {
		return nil, fmt.Errorf("scheduler: %w", err)
	}
	return &Scheduler{config: config.withDefaults(), db: config.Store, woken: make(chan struct{}, 1)}, nil
}

// Attach implements [channelbase.Feature]. A channel takes over from an earlier
// one of its name once it runs, and jobs wait while none does.
func (s *Scheduler) Attach(channel *channelbase.ChannelBase) channelbase.Hooks {
	s.channels.add(channel, s.config.Clock.Now())
	s.wake()
	return channelbase.Hooks{
		Commands: []channelbase.Command{s.command()},
		Tools:    s.tools(),
		Admit:    func(ctx context.Context, turn *channelbase.Turn) error { return s.admit(ctx, channel, turn) },
		Record:   s.follow,
	}
}

// admit is asked when a run falls due, and again when it starts.
func (s *Scheduler) admit(ctx context.Context, channel *channelbase.ChannelBase, turn *channelbase.Turn) error {
	if turn.Origin != channelbase.OriginJob && turn.Origin != channelbase.OriginWebhook {
		return nil
	}
	id, isRun := jobOf(turn)
	if isRun && turn.ID != 0 {
		withdrawn, _, err := store.One(s.db.Read(ctx), store.Column[bool], `SELECT withdrawn FROM qtag_job_runs WHERE turn = $1`, int64(turn.ID))
		if err != nil {
			return err
		}
		if withdrawn {
			return refuse(ReasonWithdrawn, say.withdrawn)
		}
	}
	if refusal := s.gate(channel, turn.Room, s.config.Clock.Now()); refusal != nil {
		return refusal
	}
	if !isRun {
		return nil
	}
	// A one-off is gone by the time that someone retries its turn.
	j, err := loadJob(s.db.Read(ctx), id)
	if j != nil && j.Cwd != "" && filepath.Clean(j.Cwd) != filepath.Clean(channel.Workspace(turn.Room.Chat)) {
		return refuse(ReasonCwdChanged, say.cwdChanged.With(commandOn(channel, "enable", id)))
	}
	return err
}

// gate says why a room's settings let nothing act there at a time, or is nil.
func (s *Scheduler) gate(channel *channelbase.ChannelBase, room channelbase.Room, at time.Time) *channelbase.Refusal {
	return s.config.Settings(room).refusal(room.ID, at.In(channel.Settings(room.Chat).Zone()))
}

// log returns the channel's logger, which masks its secrets, if there is one.
func (s *Scheduler) log(room channelbase.Room) *slog.Logger {
	if channel, _ := s.channels.get(room.Channel); channel != nil {
		return channel.Logger()
	}
	return s.config.Logger
}
