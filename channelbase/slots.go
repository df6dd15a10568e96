package channelbase

import (
	"container/list"
	"context"
	"sync"
)

// slots caps the turns that run at once. A free place goes to members before
// proactive turns, then to the room that has fewest running, then to each room
// in turn.
type slots struct {
	mu        sync.Mutex
	size      int
	free      int
	spare     int // the places that proactive turns may still take
	share     int // all that they may take
	running   map[ChatID]int
	members   list.List // of *claimant
	proactive list.List
}

type claimant struct {
	chat      ChatID
	attended  bool
	returning bool
	granted   chan struct{}
}

func newSlots(size int) *slots {
	s := &slots{running: map[ChatID]int{}}
	s.resize(size)
	return s
}

// resize takes no place back: fewer are given out until the turns fit.
func (s *slots) resize(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	share := max(1, size-(size+3)/4)
	s.free, s.spare = s.free+size-s.size, s.spare+share-s.share
	s.size, s.share = size, share
	s.grant()
}

// acquire waits for a place. A turn that comes back from a vote goes first.
func (s *slots) acquire(ctx context.Context, turn *Turn, returning bool) (release func(), err error) {
	c := newClaimant(turn)
	c.returning = returning
	queue := &s.proactive
	if c.attended {
		queue = &s.members
	}
	s.mu.Lock()
	place := queue.PushBack(c)
	if returning {
		queue.MoveToFront(place)
	}
	s.grant()
	s.mu.Unlock()

	select {
	case <-c.granted:
		return sync.OnceFunc(func() { s.release(c) }), nil
	case <-ctx.Done():
	}
	s.mu.Lock()
	queue.Remove(place)
	s.mu.Unlock()
	select {
	case <-c.granted:
		s.release(c)
	default:
	}
	return func() {}, context.Cause(ctx)
}

func newClaimant(turn *Turn) *claimant {
	return &claimant{chat: turn.Room.ID, attended: turn.Attended(), granted: make(chan struct{})}
}

// take gives a member's turn a place if one is free, and then no member waits.
func (s *slots) take(turn *Turn) (release func(), free bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.free <= 0 {
		return nil, false
	}
	c := newClaimant(turn)
	s.members.PushBack(c)
	s.grant()
	return sync.OnceFunc(func() { s.release(c) }), true
}

func (s *slots) release(c *claimant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free++
	if !c.attended {
		s.spare++
	}
	if s.running[c.chat]--; s.running[c.chat] == 0 {
		delete(s.running, c.chat)
	}
	s.grant()
}

func (s *slots) grant() {
	for s.free > 0 {
		queue := s.nextQueue()
		if queue == nil {
			return
		}
		c := queue.Remove(s.fairest(queue)).(*claimant)
		s.free--
		if !c.attended {
			s.spare--
		}
		s.running[c.chat]++
		close(c.granted)
		sendBack(queue, c.chat)
	}
}

// sendBack puts a room's other claimants last, so that rooms take turns.
func sendBack(queue *list.List, chat ChatID) {
	for e, left := queue.Front(), queue.Len(); left > 0; left-- {
		next := e.Next()
		if c := e.Value.(*claimant); c.chat == chat && !c.returning {
			queue.MoveToBack(e)
		}
		e = next
	}
}

func (s *slots) nextQueue() *list.List {
	mayRun := s.proactive.Len() > 0 && s.spare > 0
	// Members who never let up must not starve jobs, so these keep one place of several.
	starved := s.spare == s.share && s.share > 2
	switch {
	case mayRun && (s.members.Len() == 0 || starved):
		return &s.proactive
	case s.members.Len() > 0:
		return &s.members
	}
	return nil
}

func (s *slots) fairest(queue *list.List) *list.Element {
	load := func(e *list.Element) int { return s.running[e.Value.(*claimant).chat] }
	best := queue.Front()
	for e := best; e != nil && load(best) > 0; e = e.Next() {
		if load(e) < load(best) {
			best = e
		}
	}
	return best
}
