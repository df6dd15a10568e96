package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"qtag/acp"
	"qtag/channelbase"
	"qtag/internal/lanes"
)

const (
	watchEvery = 15 * time.Second
	// A daemon that failed its check gets another when it restarts, or after this long.
	recheckAfter = 5 * time.Minute
)

// The states that only a daemon has. The others are those of [acp.State].
const (
	StateUnreachable acp.State = "offline"
	StateRefused     acp.State = "refused" // it answers, but is unsafe, too old, or has another token
)

// Status reports on the daemon. Restarts counts those that Run has seen, and
// LastError is why it was last unreachable or refused.
func (b *Bridge) Status() acp.Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	status := b.status
	status.Sessions = len(b.sessions)
	return status
}

// Run checks the daemon, and again whenever it restarts, until ctx ends. A
// daemon that is away or unsafe is no error here: see Status. Turns do not wait
// for it, since each session has a check of its own.
func (b *Bridge) Run(ctx context.Context) error {
	b.mu.Lock()
	fresh := b.status.State == acp.StateNew
	if fresh {
		b.status.State = acp.StateStarting
	}
	b.mu.Unlock()
	if !fresh {
		return errors.New("daemon: Run was called twice")
	}
	defer b.api.closeIdle()
	for w := (watcher{Bridge: b}); ctx.Err() == nil; _ = lanes.Sleep(ctx, b.cfg.Clock, watchEvery) {
		if err := w.look(ctx); ctx.Err() == nil {
			b.publish(err)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.status.State = acp.StateStopped
	for _, st := range b.resting {
		st.hangUp()
	}
	return nil
}

// watcher remembers the check of one life of the daemon.
type watcher struct {
	*Bridge
	life    string
	verdict error
	due     time.Time // of the next check, unless the last one passed
}

func (w *watcher) look(ctx context.Context) error {
	status, err := w.api.get(ctx, "/daemon/status")
	if err != nil {
		return err
	}
	life := status.Get("daemon.runId").Str
	if !w.due.IsZero() && life == w.life && (w.verdict == nil || w.cfg.Clock.Now().Before(w.due)) {
		return w.verdict
	}
	w.mu.Lock()
	if w.status.Agent = "qwen-code " + status.Get("daemon.qwenCodeVersion").Str; w.life != "" && life != w.life {
		w.status.Restarts++
	}
	w.mu.Unlock()
	w.life, w.verdict, w.due = life, w.Check(ctx), w.cfg.Clock.Now()
	if errors.Is(w.verdict, channelbase.ErrAgentUnusable) {
		w.due = w.due.Add(recheckAfter)
	}
	return w.verdict
}

func (b *Bridge) publish(trouble error) {
	b.mu.Lock()
	before := b.status
	switch {
	case trouble == nil:
		b.status.State = acp.StateReady
	case errors.Is(trouble, channelbase.ErrAgentUnusable):
		b.status.State, b.status.LastError = StateRefused, trouble.Error()
	default:
		b.status.State, b.status.LastError = StateUnreachable, trouble.Error()
	}
	changed := b.status != before
	b.mu.Unlock()
	if changed && trouble != nil {
		b.cfg.Logger.Error("the daemon cannot take turns", "error", trouble)
	} else if changed {
		b.cfg.Logger.Info("the daemon is ready")
	}
}

// Check tries the daemon: its token, its abilities, and its lock-down, in a
// session that is closed again. No model is called. If the daemon needs mending,
// the error says how, and is a [channelbase.ErrAgentUnusable].
func (b *Bridge) Check(ctx context.Context) error {
	s, err := b.attach(ctx, channelbase.SessionSpec{Mode: channelbase.ModeAsk})
	if err == nil {
		err = b.api.remove(ctx, s.path)
	}
	if err != nil && !errors.Is(err, channelbase.ErrSessionLimit) {
		return fmt.Errorf("daemon: %w", err)
	}
	return nil
}

// capabilities returns the daemon's, if they will do.
func (b *Bridge) capabilities(ctx context.Context) (gjson.Result, error) {
	can, err := b.api.get(ctx, "/capabilities")
	if err != nil {
		return can, err
	}
	features := names(can.Get("features"))
	for _, need := range []string{
		"daemon_status", "session_scope_override", "session_resume", "non_blocking_prompt", "session_permission_vote", "session_turn_status",
		"session_approval_mode_control", "session_transcript_pagination", "workspace_settings", "workspace_permissions",
	} {
		if !slices.Contains(features, need) {
			return can, fmt.Errorf("%w: the daemon lacks %s; run \"qwen serve\" from Qwen Code 0.24.4 or later", channelbase.ErrAgentUnusable, need)
		}
	}
	if policy := can.Get("policy.permission").Str; policy != "first-responder" && policy != "local-only" {
		return can, fmt.Errorf("%w: under the permission policy %q qtag's vote does not decide; set it to \"first-responder\"", channelbase.ErrAgentUnusable, policy)
	}
	status, err := b.api.get(ctx, "/daemon/status")
	if err == nil && !status.Get("security.tokenConfigured").Bool() {
		err = fmt.Errorf("%w: the daemon has no token, so any local program can approve its tools; restart it with QWEN_SERVER_TOKEN set", channelbase.ErrAgentUnusable)
	}
	return can, err
}
