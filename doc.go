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
//   - [qtag/scheduler] has jobs and webhooks, and [qtag/scheduler/workdays] reads
//     its calendar of holidays.
//   - [qtag/memory] is each room's Markdown memory.
//   - [qtag/toolserver] offers Go functions to the agent over MCP.
//
// # The gateway
//
//   - [qtag/gateway] runs all of the above from a file that
//     [qtag/gateway/settings] reads.
//   - [qtag/gateway/admin] is the operators' API, and its client.
//   - [qtag/gateway/console] puts that behind a token, with a web console, and
//     [qtag/gateway/metrics] serves Prometheus.
//
// # Trying and testing
//
//   - [qtag/sandbox] runs a bot in a chat page on loopback, with no account.
//   - [qtag/dingtalk/dingtalktest] and [qtag/feishu/feishutest] are strict fakes
//     of the platforms, and [qtag/acp/daemon/daemontest] of qwen serve.
//   - [qtag/acp/acptest] is a scripted agent.
//   - [qtag/channelbase/channeltest] runs a whole channel in memory, and checks an
//     adapter. [qtag/acp/bridgetest] checks a bridge.
//   - [qtag/store/storetest] gives a test a store.
package qtag
