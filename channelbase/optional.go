package channelbase

import (
	"context"
	"io"
)

// Reactor is an [Adapter] that can mark a message as being worked on. Without
// it, [ProgressReaction] shows nothing. Failures are logged and not retried.
type Reactor interface {
	// React adds the mark, and returns whatever Unreact will need.
	React(ctx context.Context, chat Chat, message MessageID, language Language) (handle string, err error)
	// Unreact removes it, perhaps after a restart.
	Unreact(ctx context.Context, chat Chat, message MessageID, handle string) error
}

// CardPoster is an [Adapter] that can post a message and then change it. It is
// used under [ProgressCard], for live answers and for questions with buttons.
// Without it, or after any failure, the same words go by [Adapter.Send].
//
// Calls for one card never overlap, and are already thinned and paced.
type CardPoster interface {
	// PostCard returns whatever UpdateCard will need. message.Key names the card
	// in a [Click], and message.Text is empty.
	//
	// A card whose outcome is unknown must still be closed. So return its handle
	// even with an error, if that is known; if not, PostCard is called again with
	// the same key, and should show no second card.
	PostCard(ctx context.Context, message Outgoing, card Card) (handle string, err error)
	// UpdateCard replaces all that the card shows, perhaps after a restart. Any
	// error but a permanent [*SendError] just skips a frame.
	UpdateCard(ctx context.Context, message Outgoing, handle string, card Card) error
}

// Card is what a card shows. Its words are in the room's language.
type Card struct {
	Kind  CardKind
	State CardState
	// Text is like [Outgoing.Text], and within the same size. It may be empty.
	Text string
	// Status is a line of plain text: the current tool, or a question's outcome.
	Status   string
	Buttons  []CardButton
	Language Language
}

// CardKind is what a card is for. It never changes.
type CardKind string

// The kinds of card.
const (
	// CardAnswer streams a turn's text. Its one button stops the turn.
	CardAnswer CardKind = "answer"
	// CardQuestion asks for a vote or a choice.
	CardQuestion CardKind = "question"
)

// CardState is how far a card has got. Only a live card has buttons or changes.
type CardState string

// The states of a card.
const (
	CardLive   CardState = "live"
	CardDone   CardState = "done"
	CardFailed CardState = "failed"
)

// CardButton is a button as the platform shows it. Its label is plain text.
type CardButton struct {
	Label  string
	Danger bool
}

// Click is a press of a card's button. It counts as that button's command,
// typed by that user in the card's chat, and is checked in the same way.
type Click struct {
	// ID is the same if the platform delivers this click again. It may be empty.
	ID string
	// Card is the [Outgoing.Key] that the card was posted with.
	Card string
	// Button is an index into [Card.Buttons].
	Button int
	User   UserID
}

// Downloader is an [Adapter] that can fetch attachments. Without it the agent is
// told only their names.
type Downloader interface {
	// Download streams an attachment. The channel bounds its size and its time.
	Download(ctx context.Context, chat Chat, attachment Attachment) (io.ReadCloser, error)
}

// FileSender is an [Adapter] that can post files. Without it the agent has no
// send_file tool, and an answer that is too long is cut.
type FileSender interface {
	// SendFile is [Adapter.Send] for a file. message.Text is empty.
	SendFile(ctx context.Context, message Outgoing, file File) (MessageID, error)
}

// File is something to post, of at most [Capabilities.MaxFileBytes].
type File struct {
	// Name has no folder in it.
	Name string
	// MediaType is sniffed from the content.
	MediaType string
	// Content can be read again from the start, after a token is renewed, say.
	Content *io.SectionReader
}

// extras are the optional interfaces that an adapter has. The rest are nil.
type extras struct {
	reactor    Reactor
	cards      CardPoster
	downloader Downloader
	files      FileSender
}

func extrasOf(adapter Adapter) (x extras) {
	x.reactor, _ = adapter.(Reactor)
	x.cards, _ = adapter.(CardPoster)
	x.downloader, _ = adapter.(Downloader)
	x.files, _ = adapter.(FileSender)
	return x
}
