package governor

import (
	"slices"
	"sync"
	"weak"

	"qtag/channelbase"
	"qtag/store"
)

// auditRelay knows the channels that a feature is attached to, and gets an
// operator's action to the audit trail whether or not there are any.
type auditRelay struct {
	audit *Audit // may be nil

	mu sync.Mutex
	// After a reload the old channel may still be finishing turns. Nothing says
	// when it is done, so it is held weakly.
	attached []weak.Pointer[channelbase.ChannelBase]
}

func (r *auditRelay) attach(channel *channelbase.ChannelBase) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attached = slices.DeleteFunc(r.attached, func(p weak.Pointer[channelbase.ChannelBase]) bool { return p.Value() == nil })
	r.attached = append(r.attached, weak.Make(channel))
}

// channels lists those that are still in use, the newest first.
func (r *auditRelay) channels() (channels []*channelbase.ChannelBase) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, pointer := range slices.Backward(r.attached) {
		if channel := pointer.Value(); channel != nil {
			channels = append(channels, channel)
		}
	}
	return channels
}

// latest lists the newest channel of each name.
func (r *auditRelay) latest() []*channelbase.ChannelBase {
	seen := map[string]bool{}
	return slices.DeleteFunc(r.channels(), func(channel *channelbase.ChannelBase) bool {
		defer func() { seen[channel.Name()] = true }()
		return seen[channel.Name()]
	})
}

// channel returns the newest of that name, or nil.
func (r *auditRelay) channel(name string) *channelbase.ChannelBase {
	for _, channel := range r.channels() {
		if channel.Name() == name {
			return channel
		}
	}
	return nil
}

// raise emits an event in its channel, so that every feature hears of it, or
// else writes it straight to the audit trail.
func (r *auditRelay) raise(tx *store.Tx, event channelbase.Event) error {
	if channel := r.channel(event.Room.Channel); channel != nil {
		return channel.Emit(tx, event)
	}
	if r.audit == nil {
		return nil
	}
	return r.audit.Record(tx, event)
}
