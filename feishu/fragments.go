package feishu

import (
	"errors"
	"maps"
	"strconv"
	"strings"
	"time"

	"qtag/internal/webclient"
)

const (
	maxFragments   = 256
	maxPartialSets = 64
	maxPartialSize = 16 << 20
	// partialLife is shorter than the wait before Feishu sends the event again.
	partialLife = 5 * time.Second
)

// fragments joins the events that come in several frames, by their transport id.
type fragments map[string]*partial

type partial struct {
	pieces  map[int]string
	sum     int
	size    int
	expires time.Time
}

// add returns the event that f completes, if it does. After an error the set is
// forgotten, and Feishu will send all of it again.
func (sets fragments) add(f *frame, now time.Time) (event string, complete bool, err error) {
	if sum := f.header("sum"); sum == "" || sum == "0" || sum == "1" {
		return f.payload, true, nil
	}
	maps.DeleteFunc(sets, func(_ string, set *partial) bool { return now.After(set.expires) })
	id := f.header("message_id")
	sum, _ := strconv.Atoi(f.header("sum"))
	seq, err := strconv.Atoi(f.header("seq"))
	set := sets[id]
	delete(sets, id)
	if set == nil {
		set = &partial{pieces: map[int]string{}, sum: sum}
	}
	if err != nil || id == "" || len(id) > maxKeyBytes || seq < 0 || seq >= sum || sum > maxFragments || sum != set.sum {
		return "", false, errors.New("a fragment is wrongly numbered")
	}
	set.size += len(f.payload) - len(set.pieces[seq])
	set.pieces[seq], set.expires = strings.Clone(f.payload), now.Add(partialLife)
	switch {
	case set.size > webclient.MaxFrame:
		return "", false, errors.New("an event's fragments come to over 4 MiB")
	case len(set.pieces) == sum:
		return set.join(), true, nil
	case len(sets) == maxPartialSets || sets.size()+set.size > maxPartialSize:
		return "", false, errors.New("too many events are waiting for fragments")
	}
	sets[strings.Clone(id)] = set
	return "", false, nil
}

func (sets fragments) size() (total int) {
	for _, set := range sets {
		total += set.size
	}
	return total
}

func (p *partial) join() string {
	var event strings.Builder
	event.Grow(p.size)
	for seq := range p.sum {
		event.WriteString(p.pieces[seq])
	}
	return event.String()
}
