// Package qtag makes a coding agent a resident of a DingTalk or Feishu group.
// Everyone shares one conversation with it; it knows who is speaking, acts on a
// schedule, remembers the room, and stays inside budgets and approvals.
//
// This package holds no code. To run qtag from a settings file, use the command
// in cmd/qtag, or [qtag/gateway] from Go. To wire it by hand, or put it inside a
// bot of your own, start with [qtag/channelbase] and the programs in examples.
//
// # The core
//
//   - [qtag/channelbase] takes a message to the agent and the answer back, and
//     loses neither. Everything else plugs into it.
//   - [qtag/router] decides which session a message belongs to.
//   - [qtag/store] is the SQL handle, opened by [qtag/store/sqlite] or, for
//     several replicas, [qtag/store/postgres].
//
// # Platforms and agents
//
//   - [qtag/dingtalk] and [qtag/feishu] are the adapters.
//   - [qtag/acp] runs Qwen Code or any ACP agent as a child process, and
//     [qtag/acp/daemon] attaches to a running qwen serve.
//
// # Features
//
// Each is optional, and uses only the hooks that a host program has.
//
//   - [qtag/governor] has approvals, budgets, the audit trail and pause.
//   - [qtag/scheduler] has jobs and webhooks.
//   - [qtag/memory] is each room's Markdown memory.
//   - [qtag/toolserver] offers Go functions to the agent over MCP.
//
// # Test kits
//
// [qtag/dingtalk/dingtalktest] and [qtag/feishu/feishutest] are strict fakes of
// the platforms, [qtag/acp/acptest] is a scripted agent, and
// [qtag/channelbase/channeltest] runs a whole channel in memory.
package qtag
