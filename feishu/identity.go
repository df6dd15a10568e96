package feishu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"qtag/channelbase"
)

// identity is the bot's own open id, without which a mention of it cannot be
// told from any other. It is fetched until it is known, and never again.
type identity struct {
	api    *api
	wanted chan struct{} // Cuts short the wait between two attempts.
	known  chan struct{}
	openID string // Set before known is closed.
}

func newIdentity(api *api) *identity {
	return &identity{api: api, wanted: make(chan struct{}, 1), known: make(chan struct{})}
}

// id is empty while it is not known.
func (i *identity) id() string {
	select {
	case <-i.known:
		return i.openID
	default:
		return ""
	}
}

// await is id, after asking for another attempt.
func (i *identity) await(ctx context.Context) string {
	select {
	case i.wanted <- struct{}{}:
	default:
	}
	select {
	case <-i.known:
	case <-ctx.Done():
	}
	return i.id()
}

// learn reports each failure, and nil on success. It fails only on credentials.
func (i *identity) learn(ctx context.Context, report func(error)) error {
	// The longest pause is long because each attempt draws on the monthly quota.
	for pause := time.Second; i.id() == ""; pause = min(2*pause, 15*time.Minute) {
		err := i.fetch(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			report(nil)
			return nil
		case errors.Is(err, ErrCredentials):
			report(err)
			return fmt.Errorf("feishu: %w", err)
		}
		report(fmt.Errorf("feishu: the bot's own id is not known, so mentions in groups must wait: %w", err))
		i.api.config.Logger.WarnContext(ctx, "cannot learn the Feishu bot's own id; trying again", "error", err, "in", pause)
		timer := i.api.config.Clock.NewTimer(pause)
		select {
		case <-timer.Chan():
		case <-i.wanted:
		case <-ctx.Done():
		}
		timer.Stop()
	}
	return nil
}

func (i *identity) fetch(ctx context.Context) error {
	reply, err := i.api.call(ctx, http.MethodGet, "/bot/v3/info", nil)
	if err != nil {
		return err
	}
	if i.openID = reply.Get("bot.open_id").Str; i.openID == "" {
		return errors.New("the reply has no open_id; turn on the app's bot capability")
	}
	close(i.known)
	return nil
}

// health tells the inbox of the link's and the identity's problems as one.
type health struct {
	inbox channelbase.Inbox

	mu             sync.Mutex
	link, identity error
	dialled        bool
}

func (h *health) reportLink(problem error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.link, h.dialled = problem, true
	h.inbox.ReportLink(cmp.Or(h.link, h.identity))
}

func (h *health) reportIdentity(problem error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	changed := problem != nil || h.identity != nil && h.dialled
	if h.identity = problem; changed {
		h.inbox.ReportLink(cmp.Or(h.link, h.identity))
	}
}
