// Package channelbase is the core of qtag: it takes a chat platform's messages
// to an agent and the answers back, and loses none of them.
//
// A [ChannelBase] joins one [Adapter] (the platform) to a [Bridge] (the agent)
// over a store. Make one with [New] and call [ChannelBase.Run].
//
// # The way of a message
//
// A message passes the gates of the [Policy] and is stored; only then does the
// adapter acknowledge it. It waits in its route's queue, becomes a [Turn] marked
// with who is speaking, and goes to the route's session. The answer is stored
// with the end of the turn, and the outbox delivers it: split, paced and retried.
// A job, a webhook or the host takes the same way by
// [ChannelBase.DispatchProactive].
//
// # After a crash
//
// Waiting turns run in order and unsent answers are sent. An interrupted turn
// runs again, three times at most, unless it had been allowed a tool with side
// effects; then the room is told. Whatever is refused, declined or undelivered
// has a [Reason], which [Records] looks up.
//
// # Extending it
//
// A [Feature] adds commands and tools, declines turns, adds context, decides
// permissions and records events, through [Hooks]. With no Permit hook the
// agent may only read its own workspace. Package channeltest has a platform and
// an agent in memory, for testing features.
package channelbase
