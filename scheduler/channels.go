package scheduler

import (
	"maps"
	"slices"
	"sync"
	"time"

	"qtag/channelbase"
)

// channels are those that have been attached. A name has several during a reload,
// and the newest of them may never run, if the reload fails.
type channels struct {
	mu         sync.Mutex
	named      map[string][]*channelbase.ChannelBase // oldest first
	attachedAt time.Time
}

func (cs *channels) add(channel *channelbase.ChannelBase, now time.Time) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.named == nil {
		cs.named = map[string][]*channelbase.ChannelBase{}
	}
	cs.named[channel.Name()], cs.attachedAt = append(cs.named[channel.Name()], channel), now
}

// get returns the channel of a name that is running, else the last that was seen
// to run, else the first. It is nil if none was attached.
func (cs *channels) get(name string) (channel *channelbase.ChannelBase, running bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	all := cs.named[name]
	for i, channel := range slices.Backward(all) {
		if link, _ := channel.Link(); link != channelbase.LinkStopped {
			cs.named[name] = slices.Delete(all, 0, i)
			return channel, true
		}
	}
	if len(all) == 0 {
		return nil, false
	}
	return all[0], false
}

func (cs *channels) names() (names []string, lastAttached time.Time) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return slices.Collect(maps.Keys(cs.named)), cs.attachedAt
}
