// Package memory gives each room a memory that outlasts its sessions, and that
// no other room can read.
//
// Make one [Memory] with [New], list it among each channel's features, and call
// [Memory.Run] beside the channels' own Run. Members then have /remember, /memory
// and /forget. With package toolserver the agent has the tools remember, recall
// and forget.
//
// # What the agent is told
//
// A fresh session gets the newest 32 kB. What did not fit is recalled by its
// relevance to each message, and later changes are told on the session's next
// turn. Nothing is told twice. Every so many turns, a quiet one asks the agent
// to remember whatever will last.
//
// # Where it is kept
//
// A room's memory is one Markdown text, which people may edit. [Files] keeps it
// on disk, and a host can supply another [Storage]. A change touches only the
// lines that it concerns, and raises [EventChanged].
//
// [Memory.Read], [Memory.Append] and [Memory.Replace] serve operators, and need
// no running channel.
package memory
