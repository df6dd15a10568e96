package store

import (
	"context"
	"slices"
	"sync"
)

// Notice says that something in the store has changed. It is only a wake-up:
// whoever hears it reads the store.
type Notice struct {
	Topic string
	// Detail is short, and may be empty.
	Detail string
}

// Notify tells a topic's subscribers, in every process, once the write commits.
func (tx *Tx) Notify(topic, detail string) { tx.notices = append(tx.notices, Notice{topic, detail}) }

// Subscribe calls hear for each notice of a topic, and with no detail whenever
// some may have been missed. hear must not block.
func (db *DB) Subscribe(topic string, hear func(detail string)) (cancel func()) {
	return db.writer.listeners.add(topic, &hear)
}

// Watch is [DB.Subscribe] as a channel, on which notices that come together count as one.
func (db *DB) Watch(topic string) (changed <-chan struct{}, cancel func()) {
	signal := make(chan struct{}, 1)
	return signal, db.Subscribe(topic, func(string) {
		select {
		case signal <- struct{}{}:
		default:
		}
	})
}

// Until calls done now and after each notice of a topic, until it holds or fails.
func (db *DB) Until(ctx context.Context, topic string, done func() (bool, error)) error {
	changed, cancel := db.Watch(topic)
	defer cancel()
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

type listeners struct {
	mu      sync.Mutex
	byTopic map[string][]*func(string) // each list is replaced, never changed
}

func (l *listeners) add(topic string, hear *func(string)) (cancel func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byTopic == nil {
		l.byTopic = map[string][]*func(string){}
	}
	l.byTopic[topic] = append(slices.Clip(l.byTopic[topic]), hear)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.byTopic[topic] = slices.DeleteFunc(slices.Clone(l.byTopic[topic]), func(f *func(string)) bool { return f == hear })
		if len(l.byTopic[topic]) == 0 {
			delete(l.byTopic, topic)
		}
	}
}

func (l *listeners) tell(notice Notice) {
	l.mu.Lock()
	audience := l.byTopic[notice.Topic]
	if notice == (Notice{}) {
		for _, subscribers := range l.byTopic {
			audience = append(slices.Clip(audience), subscribers...)
		}
	}
	l.mu.Unlock()
	for _, hear := range audience {
		(*hear)(notice.Detail)
	}
}
