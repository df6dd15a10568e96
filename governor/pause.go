package governor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jonboulle/clockwork"

	"qtag/channelbase"
	"qtag/store"
)

// ReasonPaused is a turn that a pause declined or cancelled.
const ReasonPaused channelbase.Reason = "paused"

// The events of pauses. Reason is "room", "channel" or "all", and Detail is the note.
const (
	EventPaused  channelbase.EventKind = "pause.set"
	EventResumed channelbase.EventKind = "pause.lifted"
)

// PauseConfig describes [Pauses]. Only Store is required.
type PauseConfig struct {
	Store *store.DB
	// Audit records a pause of everything, and any where no channel is attached.
	Audit *Audit
	// Clock defaults to the real one.
	Clock clockwork.Clock
}

// PauseTarget is a room, a whole channel if Chat is empty, or everything if
// Channel is too.
type PauseTarget struct {
	Channel string             `json:"channel,omitempty"`
	Chat    channelbase.ChatID `json:"chat,omitempty"`
}

// Pause is a pause in force.
type Pause struct {
	PauseTarget
	By    channelbase.Member `json:"by,omitzero"`
	Note  string             `json:"note,omitempty"`
	Since time.Time          `json:"since"`
}

// Pauses is the [channelbase.Feature] that stops the agent in a room, a channel
// or everywhere, and answers /pause and /resume. Pauses are stored, and its
// methods need no running channel.
type Pauses struct {
	config PauseConfig
	relay  auditRelay
}

var pauseSchema = store.Schema{Name: "pauses", Steps: []string{`
	CREATE TABLE qtag_pauses (
		channel TEXT NOT NULL,
		chat    TEXT NOT NULL,
		member  TEXT NOT NULL,
		name    TEXT NOT NULL,
		note    TEXT NOT NULL,
		since   BIGINT NOT NULL,
		PRIMARY KEY (channel, chat)
	)`,
}}

// NewPauses checks a config and brings the table up to date.
func NewPauses(ctx context.Context, config PauseConfig) (*Pauses, error) {
	if config.Store == nil {
		return nil, errors.New("pauses: Store is required")
	}
	if config.Clock == nil {
		config.Clock = clockwork.NewRealClock()
	}
	if err := config.Store.Migrate(ctx, pauseSchema); err != nil {
		return nil, err
	}
	p := &Pauses{config: config, relay: auditRelay{audit: config.Audit}}
	if config.Store.Shared() { // for as long as the store is open
		config.Store.Subscribe(pauseTopic, func(string) { go p.enforce() })
	}
	return p, nil
}

const pauseTopic = "pauses"

// enforce cancels the turns here that another process has paused. It looks in a
// write, since a turn is known to be running only once its own has committed.
func (p *Pauses) enforce() {
	channels := p.relay.channels()
	if len(channels) == 0 {
		return
	}
	err := p.config.Store.Insist(context.Background(), func(tx *store.Tx) error {
		pauses, err := store.All(tx, scanPause, pauseSelect)
		for _, pause := range pauses {
			tx.AfterCommit(func() { p.cancelRunning(pause.PauseTarget) })
		}
		return err
	})
	if err != nil && !errors.Is(err, store.ErrClosed) && !errors.Is(err, store.ErrLeaseLost) {
		channels[0].Logger().Warn("cannot look for pauses; a paused turn ends at its next tool", "error", err)
	}
}

// Attach implements [channelbase.Feature].
func (p *Pauses) Attach(channel *channelbase.ChannelBase) channelbase.Hooks {
	p.relay.attach(channel)
	return channelbase.Hooks{
		Admit: func(ctx context.Context, turn *channelbase.Turn) error {
			if turn.Attended() && turn.ID != 0 { // about to start, and so asked below
				return nil
			}
			return pauseCheck(p.config.Store.Read(context.WithoutCancel(ctx)), channel, turn.Room, pauseSay.declined)
		},
		// Asking inside the write leaves no moment at which a turn could slip past a pause.
		Record: func(tx *store.Tx, event channelbase.Event) error {
			switch {
			case event.Kind == channelbase.EventStarted:
				return pauseCheck(tx, channel, event.Room, pauseSay.declined)
			case event.Kind == channelbase.EventDecided && event.Decision.Verdict == channelbase.Allow: // paused by another process
				return pauseCheck(tx, channel, event.Room, pauseSay.cancelled)
			}
			return nil
		},
		Commands: []channelbase.Command{
			{Name: "pause", Aliases: []string{"暂停"}, Usage: "[note]", Help: pauseSay.helpPause, Repeatable: true, Run: p.pauseCommand},
			{Name: "resume", Aliases: []string{"恢复"}, Help: pauseSay.helpResume, Repeatable: true, Run: p.resumeCommand},
		},
	}
}

