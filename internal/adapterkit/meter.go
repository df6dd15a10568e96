package adapterkit

import (
	"sync"

	"qtag/channelbase"
)

// Meter counts calls, and holds the count while there is no inbox to tell.
type Meter struct {
	mu    sync.Mutex
	inbox channelbase.Inbox
	early int
}

// Count notes one call.
func (m *Meter) Count() {
	m.mu.Lock()
	inbox := m.inbox
	if inbox == nil {
		m.early++
	}
	m.mu.Unlock()
	if inbox != nil {
		inbox.CountCall()
	}
}

// Attach tells inbox of the calls so far, and of those to come.
func (m *Meter) Attach(inbox channelbase.Inbox) {
	m.mu.Lock()
	early := m.early
	m.inbox, m.early = inbox, 0
	m.mu.Unlock()
	for range early {
		inbox.CountCall()
	}
}
