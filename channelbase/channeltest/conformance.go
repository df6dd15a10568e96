package channeltest

import (
	"net"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"

	"qtag/channelbase"
	"qtag/internal/memnet"
)

// Fake is the far side of an adapter, as [Conform] drives it: a fake of its
// platform, which should refuse whatever the real one would. It may also be a
// [ReactionFake], a [CardFake] and a [FileFake], and must be if the adapter has
// those features.
type Fake interface {
	// Join makes a chat exist, with the bot in it, and returns it under the id that
	// the platform gives it. Nothing is said there.
	Join(chat channelbase.Chat) channelbase.Chat
	// Say has a member address the bot. It uses the message's ID, Chat, Sender and
	// Text, and does not wait for the acknowledgement.
	Say(message channelbase.Inbound) error
	// Acked reports whether the platform has been told that the message was taken.
	Acked(message channelbase.MessageID) bool
	// Shown lists what the bot has put in a chat, oldest first, as it looks now.
	Shown(chat channelbase.ChatID) []Shown
	// Disconnect cuts the adapter's connection without warning.
	Disconnect()
	// Fail spoils the next send. A reply that has words should repeat the app's
	// secret in them, as a careless server might.
	Fail(failure Failure)
}

// ReactionFake is the [Fake] of a [channelbase.Reactor].
type ReactionFake interface {
	// Reacted reports whether a message shows the bot's mark.
	Reacted(message channelbase.MessageID) bool
}

// CardFake is the [Fake] of a [channelbase.CardPoster].
type CardFake interface {
	// Click presses a button of the chat's latest card.
	Click(chat channelbase.ChatID, button int, user channelbase.UserID) error
}

// FileFake is the [Fake] of a [channelbase.Downloader].
type FileFake interface {
	// Share is [Fake.Say] for a file with no text.
	Share(message channelbase.Inbound, name string, content []byte) error
}

// Shown is a message, a card or a file as members see it.
type Shown struct {
	// Text is all of its words, in the platform's own markup.
	Text string
	// Mentions says that it notified a member, or everyone.
	Mentions bool
	// Buttons is how many can be pressed.
	Buttons int
	// File is the content of a file or a picture.
	File []byte
}

// Failure is a way for a send to go wrong.
type Failure string

// The failures that the outbox needs told apart.
const (
	// Throttled refuses a message as too fast.
	Throttled Failure = "throttled"
	// Unavailable answers that the platform is down.
	Unavailable Failure = "unavailable"
	// Refused rejects a message for its content, by whatever route it comes.
	Refused Failure = "refused"
	// ReplyLost posts the message and then cuts the connection.
	ReplyLost Failure = "reply lost"
)

// Conform checks that an adapter keeps the contract of [channelbase.Adapter], and
// of each optional interface that it has.
//
// start returns a new adapter, not yet running, and a new fake behind it. It is
// called for each check, in a [testing/synctest] bubble, so the two must meet in
// memory (see [Network]), and the fake must stop in a cleanup.
func Conform(t *testing.T, start func(t *testing.T) (channelbase.Adapter, Fake)) {
	t.Helper()
	conform(t, start, func(t *testing.T, problem string) { t.Helper(); t.Fatal(problem) })
}

// check is one rule of the contract.
type check struct {
	name string
	run  func(*trial)
}

func conform(t *testing.T, start func(*testing.T) (channelbase.Adapter, Fake), fatal func(*testing.T, string)) {
	t.Helper()
	for _, check := range slices.Concat(receivingChecks(), sendingChecks(), optionalChecks()) {
		t.Run(check.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := &trial{t: t, fatal: fatal}
				c.adapter, c.fake = start(t)
				c.limits = c.adapter.Capabilities()
				check.run(c)
			})
		})
	}
}

// Network returns a listener in memory, and a client whose every request reaches
// it, whatever the URL. A real port would stop a bubble's clock.
func Network() (net.Listener, *http.Client) {
	listener := memnet.Listen()
	return listener, listener.Client()
}