// Pause cancels the target's running turns and declines the rest until
// [Pauses.Resume]. It reports false if that very target was paused already.
func (p *Pauses) Pause(ctx context.Context, target PauseTarget, by channelbase.Member, note string) (changed bool, err error) {
	err = p.config.Store.Write(ctx, func(tx *store.Tx) error {
		if changed, err = p.set(tx, target, by, note); !changed {
			return err
		}
		return p.relay.raise(tx, target.event(channelbase.Event{Kind: EventPaused, Member: by, Detail: note}))
	})
	return changed && err == nil, err
}

// Resume lifts the pause of that very target, and reports false if it had none.
// Wider and narrower ones stay: see [Pauses.Covering] and [Pauses.List].
func (p *Pauses) Resume(ctx context.Context, target PauseTarget, by channelbase.Member) (changed bool, err error) {
	err = p.config.Store.Write(ctx, func(tx *store.Tx) error {
		if changed, err = target.lift(tx); !changed {
			return err
		}
		return p.relay.raise(tx, target.event(channelbase.Event{Kind: EventResumed, Member: by}))
	})
	return changed && err == nil, err
}

// List returns every pause in force.
func (p *Pauses) List(ctx context.Context) ([]Pause, error) {
	return store.All(p.config.Store.Read(ctx), scanPause, pauseSelect+` ORDER BY channel, chat`)
}

// Covering returns the pauses that hold a target, the widest first.
func (p *Pauses) Covering(ctx context.Context, target PauseTarget) ([]Pause, error) {
	return target.covering(p.config.Store.Read(ctx))
}

func (p *Pauses) set(tx *store.Tx, target PauseTarget, by channelbase.Member, note string) (bool, error) {
	if target.Channel == "" && target.Chat != "" {
		return false, errors.New("a room's pause needs its channel")
	}
	tx.AfterCommit(func() { p.cancelRunning(target) })
	tx.Notify(pauseTopic, "")
	added, err := tx.Exec(`INSERT INTO qtag_pauses (channel, chat, member, name, note, since) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
		target.Channel, target.Chat, store.Text(string(by.ID)), store.Text(by.Name), store.Text(note), store.Millis(p.config.Clock.Now()))
	return added > 0, err
}

func (p *Pauses) cancelRunning(target PauseTarget) {
	for _, channel := range p.relay.channels() {
		if target.Channel != "" && target.Channel != channel.Name() {
			continue
		}
		for _, turn := range channel.Running() {
			if target.Chat != "" && target.Chat != turn.Room.ID {
				continue
			}
			why := &channelbase.Refusal{Reason: ReasonPaused}
			if turn.Attended() {
				why.Text = pauseSay.cancelled.With(target.explain(channel))
			}
			turn.Cancel(why)
		}
	}
}

func pauseCheck(r store.Reader, channel *channelbase.ChannelBase, room channelbase.Room, say channelbase.Text) error {
	pauses, err := PauseTarget{room.Channel, room.ID}.covering(r)
	if len(pauses) == 0 {
		return err
	}
	return &channelbase.Refusal{Reason: ReasonPaused, Text: say.With(pauses[0].explain(channel))}
}

const pauseSelect = `SELECT channel, chat, member, name, note, since FROM qtag_pauses`

func scanPause(row store.Row) (p Pause, err error) {
	var since int64
	err = row.Scan(&p.Channel, &p.Chat, &p.By.ID, &p.By.Name, &p.Note, &since)
	p.Since = store.Time(since)
	return p, err
}

func (t PauseTarget) covering(r store.Reader) ([]Pause, error) {
	// Three lookups cost less than the temporary tables that IN or ORDER BY would make.
	pauses, err := store.All(r, scanPause, pauseSelect+` WHERE channel = '' AND chat = ''
		UNION ALL `+pauseSelect+` WHERE channel = $1 AND chat = '' AND $1 <> ''
		UNION ALL `+pauseSelect+` WHERE channel = $1 AND chat = $2 AND $2 <> ''`, t.Channel, string(t.Chat))
	slices.SortFunc(pauses, func(a, b Pause) int { return len(a.Channel) + len(a.Chat) - len(b.Channel) - len(b.Chat) })
	return pauses, err
}

func (t PauseTarget) lift(tx *store.Tx) (bool, error) {
	removed, err := tx.Exec(`DELETE FROM qtag_pauses WHERE channel = $1 AND chat = $2`, t.Channel, t.Chat)
	return removed > 0, err
}

// event fills in where an event applies.
func (t PauseTarget) event(event channelbase.Event) channelbase.Event {
	event.Room.Channel, event.Room.ID = t.Channel, t.Chat
	switch {
	case t.Channel == "":
		event.Reason = "all"
	case t.Chat == "":
		event.Reason = "channel"
	default:
		event.Reason = "room"
	}
	return event
}
