// Package feishu connects qtag to the bot of a self-built Feishu or Lark app.
//
// Give [New] the app's id and secret, and give the [Adapter] to
// [channelbase.Config]. For Lark, set [Config.APIHost] to [Lark]. Package
// [qtag/feishu/feishutest] is a fake of the platform to test against.
//
// # Receiving
//
// By default the adapter opens a long connection, which needs no public
// address. With [Config.WebhookAddr] it serves a webhook instead.
//
// An event is acknowledged only once it is stored. If that fails, or is not done
// within Feishu's three seconds, the event is refused, and Feishu delivers it
// again. Names, quotes and forwarded messages take further calls, which get two
// of those seconds; a message goes on without what they could not fetch.
//
// # Sending
//
// Every send carries [channelbase.Outgoing.Key], so that Feishu shows it once
// however often it is tried within an hour. An answer is a rich-text post, or a
// card if it has tables. One that Feishu rejects goes again in a plainer form,
// and a reply whose target is gone goes to the chat.
//
// # Inside an existing bot
//
// Feishu gives each event to just one of an app's connections, so a program
// that already has one must not open another. Set [Config.HostOwnsSocket], and
// pass events to [Adapter.HandleEvent], or mount the adapter, which is an
// [net/http.Handler], as the webhook on a server of your own.
package feishu
