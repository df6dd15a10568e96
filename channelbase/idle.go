package channelbase

import (
	"context"
	"slices"
	"time"
)

const (
	sessionIdleLimit = 30 * time.Minute
	// topicAgentFull asks the other channels, which may share the agent, to close a session.
	topicAgentFull = "agent full"
)

// idle lists the sessions that have been idle for so long, the longest first.
func (ss *sessions) idle(idleFor time.Duration) (idle []*session) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, s := range ss.live {
		if ss.isIdle(s, idleFor) {
			idle = append(idle, s)
		}
	}
	slices.SortFunc(idle, func(a, b *session) int { return a.idleAt.Compare(b.idleAt) })
	return idle
}

func (ss *sessions) isIdle(s *session, idleFor time.Duration) bool {
	return s.held == nil && ss.clock.Since(s.idleAt) >= idleFor
}

// closeIfIdle checks again, since a turn may have come for the session.
func (ss *sessions) closeIfIdle(ctx context.Context, s *session, idleFor time.Duration) bool {
	ss.mu.Lock()
	idle := ss.isIdle(s, idleFor)
	if idle {
		s.held = make(chan struct{})
	}
	ss.mu.Unlock()
	if idle {
		ss.close(ctx, s)
	}
	return idle
}

func (ss *sessions) closeOldest(ctx context.Context) bool {
	return slices.ContainsFunc(ss.idle(0), func(s *session) bool { return ss.closeIfIdle(ctx, s, 0) })
}

func (ss *sessions) closeIdle(ctx context.Context, idleFor time.Duration) {
	for _, s := range ss.idle(idleFor) {
		if ctx.Err() == nil {
			ss.closeIfIdle(ctx, s, idleFor)
		}
	}
}

// makeRoom closes an idle session whenever another channel finds the agent full.
func (ss *sessions) makeRoom(ctx context.Context) {
	asked := make(chan struct{}, 1)
	defer ss.db.Subscribe(topicAgentFull, func(channel string) {
		if channel != "" && channel != ss.name {
			select {
			case asked <- struct{}{}:
			default:
			}
		}
	})()
	for {
		select {
		case <-ctx.Done():
			return
		case <-asked:
			ss.closeOldest(ctx)
		}
	}
}
