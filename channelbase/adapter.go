package channelbase

import (
	"context"
	"time"
)

// Adapter connects one bot app to its chat platform. It may also be a
// [Reactor], a [CardPoster], a [Downloader] and a [FileSender].
type Adapter interface {
	// Run receives messages until ctx ends, then returns nil. It reconnects by
	// itself, and returns an error only if trying again cannot help.
	Run(ctx context.Context, inbox Inbox) error
	// Send makes one attempt at a message; the outbox paces and retries. Sends
	// to one chat never overlap, and may come before Run starts or after it
	// returns. A failure is retried unless it is a permanent [*SendError]. The
	// id may be empty.
	Send(ctx context.Context, message Outgoing) (MessageID, error)
	// Capabilities is called once.
	Capabilities() Capabilities
}

// Inbox is the channel as its adapter sees it. It is safe for concurrent use.
type Inbox interface {
	// HandleInbound returns nil once the message is on disk, or was refused for
	// a recorded reason, or was seen before. Only then may it be acknowledged.
	// Hand over the messages of one chat one at a time, in order, and those of
	// different chats at once, so that they share a disk sync.
	HandleInbound(ctx context.Context, message Inbound) error
	// HandleClick is HandleInbound for a card's button. It is as quick, and a
	// click on a card that is closed or unknown is no error.
	HandleClick(ctx context.Context, click Click) error
	// HandleRemoval stores that the bot is no longer in a chat. Proactive turns
	// there are declined until a message comes from it again.
	HandleRemoval(ctx context.Context, chat ChatID) error
	// Overhears reports whether a group's unaddressed message starts a turn, and
	// whether it is kept as context, so that no platform calls need be spent on
	// one that is only dropped.
	Overhears(chat Chat) (answers, keeps bool)
	// CountCall notes one platform call that draws on the monthly quota.
	CountCall()
	// ReportLink tells the state of the connection, for status: nil when it is
	// up, and otherwise why it is not.
	ReportLink(problem error)
}

// Capabilities are a platform's limits.
type Capabilities struct {
	// CanColdSend says that Send reaches a chat that has not just spoken.
	// Without it, proactive turns fail with [ErrNoColdSend].
	CanColdSend bool
	// MaxBytes is the largest [Outgoing.Text], by Measure. Zero means no limit.
	MaxBytes int
	// Measure gives the bytes that a text takes on the wire. Joining two texts
	// must not measure more than their sum. Nil means len.
	Measure func(text string) int
	// MaxFileBytes is the largest file that a [FileSender] can post.
	MaxFileBytes int64
	// FrameInterval is the least time between two updates of a live card. The
	// gaps grow as a turn goes on. Zero means a second.
	FrameInterval time.Duration
	// SendRate is the pace that the platform allows.
	SendRate SendRate
	// MonthlyCallQuota is the calls allowed in a month. Zero means no limit.
	MonthlyCallQuota int
	// Progress is the default way to show work. Empty means [ProgressOff].
	Progress Progress
	// Secrets are the adapter's credentials, to be masked in chats and logs.
	Secrets []string
}

// SendRate paces a channel's messages. Zero turns a limit off.
type SendRate struct {
	PerSecond        float64 `json:"perSecond"`
	PerChatPerMinute int     `json:"perChatPerMinute"`
}

// SendError tells the outbox what to do about a failed send.
type SendError struct {
	// Err is the cause. It is logged and stored, so it holds no secret.
	Err error
	// Permanent says that the same message would be refused again.
	Permanent bool
	// RetryAfter is the least wait that the platform asked for.
	RetryAfter time.Duration
	// OutcomeUnknown says that the message may have been posted all the same.
	OutcomeUnknown bool
}

func (e *SendError) Error() string { return e.Err.Error() }

func (e *SendError) Unwrap() error { return e.Err }
