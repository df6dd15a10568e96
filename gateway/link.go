package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"qtag/channelbase"
)

// platform is what the adapters of DingTalk and Feishu both can do.
type platform interface {
	channelbase.Adapter
	channelbase.Reactor
	channelbase.CardPoster
	channelbase.Downloader
	channelbase.FileSender
	CheckCredentials(ctx context.Context) error
}

// link is a channel's adapter. It passes everything to the platform's own, which
// a reload can replace under the running channel.
type link struct {
	adapter atomic.Pointer[platform]
	orders  chan handover
}

// handover asks a running link to move to another adapter.
type handover struct {
	ctx  context.Context
	next platform
	// exclusive says that the two cannot run at once, as they need the same port.
	exclusive bool
	result    chan error
}

func newLink(first platform) *link {
	l := &link{orders: make(chan handover)}
	l.adapter.Store(&first)
	return l
}

func (l *link) current() platform { return *l.adapter.Load() }

// replace returns once next is receiving. If it fails to, the old adapter stays.
func (l *link) replace(ctx context.Context, next platform, exclusive bool, stopped <-chan struct{}) error {
	order := handover{ctx, next, exclusive, make(chan error, 1)}
	select {
	case l.orders <- order:
		return <-order.result
	case <-stopped:
		return errors.New("the channel stopped meanwhile; reload again")
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l *link) Run(ctx context.Context, inbox channelbase.Inbox) error {
	for active := dial(ctx, l.current(), inbox, true); ; {
		select {
		case <-active.done:
			return active.err
		case order := <-l.orders:
			var err error
			active, err = l.handOver(ctx, active, order)
			order.result <- err
		}
	}
}

// handOver connects the new adapter before the old one hangs up, since DingTalk
// keeps nothing for a bot that has no socket.
func (l *link) handOver(ctx context.Context, old *line, order handover) (*line, error) {
	if order.exclusive {
		old.stop()
	}
	next := dial(ctx, order.next, old.Inbox, false)
	if err := next.awaitUp(order.ctx); err != nil {
		next.stop()
		if order.exclusive {
			old = dial(ctx, l.current(), old.Inbox, true)
		}
		return old, err
	}
	l.adapter.Store(&order.next)
	old.leads.Store(false)
	next.leads.Store(true)
	next.ReportLink(nil)
	old.stop()
	return next, nil
}

// line is one Run of an adapter. Only the one that leads speaks for the link's state.
type line struct {
	channelbase.Inbox
	*task
	leads   atomic.Bool
	up      chan struct{}
	markUp  func()
	problem atomic.Pointer[error]
}

func dial(ctx context.Context, adapter platform, inbox channelbase.Inbox, leads bool) *line {
	l := &line{Inbox: inbox, up: make(chan struct{})}
	l.markUp = sync.OnceFunc(func() { close(l.up) })
	l.leads.Store(leads)
	l.problem.Store(new(error))
	l.task = startTask(ctx, func(ctx context.Context) error { return adapter.Run(ctx, l) })
	return l
}

func (l *line) ReportLink(problem error) {
	if l.problem.Store(&problem); problem == nil {
		l.markUp()
	}
	if l.leads.Load() {
		l.Inbox.ReportLink(problem)
	}
}

func (l *line) awaitUp(ctx context.Context) error {
	select {
	case <-l.up:
		return nil
	case <-l.done:
		return cmp.Or(l.err, errStopping)
	case <-ctx.Done():
		return errors.Join(context.Cause(ctx), *l.problem.Load())
	}
}

func (l *link) Capabilities() channelbase.Capabilities { return l.current().Capabilities() }

func (l *link) Send(ctx context.Context, message channelbase.Outgoing) (channelbase.MessageID, error) {
	return l.current().Send(ctx, message)
}

func (l *link) SendFile(ctx context.Context, message channelbase.Outgoing, file channelbase.File) (channelbase.MessageID, error) {
	return l.current().SendFile(ctx, message, file)
}

func (l *link) React(ctx context.Context, chat channelbase.Chat, message channelbase.MessageID, language channelbase.Language) (string, error) {
	return l.current().React(ctx, chat, message, language)
}

func (l *link) Unreact(ctx context.Context, chat channelbase.Chat, message channelbase.MessageID, handle string) error {
	return l.current().Unreact(ctx, chat, message, handle)
}

func (l *link) PostCard(ctx context.Context, message channelbase.Outgoing, card channelbase.Card) (string, error) {
	return l.current().PostCard(ctx, message, card)
}

func (l *link) UpdateCard(ctx context.Context, message channelbase.Outgoing, handle string, card channelbase.Card) error {
	return l.current().UpdateCard(ctx, message, handle, card)
}

func (l *link) Download(ctx context.Context, chat channelbase.Chat, attachment channelbase.Attachment) (io.ReadCloser, error) {
	return l.current().Download(ctx, chat, attachment)
}
