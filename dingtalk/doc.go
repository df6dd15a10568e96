// Package dingtalk connects qtag to a DingTalk robot in Stream mode, which
// needs no public address.
//
// Give [New] the app's client id and secret, and give the [Adapter] to
// [channelbase.Config]. Package [qtag/dingtalk/dingtalktest] is a fake of the
// platform to test against.
//
// # Receiving
//
// A message is acknowledged only once it is stored. DingTalk may never deliver
// it again, so if the store fails the adapter holds the message and keeps
// trying. Nor is anything kept for a robot that is offline, so a socket that
// drops, goes silent or is recalled by the server is replaced at once.
//
// In a group, DingTalk delivers only messages that @ the robot.
//
// # Sending
//
// An answer goes through the chat's session webhook, which lasts about 90
// minutes from the last message, and otherwise through the robot API, which
// needs the permission qyapi_robot_sendmsg. A send that may have been posted is
// never repeated the other way; it is reported as outcome unknown.
//
// # Cards and files
//
// Under [channelbase.ProgressCard] an answer streams into a card with a stop
// button, and a question is a card with a form. Both use templates that DingTalk
// shares with every app. Each frame is a platform call, so cards are off by default.
//
// Attachments and posted files are streamed, and never held in memory.
//
// # Inside an existing bot
//
// DingTalk gives each message to just one of an app's sockets, so a program
// that already has one must not open another. Set [Config.HostOwnsSocket], and
// pass it the callbacks of [TopicMessages] and [TopicClicks] through
// [Adapter.HandleCallback]. To keep some messages for yourself, look at them
// with [Adapter.Parse] and pass the rest to [Adapter.Deliver].
package dingtalk
