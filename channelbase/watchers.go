package channelbase

import (
	"context"
	"slices"
	"sync"
)

// watchers lets a caller wait for something in the store to change, with no
// polling. A topic is any string that names that thing.
type watchers struct {
	mu      sync.Mutex
	waiting map[string][]chan struct{}
}

// until calls done now and after each notice of the topic, until it holds.
func (w *watchers) until(ctx context.Context, topic string, done func() (bool, error)) error {
	changed := make(chan struct{}, 1)
	w.add(topic, changed)
	defer w.remove(topic, changed)
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (w *watchers) notify(topic string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, changed := range w.waiting[topic] {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}

func (w *watchers) add(topic string, changed chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting == nil {
		w.waiting = map[string][]chan struct{}{}
	}
	w.waiting[topic] = append(w.waiting[topic], changed)
}

func (w *watchers) remove(topic string, changed chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting[topic] = slices.DeleteFunc(w.waiting[topic], func(c chan struct{}) bool { return c == changed })
	if len(w.waiting[topic]) == 0 {
		delete(w.waiting, topic)
	}
}
