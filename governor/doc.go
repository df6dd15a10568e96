// Package governor keeps an agent inside what its operators allow. It has four
// features, each of which plugs into a channel by itself.
//
// # Approvals
//
// [Approvals] decides on the agent's tools. A rule may allow or deny a call, and
// a few plain reads of the workspace always run. Anything else is posted to the
// room in full and waits for /approve or /deny, under one of four policies.
// Silence is a denial, and nothing is ever granted for more than one call. A
// turn that nobody attends is denied whatever no rule allows.
// [Approvals.UnderRules] holds a host's own Permit hook to the rules.
//
// # Budgets
//
// [Budgets] counts what the agent reports spending, for the process, a
// channel, a room, a member or a job, and declines new turns past a limit.
//
// # Audit
//
// [Audit] stores every event in the write that causes it, in a hash
// chain that shows whether a row was later changed or removed.
//
// # Pause
//
// [Pauses] cancels the running turns of a room, a channel or everything, and
// declines new ones until the pause is lifted.
package governor
