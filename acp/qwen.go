package acp

import (
	"context"

	"github.com/tidwall/gjson"
)

// Qwen Code's name and its additions to the protocol.
const (
	qwenName       = "qwen-code"
	qwenClose      = "qwen/control/session/close"
	qwenTranscript = "qwen/status/session/transcript"
	qwenStartTurn  = "_qwencode/start_turn"
)

func (a *agent) checkLockdown(context.Context) error { return nil }

// transcript returns the updates that the session's latest records would replay as.
func (s *session) transcript(ctx context.Context) ([]gjson.Result, error) {
	ctx, cancel := s.agent.bridge.withTimeout(ctx, grace, context.DeadlineExceeded)
	defer cancel()
	page, err := s.agent.call(ctx, qwenTranscript, object{"sessionId": s.wireID, "direction": "backward", "limit": 16})
	return page.Get("events.#.data").Array(), err
}
