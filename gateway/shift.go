package gateway

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"
)

var errStopping = errors.New("qtag is stopping")

// task is work that can be stopped apart from the rest.
type task struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error // set before done is closed
}

func startTask(ctx context.Context, work func(context.Context) error) *task {
	ctx, cancel := context.WithCancel(ctx)
	t := &task{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(t.done)
		defer cancel()
		t.err = work(ctx)
	}()
	return t
}

func (t *task) wait() error {
	<-t.done
	return t.err
}

func (t *task) stop() {
	t.cancel()
	<-t.done
}

// shift is one Run of a gateway: it starts and stops channels and agents. Reloads
// are carried out on its goroutine, one at a time.
type shift struct {
	*Gateway
	// open is the channels' context. Services outlive it, so that running turns can finish.
	open, outliving context.Context
	// vital are the services whose failure stops the channels, and passing the others.
	vital   *errgroup.Group
	passing sync.WaitGroup
	gaveUp  chan struct{}
}

// work runs the features' services and whichever lineup is in force.
func (g *Gateway) work(ctx context.Context) error {
	defer close(g.ended)
	outliving, stopServices := context.WithCancel(context.WithoutCancel(ctx))
	s := &shift{Gateway: g, outliving: outliving, gaveUp: make(chan struct{}, 1)}
	s.vital, s.open = errgroup.WithContext(ctx)
	services := g.features.services()
	if g.db.Shared() {
		services = append(services, g.report)
	}
	for _, service := range services {
		s.vital.Go(func() error { return service(outliving) })
	}
	first := g.lineup.Load()
	for _, a := range first.agents {
		a.task = startTask(outliving, a.run)
		s.vital.Go(a.task.wait)
	}
	for _, c := range first.channels {
		s.startChannel(c)
	}
	g.config.Logger.Info("qtag is running", "channels", len(first.channels), "state", g.config.StateDir)
	err := s.supervise()
	for _, c := range g.lineup.Load().channels {
		c.task.stop()
	}
	stopServices()
	s.passing.Wait()
	return errors.Join(err, s.vital.Wait())
}

// supervise returns when it is told to, or with an error if every channel gave up.
func (s *shift) supervise() error {
	for {
		select {
		case <-s.open.Done():
			return nil
		case reload := <-s.reloads:
			reload(s)
		case <-s.gaveUp:
			if err := s.lineup.Load().failure(); err != nil && s.open.Err() == nil {
				return err
			}
		}
	}
}

func (s *shift) startChannel(c *channel) {
	c.task = startTask(s.open, func(ctx context.Context) error {
		err := c.Run(ctx)
		if err != nil {
			c.failure.Store(&err)
			c.Logger().Error("the channel has stopped, and stays so until a reload or a restart", "error", err)
			select {
			case s.gaveUp <- struct{}{}:
			default:
			}
		}
		return err
	})
}
