package memory

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/jonboulle/clockwork"

	"qtag/channelbase"
)

const (
	cacheIdleLimit = 30 * time.Minute
	itemBytes      = 64
)

type roomKey struct {
	channel string
	chat    channelbase.ChatID
}

func keyOf(room channelbase.Room) roomKey { return roomKey{room.Channel, room.ID} }

// cache keeps the documents that had to be searched, with their indexes, while
// they are in use and fit. The latest stays even if it alone is too large.
type cache struct {
	limit int
	clock clockwork.Clock

	mu     sync.Mutex
	rooms  map[roomKey]*list.Element
	recent list.List // of *cached, the latest first
	size   int
}

type cached struct {
	key     roomKey
	version string
	doc     *document
	size    int
	usedAt  time.Time
}

// get returns a room's document, which may be out of date, and its version.
func (c *cache) get(key roomKey) (doc *document, version string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element := c.rooms[key]; element != nil {
		held := element.Value.(*cached)
		return held.doc, held.version
	}
	return nil, ""
}

func (c *cache) put(key roomKey, version string, doc *document) {
	held := &cached{key, version, doc, len(doc.text) + itemBytes*cap(doc.items) + doc.index().Size(), c.clock.Now()}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(key)
	c.rooms[key] = c.recent.PushFront(held)
	for c.size += held.size; c.size > c.limit && c.recent.Len() > 1; {
		c.remove(c.recent.Back().Value.(*cached).key)
	}
}

func (c *cache) drop(key roomKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(key)
}

// dropIdle rides on turns, so that the cache needs no timer.
func (c *cache) dropIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for last := c.recent.Back(); last != nil && c.clock.Since(last.Value.(*cached).usedAt) > cacheIdleLimit; last = c.recent.Back() {
		c.remove(last.Value.(*cached).key)
	}
}

func (c *cache) remove(key roomKey) {
	if element := c.rooms[key]; element != nil {
		c.size -= c.recent.Remove(element).(*cached).size
		delete(c.rooms, key)
	}
}

// view is a room's document, no older than a version.
type view struct {
	*document
	key     roomKey
	version string
	cache   *cache
}

func (v view) search(query string, limit int) []int {
	v.cache.put(v.key, v.version, v.document)
	return v.document.search(query, limit)
}

func (m *Memory) view(ctx context.Context, room channelbase.Room) (view, error) {
	version, err := m.storage.Version(ctx, room)
	if err != nil {
		return view{}, err
	}
	return m.viewAt(ctx, room, version)
}

func (m *Memory) viewAt(ctx context.Context, room channelbase.Room, version string) (view, error) {
	v := view{key: keyOf(room), version: version, cache: &m.cache}
	if doc, cachedAt := m.cache.get(v.key); doc != nil && cachedAt == version {
		v.document = doc
		return v, nil
	}
	text, err := m.storage.Read(ctx, room)
	v.document = m.document(v.key, text)
	return v, err
}

// document parses a text, unless that has been done.
func (m *Memory) document(key roomKey, text string) *document {
	if doc, _ := m.cache.get(key); doc != nil && doc.text == text {
		return doc
	}
	return newDocument(text)
}
