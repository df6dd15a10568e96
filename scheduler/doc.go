// Package scheduler starts turns that nobody is waiting on: jobs at their
// times, and webhooks when they arrive.
//
// Make one [Scheduler] with [New], give it to every channel as a feature, and
// call [Scheduler.Run] beside the channels' own Run. Members then have /schedule,
// and the agent has the tools schedule_task, list_tasks and cancel_task. A host
// manages jobs with [Scheduler.Add] and its like, which need only the store, and
// mounts [Scheduler.Webhooks].
//
// # Firing
//
// Jobs live in the store alone, and one timer serves them all. A job moves on to
// its next time in the same write that queues its turn, so each time fires once,
// through a crash and among processes that share the store. Times missed while
// down become one run, and a job never overlaps itself.
//
// # What stops a run
//
// A run is checked when it falls due and again when it starts: against the
// channel's policy, the room's [Settings], the job's workspace, and every
// feature's Admit hook. A recurring run that is refused is skipped, with the
// reason on the [Job]. A one-off waits for a refusal that will lapse, such as a
// pause. Five failures in a row disable a job, and the room is told. A webhook
// is held until such a refusal lapses, since its sender may never try again.
package scheduler
