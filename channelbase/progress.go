package channelbase

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"qtag/internal/guard"
	"qtag/internal/lanes"
	"qtag/store"
)

const (
	// progressDelay spares a quick turn the platform calls.
	progressDelay   = 2 * time.Second
	progressTimeout = 10 * time.Second
	firstPutOff     = 100 * time.Millisecond
	maxPutOffs      = 5
)

// progress puts a reaction on a message that has waited or worked for a while,
// and takes it off again. All of it is best effort.
type progress struct {
	*env
	outbox *outbox
	lanes  *lanes.Set[TurnID]

	mu    sync.Mutex
	marks map[TurnID]*mark
}

// mark is a reaction. It is stored while it shows, so that a restart can remove it.
type mark struct {
	Chat    Chat      `json:"chat"`
	Message MessageID `json:"message"`
	Handle  string    `json:"handle,omitempty"`

	timer clockwork.Timer
	over  bool
	// These are used by its lane alone.
	shown   bool
	putOffs int
}

func newProgress(e *env, o *outbox) *progress {
	p := &progress{env: e, outbox: o, marks: map[TurnID]*mark{}}
	p.lanes = lanes.New(e.clock, p.step, func(TurnID, error) {})
	return p
}

func (p *progress) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	p.lanes.Start(ctx)
	return func() {
		limit := p.clock.AfterFunc(drainTimeout/2, cancel)
		p.lanes.Stop()
		limit.Stop()
		cancel()
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, m := range p.marks {
			if !m.over {
				m.timer.Stop()
			}
		}
		clear(p.marks)
	}
}

// adopt removes the reactions that an earlier owner left.
func (p *progress) adopt(tx *store.Tx, share ChatID) error {
	if p.adapter.reactor == nil {
		return nil
	}
	return store.Each(tx, func(row store.Row) error {
		var (
			id   TurnID
			body []byte
			m    = &mark{shown: true, over: true}
		)
		if err := row.Scan(&id, &body); err != nil {
			return err
		}
		if err := json.Unmarshal(body, m); err != nil {
			return err
		}
		tx.AfterCommit(func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.marks[id] = m
			p.lanes.Wake(id)
		})
		return nil
	}, `SELECT turn, body FROM qtag_marks WHERE channel = $1 AND $2 IN ('', chat)`, p.name, share)
}

func (p *progress) queued(turn *Turn, style Progress) {
	if style == ProgressOff || p.adapter.reactor == nil || !turn.Attended() || turn.Requests[0].Message == "" {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	id := turn.ID
	if p.marks[id] != nil {
		return
	}
	p.marks[id] = &mark{Chat: turn.Room.Chat, Message: turn.Requests[0].Message, timer: p.clock.AfterFunc(progressDelay, func() { p.lanes.Wake(id) })}
}

func (p *progress) finished(id TurnID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch m := p.marks[id]; {
	case m == nil || m.over:
	case m.timer.Stop():
		delete(p.marks, id)
	default:
		m.over = true
		p.lanes.Wake(id)
	}
}

func (p *progress) step(ctx context.Context, id TurnID, _ <-chan struct{}) (more bool, _ error) {
	p.mu.Lock()
	m := p.marks[id]
	over := m != nil && m.over
	if over {
		delete(p.marks, id)
	}
	p.mu.Unlock()
	err := guard.Call(func() error {
		switch {
		case over && m.shown:
			return p.hide(ctx, id, m)
		case m != nil && !over && !m.shown:
			return p.show(ctx, id, m)
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		p.log.Info("cannot show progress", "ref", id, "error", err)
	}
	return false, nil
}

func (p *progress) show(ctx context.Context, id TurnID, m *mark) (err error) {
	// News from another replica can be overtaken by the end of its turn.
	if _, unfinished, err := store.One(p.read(), store.Column[int], `SELECT 1 FROM qtag_inbox WHERE id = $1 AND finished_at = 0`, id); !unfinished {
		p.finished(id)
		return err
	}
	if !p.outbox.sparesCall(m.Chat.ID) {
		p.putOff(m)
		return nil
	}
	call, cancel := context.WithTimeout(ctx, progressTimeout)
	defer cancel()
	if m.Handle, err = p.adapter.reactor.React(call, m.Chat, m.Message, p.language(p.read(), m.Chat)); err != nil {
		return err
	}
	m.shown = true
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	_, err = p.db.Exec(context.WithoutCancel(ctx), `INSERT INTO qtag_marks (turn, channel, chat, body) VALUES ($1, $2, $3, $4)`, id, p.name, m.Chat.ID, string(body))
	return err
}

// putOff asks again soon: messages that came together want their calls together.
func (p *progress) putOff(m *mark) {
	if m.putOffs == maxPutOffs || p.outbox.calls.scarce() {
		return
	}
	pause := firstPutOff << m.putOffs
	m.putOffs++
	p.mu.Lock()
	defer p.mu.Unlock()
	if !m.over {
		m.timer.Reset(pause + rand.N(pause))
	}
}

func (p *progress) hide(ctx context.Context, id TurnID, m *mark) error {
	if !p.outbox.pacer.waitForChannel(ctx, false) {
		return nil
	}
	call, cancel := context.WithTimeout(ctx, progressTimeout)
	defer cancel()
	failure := p.adapter.reactor.Unreact(call, m.Chat, m.Message, m.Handle)
	if _, err := p.db.Exec(ctx, `DELETE FROM qtag_marks WHERE turn = $1`, id); err != nil {
		return err
	}
	return failure
}
