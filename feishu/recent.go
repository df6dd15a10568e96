package feishu

import (
	"strings"
	"sync"
)

const (
	generationSize = 4096
	maxKeyBytes    = 128
)

// recent is a map that forgets its oldest entries. It keeps at least the last
// generationSize of them, and at most twice that.
type recent[V any] struct {
	mu         sync.Mutex
	young, old map[string]V
}

func newRecent[V any]() *recent[V] { return &recent[V]{young: map[string]V{}} }

func (r *recent[V]) get(key string) (value V, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if value, found = r.young[key]; !found {
		value, found = r.old[key]
	}
	return value, found
}

func (r *recent[V]) put(key string, value V) {
	if key == "" || len(key) > maxKeyBytes {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.young) == generationSize {
		r.young, r.old = map[string]V{}, r.young
	}
	r.young[strings.Clone(key)] = value // The key may be a slice of a whole event.
}
