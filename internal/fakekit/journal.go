package fakekit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
)

// Journal is everything that has happened, so that no wait can start too late.
type Journal[Event any] struct {
	open context.Context

	mu     sync.Mutex
	events []Event
	grew   chan struct{}
}

// NewJournal returns a journal whose readers stop when open ends.
func NewJournal[Event any](open context.Context) *Journal[Event] {
	return &Journal[Event]{open: open, grew: make(chan struct{})}
}

// Add never blocks.
func (j *Journal[Event]) Add(event Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.events = append(j.events, event)
	close(j.grew)
	j.grew = make(chan struct{})
}

func (j *Journal[Event]) since(start int) (events []Event, grew <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.events[start:], j.grew
}

// Follow yields every event from the first, and then each as it happens, until
// ctx ends or the journal closes.
func (j *Journal[Event]) Follow(ctx context.Context) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for next := 0; ; {
			ended := ctx.Err() != nil || j.open.Err() != nil
			events, grew := j.since(next)
			for _, event := range events {
				if !yield(event) {
					return
				}
			}
			if next += len(events); ended {
				return
			}
			select {
			case <-grew:
			case <-ctx.Done():
			case <-j.open.Done():
			}
		}
	}
}

// Wait returns the first event of type E, past or to come, that matches. A nil
// match takes any.
func Wait[E, Event any](ctx context.Context, j *Journal[Event], match func(E) bool) (E, error) {
	for event := range j.Follow(ctx) {
		if found, ok := any(event).(E); ok && (match == nil || match(found)) {
			return found, nil
		}
	}
	var none E
	return none, fmt.Errorf("waiting for a %T: %w", none, cmp.Or(ctx.Err(), errors.New("the platform closed")))
}

// Seen lists the events of type E so far, oldest first.
func Seen[E, Event any](j *Journal[Event]) []E {
	var seen []E
	events, _ := j.since(0)
	for _, event := range events {
		if found, ok := any(event).(E); ok {
			seen = append(seen, found)
		}
	}
	return seen
}

// Nth is a match for [Wait] that takes only the nth event that match does.
func Nth[E any](n int, match func(E) bool) func(E) bool {
	return func(event E) bool {
		if !match(event) {
			return false
		}
		n--
		return n == 0
	}
}
