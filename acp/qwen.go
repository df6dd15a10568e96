package acp

import (
	"context"
	"fmt"

	"github.com/tidwall/gjson"

	"qtag/acp/internal/jsonrpc"
	"qtag/channelbase"
)

// Qwen Code's name and its additions to the protocol.
const (
	qwenName       = "qwen-code"
	qwenClose      = "qwen/control/session/close"
	qwenTools      = "qwen/status/workspace/tools"
	qwenTranscript = "qwen/status/session/transcript"
	qwenStartTurn  = "_qwencode/start_turn"
)

// checkLockdown refuses a Qwen Code that has not read the lock-down. The sign is
// a tool that the lock-down removes: sub-agents, or with --bare, goals.
func (a *agent) checkLockdown(ctx context.Context) error {
	state, err := a.call(ctx, qwenTools, object{})
	if jsonrpc.Code(err) != 0 {
		a.bridge.warnOnce("this version of Qwen Code cannot confirm that it is locked down")
		return nil
	}
	if state.Get(`tools.#(name=="agent")`).Exists() || state.Get(`tools.#(name=="get_goal")`).Exists() {
		return fmt.Errorf("%w: Qwen Code has not read its lock-down: start it without --bare or --safe-mode, "+
			"and have any wrapper pass on QWEN_CODE_SYSTEM_SETTINGS_PATH and the file that it names", channelbase.ErrAgentUnusable)
	}
	return err
}

// transcript returns the updates that the session's latest records would replay as.
func (s *session) transcript(ctx context.Context) ([]gjson.Result, error) {
	ctx, cancel := s.agent.bridge.withTimeout(ctx, grace, context.DeadlineExceeded)
	defer cancel()
	page, err := s.agent.call(ctx, qwenTranscript, object{"sessionId": s.wireID, "cwd": s.cwd, "direction": "backward", "limit": 16})
	return page.Get("events.#.data").Array(), err
}
